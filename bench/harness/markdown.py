"""Results as Markdown, for the terminal and for a page of the manual."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median

from .report import Figure, Row, by_group, keyed
from .servers import BenchError

LEFT, RIGHT = "---", "--:"
BLOCK = re.compile(r"(<!-- figures: (\S+) -->\n)(?:(?!<!-- figures: ).)*?(<!-- end -->)", re.DOTALL)


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def _times(ratio: float | None) -> str:
    return f"{_number(ratio)}x" if ratio else ""


def _target(row: Row) -> str:
    least_ratio, most, most_ratio = row.target
    if most is not None:
        return f"at most {most:g}"
    return f"at most {most_ratio:g}x" if most_ratio else f"{least_ratio:g}x" if least_ratio else ""


def _joined(texts: Sequence[str]) -> str:
    """A text for each dim, or one if they agree."""
    return texts[0] if len(set(texts)) == 1 else " / ".join(text or "-" for text in texts)


def _figures(figures: Sequence[Figure | None]) -> str:
    values = _joined([_number(each.value) if each else "" for each in figures])
    return values and f"{values} ({_joined([each.source for each in figures if each])})"


def _each(text_of: Callable[[Row], str]) -> Callable[[Sequence[Row]], str]:
    return lambda rows: _joined([text_of(row) for row in rows])


# A line of a table has a row for each dim.
COLUMNS: dict[str, tuple[str, Callable[[Sequence[Row]], str]]] = {
    "": (LEFT, _each(lambda row: row.name)),
    "dim": (RIGHT, _each(lambda row: str(row.dim))),
    "unit": (LEFT, _each(lambda row: row.unit)),
    "embstore": (RIGHT, _each(lambda row: _number(row.ours))),
    "against": (LEFT, lambda rows: _figures([row.peer for row in rows])),
    "ratio": (RIGHT, _each(lambda row: _times(row.ratio))),
    "target": (RIGHT, _each(_target)),
    "met": (LEFT, _each(lambda row: {None: "", True: "yes", False: "**no**"}[row.is_met])),
    "limit": (LEFT, lambda rows: _figures([row.limit for row in rows])),
}


def _grid(lines: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def table(rows: Sequence[Row], without: Sequence[str] = ()) -> str:
    """Empty columns are left out too."""
    lines: dict[object, list[Row]] = {}
    for (name, number, _), row in keyed(rows).items():
        lines.setdefault((name, number), []).append(row)
    columns = [
        [title, alignment, *map(text_of, lines.values())]
        for title, (alignment, text_of) in COLUMNS.items()
        if title not in without
    ]
    return _grid(list(zip(*(column for column in columns if any(column[2:])), strict=True)))


def ranking(rows: Sequence[Row], worst: int) -> str:
    """A summary by group, and then the rows that are furthest below their targets."""
    lines = [
        ["through", "cells", "against Redis", "on target", "lowest ratio", "median", "highest"],
        [LEFT, *[RIGHT] * 6],
    ]
    for name, members in {**by_group(rows), "all": list(rows)}.items():
        ratios = [row.ratio for row in members if row.ratio]
        counts = len(members), len(ratios), sum(bool(row.is_met) for row in members)
        spread = [_times(pick(ratios)) if ratios else "" for pick in (min, median, max)]
        lines.append([name, *map(str, counts), *spread])
    ranked = sorted(rows, key=lambda row: row.headroom or math.inf)[:worst]
    caption = f"The {len(ranked)} cells that do worst against their targets:"
    return f"{_grid(lines)}\n\n{caption}\n\n{table(ranked, without=['dim'])}"


def update(page: Path, blocks: Mapping[str, str]) -> None:
    """Puts each block between the page's `<!-- figures: NAME -->` and the next `<!-- end -->`."""
    text = page.read_text()
    names = [found[2] for found in BLOCK.finditer(text)]
    if not names or len(names) != text.count("<!-- figures: "):
        raise BenchError(f"{page}: expected `<!-- figures: NAME -->` lines, each with its end")
    if lacking := [name for name in names if name not in blocks]:
        raise BenchError(f"{page}: there are no figures for {', '.join(lacking)}")
    page.write_text(BLOCK.sub(lambda found: f"{found[1]}\n{blocks[found[2]]}\n\n{found[3]}", text))
