"""Saved figures become a page's tables."""

import json

import pytest

from bench.rig import harness

PAGE = "Above.\n<!-- figures: wire -->\n{}<!-- end -->\nBelow.\n"


def row(name, dim, ours, peer=None, target=(None, None, None), **more):
    figures = {"ours": ours, "peer": peer, "limit": None, "target": target}
    return {"name": name, "dim": dim, "unit": "u", **figures, **more}


@pytest.fixture
def saved(tmp_path):
    def save(name="saved.json", **suites):
        (tmp_path / name).write_text(json.dumps({"header": "- Here", "suites": suites}))
        return tmp_path / name

    return save


def test_a_page_gets_a_line_for_all_dims_and_keeps_its_text(saved, tmp_path):
    rows = [
        row("rate", 16, 30, (2, "A"), (8, None, None)),
        row("cost", 16, 12, (10, "sum"), (None, None, 1.15)),
        row("rate", 64, 3, (1, "B"), (4, None, None)),
        row("cost", 64, 11, (10, "sum"), (None, None, 1.15)),
        row("wait", 64, 1999, target=(None, 2000, None)),
    ]
    page = tmp_path / "page.md"
    page.write_text(PAGE.format("stale\n"))
    for _ in range(2):
        harness("--load", saved(wire=rows), "--page", page)
        assert page.read_text() == PAGE.format("""
|  | dim | unit | embstore | against | ratio | target | met |
| --- | --: | --- | --: | --- | --: | --: | --- |
| rate | 16 / 64 | u | 30.0 / 3.00 | 2.00 / 1.00 (A / B) | 15.0x / 3.00x | 8x / 4x | yes / **no** |
| cost | 16 / 64 | u | 12.0 / 11.0 | 10.0 (sum) | 1.20x / 1.10x | at most 1.15x | **no** / yes |
| wait | 64 | u | 1,999 |  |  | at most 2000 | yes |

""")


def test_the_survey_is_ranked_by_distance_from_the_target(saved):
    cells = [("ahead", 9, 1), ("slower", 0.9, 1), ("far", 1.5, 2.5)]
    rows = [row(name, 1, x, (1, "R"), (least, None, None), group="tcp") for name, x, least in cells]
    output = harness("--load", saved(survey=rows), "--worst", 2).stdout
    assert "| all | 3 | 3 | 1 | 0.900x | 1.50x | 9.00x |" in output
    assert [line.split()[1] for line in output.splitlines()[-2:]] == ["far", "slower"]


def test_saving_replaces_only_what_was_measured_again(saved):
    old = saved("old.json", wire=[row("a", 16, 1), row("b", 16, 2)], shm=[row("c", 16, 3)])
    harness("--load", saved(wire=[row("b", 16, 4)]), "--save", old)
    suites = json.loads(old.read_text())["suites"]
    assert [each["ours"] for rows in suites.values() for each in rows] == [1, 4, 3]


@pytest.mark.parametrize(
    "text", ["No marks.\n", PAGE.replace("wire", "log"), "<!-- figures: wire -->\nText.\n" + PAGE]
)
def test_a_page_that_cannot_be_filled_stays_as_it_is(saved, tmp_path, text):
    page = tmp_path / "page.md"
    page.write_text(text)
    result = harness("--load", saved(wire=[row("a", 16, 1)]), "--page", page, check=False)
    assert (result.returncode, page.read_text()) == (1, text)
    assert result.stderr.startswith(f"bench: {page}: ")


def test_another_file_is_not_saved_over(tmp_path):
    other = tmp_path / "notes.json"
    other.write_text("[1]")
    result = harness("--save", other, check=False)
    assert (result.returncode, other.read_text()) == (1, "[1]")
    assert "expected what --save writes" in result.stderr
