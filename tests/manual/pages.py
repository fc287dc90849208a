"""The manual's pages, as Markdown: their examples, links and anchors."""

import re
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt

from support.build import SOURCE

PAGES = sorted([*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md")])


class Block(NamedTuple):
    place: str
    language: str
    text: str
    why_not_run: str | None


def _tokens(text):
    return MarkdownIt("commonmark").enable("table").parse(text)


def blocks(page):
    """The code blocks, up to where a page is generated."""
    written = page.read_text("utf-8").partition("<!-- Generated")[0]
    for before, token in pairwise(_tokens(written)):
        if token.type in ("fence", "code_block"):
            mark = re.fullmatch(r"(?s)<!-- Not run: (.+) -->\s*", before.content)
            place = f"{page.name}:{token.map[0] + 1}"
            yield Block(place, token.info, token.content, mark and mark[1])


def links(page):
    for token in _tokens(page.read_text("utf-8")):
        for child in token.children or []:
            if target := child.attrGet("href") or child.attrGet("src"):
                yield target


def anchors(page):
    """As GitHub makes them from the headings."""
    found = set()
    for before, token in pairwise(_tokens(page.read_text("utf-8"))):
        if before.type == "heading_open":
            title = "".join(child.content for child in token.children)
            anchor = first = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            repeats = 0
            while anchor in found:
                repeats += 1
                anchor = f"{first}-{repeats}"
            found.add(anchor)
    return found
