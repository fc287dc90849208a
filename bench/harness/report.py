"""What the suites report."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple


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

    @property
    def is_met(self) -> bool | None:
        """None if it has no target, or no peer to hold it against."""
        least_ratio, most, most_ratio = self.target
        if most is not None:
            return self.ours <= most
        if self.ratio and most_ratio:
            return self.ratio <= most_ratio
        return self.ratio >= least_ratio if self.ratio and least_ratio else None


def by_group(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """The group with the highest ratios comes first."""
    groups = {row.group: [each for each in rows if each.group == row.group] for row in rows}
    return dict(sorted(groups.items(), key=lambda item: -median(row.ratio or 0 for row in item[1])))


def keyed(rows: Sequence[Row]) -> dict[tuple[str, int, int], Row]:
    """By name, by how many before it have that name and dim, and by dim."""
    seen = [(row.name, row.dim) for row in rows]
    return {(row.name, seen[:i].count(seen[i]), row.dim): row for i, row in enumerate(rows)}
