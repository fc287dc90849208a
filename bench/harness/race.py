"""Runs contenders in turns, and makes a table's rows of their medians."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import cycle, islice
from statistics import median
from typing import TypeVar

from .jobs import Driver, Job
from .lab import Lab, note
from .report import Figure, Row, Target

T = TypeVar("T")


@dataclass(frozen=True)
class Match:
    """A row of a table: our job against the best of `rivals`, beside the best of `limits`."""

    name: str
    ours: Job
    rivals: Sequence[Job]
    targets: Mapping[int, float]  # the least ratio, by dim
    limits: Sequence[Job] = field(default_factory=list)
    against_slowest: bool = False


def in_turns(contenders: Sequence[T], rounds: int) -> Iterable[T]:
    """Every other round runs backwards, so that a drift in the machine's speed favours nobody."""
    for number in range(rounds):
        yield from reversed(contenders) if number % 2 else contenders


def standings(lab: Lab, jobs: Iterable[Job]) -> Generator[dict[Job, float], None, None]:
    """After each round, every job's median rows a second so far. Equal jobs run once."""
    samples: dict[Job, list[float]] = {job: [] for job in jobs}
    with ExitStack() as stack:
        drivers = {job: stack.enter_context(Driver(lab, job)) for job in samples}
        for driver in drivers.values():
            driver.warm_up()
        stack.callback(_note_turns, lab, samples)
        for order in cycle((list(drivers), list(reversed(drivers)))):
            for job in order:
                samples[job].append(drivers[job].rate())
            yield {job: median(rates) for job, rates in samples.items()}


def _note_turns(lab: Lab, samples: Mapping[Job, Sequence[float]]) -> None:
    for job, rates in samples.items():
        note(f"dim {lab.dim}, {job}: {' '.join(f'{rate / 1e6:.3g}' for rate in rates)} M rows/s")


def race(lab: Lab, jobs: Iterable[Job], rounds: int) -> dict[Job, float]:
    with closing(standings(lab, jobs)) as each_round:
        return next(islice(each_round, rounds - 1, None))


def fastest(lab: Lab, jobs: Iterable[Job]) -> list[Job]:
    """The winner of a heat, or none if there is no job."""
    rates = race(lab, jobs, lab.settings.long_rounds)
    return sorted(rates, key=rates.__getitem__)[-1:]


def play(lab: Lab, matches: Sequence[Match], rounds: int) -> list[Row]:
    jobs = (job for match in matches for job in (match.ours, *match.rivals, *match.limits))
    rates = race(lab, jobs, rounds)

    def row_of(match: Match) -> Row:
        unit, scale = ("k/s", 1e3) if match.ours.batch == 1 else ("M rows/s", 1e6)

        def pick(choose: Callable[..., Figure | None], among: Sequence[Job]) -> Figure | None:
            return choose((Figure(rates[job] / scale, job.name) for job in among), default=None)

        return Row(
            match.name,
            lab.dim,
            unit,
            rates[match.ours] / scale,
            peer=pick(min if match.against_slowest else max, match.rivals),
            target=Target(least_ratio=match.targets.get(lab.dim)),
            limit=pick(max, match.limits),
        )

    return [row_of(match) for match in matches]
