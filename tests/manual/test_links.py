"""The manual leads nowhere that does not exist."""

import re
from urllib.parse import unquote, urlsplit

import pytest

from manual.pages import PAGES, anchors, blocks, links
from support.build import SOURCE

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def resolves(page, link):
    parts = urlsplit(link)
    if parts.scheme:
        return True
    target = page.parent / unquote(parts.path) if parts.path else page
    return target.exists() and (not parts.fragment or parts.fragment in anchors(target))


@each_page
def test_every_link_and_anchor_resolves(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


@each_page
def test_an_example_that_is_not_run_names_only_tests_that_exist(page):
    reasons = " ".join(block.why_not_run or "" for block in blocks(page))
    assert [n for n in re.findall(r"tests/[\w/.]*\w", reasons) if not (SOURCE / n).exists()] == []


def test_the_readme_lists_every_page():
    readme = SOURCE / "README.md"
    assert {SOURCE / link for link in links(readme)} >= set(PAGES) - {readme}


def test_the_pages_that_the_code_names_exist():
    files = [path for top in ("include", "src") for path in (SOURCE / top).rglob("*.[ch]")]
    named = {name for path in files for name in re.findall(r"[\w-]+\.md\b", path.read_text())}
    assert named
    assert named <= {page.name for page in PAGES}


def test_every_test_that_the_reliability_page_names_exists():
    sources = [path for kind in ["py", "c"] for path in (SOURCE / "tests").rglob(f"*.{kind}")]
    definition = r"^(?:def |static void |CASE\()(\w+)"
    defined = {name for path in sources for name in re.findall(definition, path.read_text(), re.M)}
    named = set(
        re.findall(r"`([a-z]+(?:_[a-z0-9]+){3,})`", (SOURCE / "docs/reliability.md").read_text())
    )
    assert named
    assert named - defined == set()
