"""The suites that measure very large batches and tables."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

from .contenders import DENSE_GATHER, bare_socket, mapped
from .jobs import Driver, Job, over_tcp
from .lab import Lab, Turn, note
from .race import race
from .report import Figure, Row, Target
from .servers import Embstore

HUGE_BATCH = 300_000
SMALL_BATCH = 37
FIRST_ROWS = 1000


def _huge_batch(lab: Lab) -> int:
    return min(HUGE_BATCH, lab.settings.rows)


def large(lab: Lab) -> list[Row]:
    """The time of a lookup over a socket, against that of the quickest bare exchange of its bytes
    plus that of the same lookup in shared memory."""
    server, rows = lab.embstore, []
    for batch in (lab.settings.batch, _huge_batch(lab)):
        for name, address in (("TCP", server.address), ("a Unix socket", server.unix_address)):
            ours = replace(over_tcp(server, "get", batch), address=address)
            bare = [replace(job, address=address) for job in bare_socket(ours)]
            rates = race(lab, [ours, mapped(server, batch), *bare], lab.settings.rounds)
            took_us = {job: 1e6 * batch / rate for job, rate in rates.items()}
            floor_us = min(took_us[job] for job in bare) + took_us[mapped(server, batch)]
            title, floor = f"{batch:,} ids over {name}", Figure(floor_us, "the sum")
            rows.append(Row(title, lab.dim, "µs", took_us[ours], Target(most_ratio=1.15), floor))
    return rows


@contextmanager
def _bystanders(lab: Lab, server: Embstore, rows: int) -> Iterator[list[Turn]]:
    """Clients that each send a small lookup every millisecond, for as long as the block runs.
    They pause so that quick replies do not drown the slow ones, and are two so that one is likely
    to share an event loop with whoever else is there."""
    flags = ("--pause", "1000", "--rows", str(rows))
    job = replace(over_tcp(server, "get", SMALL_BATCH), flags=flags)
    with ExitStack() as stack:
        drivers = []
        for _ in range(2):
            drivers.append(stack.enter_context(Driver(lab, job)))
            drivers[-1].warm_up()
        yield [stack.enter_context(driver.running()) for driver in drivers]


def crowded(lab: Lab) -> Iterator[Row]:
    """The 99th percentile of a lookup of 37 existing rows over TCP, sent every millisecond while
    another client sends batches of 300,000 ids to the same table, flat out. The last line shows
    what sharing the cores alone does."""
    settings, plain = lab.settings, lab.embstore

    def row_of(operation: str, remark: str, loaded: Embstore, asked: Embstore) -> Row:
        with Driver(lab, over_tcp(loaded, operation, _huge_batch(lab))) as driver:
            driver.warm_up()
            with _bystanders(lab, asked, settings.rows) as turns:
                driver.run(settings.long_seconds)
        name = f"Beside `EMB.{operation.upper()}`{remark}"
        note(f"dim {lab.dim}, {name}: {turns}")
        p99_ms = max(turn["p99_us"] for turn in turns) / 1e3
        return Row(name, lab.dim, "ms", p99_ms, Target(most=2 if asked is loaded else None))

    yield from (row_of(operation, "", plain, plain) for operation in ("get", "mset", "merge"))
    with lab.own_embstore(settings.rows, logged=True) as logged:
        yield row_of("merge", ", log on", logged, logged)
        logged.wait_until(logged.is_settled)
        os.sync()
        yield row_of("merge", " to another server", plain, logged)


def _grow(lab: Lab, server: Embstore, rows: int) -> tuple[float, dict[str, float]]:
    """Gives the rows a second of a fill, and the longest that each kind of request took, in µs."""
    with _bystanders(lab, server, min(FIRST_ROWS, rows)) as turns:
        fill = lab.fill(server, rows)
    note(f"dim {lab.dim}, {rows:,} rows: the fill {fill}, the lookups {turns}")
    return fill["rows_per_second"], {
        "batch of the fill": fill["longest_us"],
        "lookup meanwhile": max(turn["longest_us"] for turn in turns),
    }


def _delays(lab: Lab, longest_us: dict[str, float], remark: str = "") -> Iterator[Row]:
    for kind, delay_us in longest_us.items():
        yield Row(f"The longest {kind}{remark}", lab.dim, "ms", delay_us / 1e3, Target(most=20))


def _costs(lab: Lab, servers: dict[int, Embstore], fill_rates: list[float]) -> Iterator[Row]:
    def rates_of(way: Callable[[Embstore], Job]) -> Iterable[float]:
        jobs = [replace(way(each), flags=("--rows", str(rows))) for rows, each in servers.items()]
        return race(lab, jobs, lab.settings.rounds).values()

    def row_of(name: str, rates: Iterable[float], limit: Figure | None = None) -> Row:
        small_ns, large_ns = (1e9 / rate for rate in rates)
        small, target = Figure(small_ns, f"{min(servers):,} rows"), Target(most_ratio=1.5)
        return Row(name, lab.dim, "ns a row", large_ns, target, small, limit)

    dense = row_of("", rates_of(lambda _: DENSE_GATHER))
    limit = Figure(dense.ours, f"dense gather, {dense.ratio or 0:.2f}x")
    yield row_of("A lookup in shared memory", rates_of(mapped), limit)
    for name in ("get", "mset", "merge"):
        yield row_of(f"`EMB.{name.upper()}` over TCP", rates_of(partial(over_tcp, operation=name)))
    yield row_of("A new row, over the whole fill", fill_rates)


def growth(lab: Lab) -> Iterator[Row]:
    """The cost of a row in the largest table, against that in one a tenth of its size. And the
    longest that any request took while `EMB.MSET` filled it: a batch of the fill, or one of the
    small lookups that other clients sent every millisecond."""
    most = lab.settings.most_rows
    with ExitStack() as stack:
        first_rows = min(FIRST_ROWS, most // 10)
        sizes = most // 10, most
        servers = {rows: stack.enter_context(lab.own_embstore(first_rows)) for rows in sizes}
        fills = [_grow(lab, server, rows) for rows, server in servers.items()]
        yield from _costs(lab, servers, [rate for rate, _ in fills])
        yield from _delays(lab, fills[-1][1])
    with lab.own_embstore(min(FIRST_ROWS, most), logged=True) as server:
        yield from _delays(lab, _grow(lab, server, most)[1], ", log on")
