"""The manual's examples work as they are written.

A block in `console`, `sh`, `python` or `c` is run: reader.py says how, and given.py has what a page
takes for granted. A comment `<!-- Not run: REASON -->` on the line before excuses one. Syntax,
diagrams and files' contents are `text` or `json`.
"""

import pytest

from manual.given import GIVEN
from manual.pages import PAGES, blocks
from support.build import SOURCE, run

RUN = ("console", "sh", "python", "c")
NOT_CODE = ("text", "json")


def examples(page):
    return [block for block in blocks(page) if block.language in RUN and not block.why_not_run]


def test_every_block_says_what_it_is():
    known = RUN + NOT_CODE
    assert [b.place for page in PAGES for b in blocks(page) if b.language not in known] == []


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.stem)
def test_a_page_can_be_followed(reader, page):
    check = GIVEN[page.stem](reader) if page.stem in GIVEN else None
    for block in examples(page):
        print(f"{block.place}:\n{block.text}")
        getattr(reader, block.language)(block.text)
    if check:
        check()


def test_the_c_example_builds_as_its_comment_says_and_learns(reader):
    reader.sh(f"cp '{SOURCE}'/examples/*.[ch] .")
    comment = (reader.folder / "trainer.c").read_text().partition("*/")[0]
    build = next(line for line in comment.splitlines() if " cc " in line)
    reader.sh(build.lstrip(" *"))
    lines = run("./trainer", reader.server().address).stdout.splitlines()
    assert float(lines[-1].split()[-1]) < float(lines[0].split()[-1]) / 10


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("console", "> PING\nPANG\n"),
        ("console", "$ echo 1\n2\n"),
        ("sh", "embstore export nothing nothing.npy\n"),
        ("python", "print(1)  # 2\n"),
        ("c", "int main(void) { return 1; }\n"),
        ("sh", "echo redis-cli PING\n"),
    ],
)
def test_a_wrong_example_fails(reader, language, text):
    with pytest.raises(AssertionError):
        getattr(reader, language)(text)
