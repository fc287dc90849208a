"""Results, and their Markdown."""

import math
import os
import platform
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NamedTuple

from .jobs import TORCH_DRIVER
from .lab import Settings
from .servers import Redis, output_of


class Figure(NamedTuple):
    value: float
    source: str


class Target(NamedTuple):
    least_ratio: float | None = None
    most: float | None = None  # in the row's unit
    most_ratio: float | None = None  # of our cost to another


@dataclass(frozen=True)
class Row:
    name: str
    dim: int
    unit: str
    ours: float
    target: Target
    peer: Figure | None = None
    limit: Figure | None = None
    lower_is_better: bool = False
    group: str = ""  # in the survey, the interface

    @property
    def ratio(self) -> float | None:
        """Above 1 where embstore is ahead, except under a `most_ratio`."""
        if not self.peer or min(self.ours, self.peer.value) <= 0:
            return None
        return self.peer.value / self.ours if self.lower_is_better else self.ours / self.peer.value

    @property
    def headroom(self) -> float | None:
        """The ratio over its target."""
        least_ratio = self.target.least_ratio
        return self.ratio / least_ratio if self.ratio and least_ratio else None


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"


def _figure(figure: Figure | None) -> str:
    return f"{_number(figure.value)} ({figure.source})" if figure else ""


def _target(row: Row) -> tuple[str, str]:
    """The target, and whether it was met."""
    least_ratio, most, most_ratio = row.target
    if most_ratio is not None:
        return f"at most {most_ratio:g}x", "yes" if 0 < (row.ratio or 0) <= most_ratio else "**no**"
    if most is not None:
        return f"at most {most:g}", "yes" if row.ours <= most else "**no**"
    if least_ratio is None:
        return "", ""
    if row.ratio is None:
        return f"{least_ratio:g}x", ""
    return f"{least_ratio:g}x", "yes" if row.ratio >= least_ratio else "**no**"


def table(rows: Iterable[Row]) -> str:
    lines = [
        "| | dim | unit | embstore | against | ratio | target | met | limit |",
        "|---|--:|---|--:|---|--:|--:|---|---|",
    ]
    for row in rows:
        ratio = f"{_number(row.ratio)}x" if row.ratio else ""
        cells = (row.name, str(row.dim), row.unit, _number(row.ours), _figure(row.peer), ratio)
        lines.append(f"| {' | '.join((*cells, *_target(row), _figure(row.limit)))} |")
    return "\n".join(lines)


def ranking(rows: Sequence[Row]) -> str:
    """A summary by group, and then every row, the furthest below its target first."""
    lines = [
        "| through | cells | against Redis | on target | lowest ratio | median | highest |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for name, members in {**by_group(rows), "all": list(rows)}.items():
        ratios = [row.ratio for row in members if row.ratio]
        counts = len(members), len(ratios), sum((row.headroom or 0) >= 1 for row in members)
        spread = [f"{_number(pick(ratios))}x" if ratios else "" for pick in (min, median, max)]
        lines.append(f"| {' | '.join([name, *map(str, counts), *spread])} |")
    return "\n".join([*lines, "", table(sorted(rows, key=lambda row: row.headroom or math.inf))])


def by_group(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """The group with the highest ratios comes first."""
    groups = {row.group: [each for each in rows if each.group == row.group] for row in rows}
    return dict(sorted(groups.items(), key=lambda item: -median(row.ratio or 0 for row in item[1])))


def header(settings: Settings) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = [output_of(settings.server, "--version")]
    versions += [Redis.version_of(program) for program in settings.peer_servers]
    if python := settings.programs.get("torch"):
        versions.append(output_of(python, TORCH_DRIVER, "--version"))
    versions.append(output_of(settings.driver, "--version"))
    return (
        f"- Machine: {models[0] if models else platform.machine()}, "
        f"{len(os.sched_getaffinity(0))} CPUs, {memory_gib:.0f} GiB, Linux {platform.release()}\n"
        f"- Versions: {', '.join(versions)}\n"
        f"- Load: {settings.rows:,} rows of f32, fresh ids, uniform unless said, "
        f"batches of {settings.batch:,}, one client, one batch in flight\n"
        f"- Medians of {settings.rounds} turns of {settings.seconds:g} s; with the disk, of "
        f"{settings.long_rounds} turns, {settings.long_seconds:g} s long for the log"
    )
