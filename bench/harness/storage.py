"""The suites that measure memory and snapshots."""

import os
import time
from collections.abc import Callable, Sequence
from statistics import median

from redis import ResponseError

from .contenders import synced_appends
from .jobs import Driver, Job, over_tcp
from .lab import Lab, note
from .race import in_turns, race
from .report import Figure, Row, Target
from .servers import Server

F32_BYTES = 4
CHECK_S = 0.01


def memory(lab: Lab) -> list[Row]:
    """Resident bytes beyond the vector, private and shared together, that filling an empty server
    by requests adds."""

    def overhead(server: Server, rows: int) -> Figure:
        added = (server.filled_bytes - server.empty_bytes) / rows - lab.dim * F32_BYTES
        note(f"dim {lab.dim}, {server.name}: {added:.1f} bytes a row at {rows:,} rows")
        return Figure(added, server.name)

    def row_of(server: Server, rows: int, peers: Sequence[Server]) -> Row:
        ours = overhead(server, rows).value
        best = min((overhead(peer, rows) for peer in peers), default=None)
        limit = Figure(8, "the id")
        return Row(
            f"{rows:,} rows", lab.dim, "bytes a row", ours, Target(most=24), best, limit, True
        )

    results = [row_of(lab.embstore, lab.settings.rows, lab.peers)]
    if rows := lab.settings.large_rows:
        with lab.own_embstore(rows) as large:
            results.append(row_of(large, rows, []))
    return results


def _seconds_of(action: Callable[[], object]) -> float:
    os.sync()
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def _run_briefly(lab: Lab, server: Server, operation: str) -> None:
    with Driver(lab, over_tcp(server, operation)) as driver:
        driver.run(CHECK_S)


def _save_and_load(lab: Lab, server: Server) -> tuple[float, float]:
    _run_briefly(lab, server, "mset")  # so that there is something new to save
    save_s = _seconds_of(lambda: server.call("SAVE"))
    server.stop()
    load_s = _seconds_of(server.start)
    _run_briefly(lab, server, "get")  # which verifies the rows
    note(f"dim {lab.dim}, {server.name}: save {save_s:.3f} s, load {load_s:.3f} s")
    return save_s, load_s


def snapshot(lab: Lab) -> list[Row]:
    """`SAVE`, and loading from the page cache, from process start to the first served read. Both
    sides checksum and sync; RDB is uncompressed. After one round, only the best peers go on."""
    first = {server: _save_and_load(lab, server) for server in (lab.embstore, *lab.peers)}
    finalists = {min(lab.peers, key=lambda p: first[p][i]) for i in (0, 1)} if lab.peers else set()
    samples = {server: [first[server]] for server in (*finalists, lab.embstore)}
    for server in in_turns(list(samples), lab.settings.long_rounds - 1):
        samples[server].append(_save_and_load(lab, server))

    def row_of(name: str, index: int, least_ratio: float, limit: Figure | None = None) -> Row:
        times = {server: median(s[index] for s in seconds) for server, seconds in samples.items()}
        best = min((Figure(times[peer], peer.name) for peer in finalists), default=None)
        return Row(name, lab.dim, "s", times[lab.embstore], Target(least_ratio), best, limit, True)

    disk = synced_appends(lab)
    disk_s = lab.settings.rows / race(lab, [disk], 1)[disk]
    return [row_of("Save", 0, 2, Figure(disk_s, disk.name)), row_of("Load", 1, 4)]


def _during_background_save(server: Server, driver: Driver) -> tuple[float, float]:
    """Returns the longest wait of a batch in ms, and the peak of extra memory in percent."""
    samples = []

    def is_done() -> bool:
        samples.append(server.resident_bytes())
        return server.is_settled()

    server.wait_until(server.is_settled)
    os.sync()
    before = server.resident_bytes()
    with driver.running() as turn:
        try:
            server.call("BGSAVE")
        except ResponseError as error:  # the log may just have set one off, which does as well
            if "already in progress" not in str(error):
                raise
        server.wait_until(is_done)
    return turn["longest_us"] / 1e3, 100 * max(0, max(samples) - before) / before


def background_save(lab: Lab, server: Server, jobs: Sequence[Job]) -> list[Row]:
    """What `BGSAVE` costs each job that runs flat out meanwhile."""
    rows, extras = [], []
    for job in jobs:
        with Driver(lab, job) as driver:
            driver.warm_up()
            turns = [
                _during_background_save(server, driver) for _ in range(lab.settings.long_rounds)
            ]
        note(f"dim {lab.dim}, {job}: {', '.join(f'{ms:.1f} ms {e:.1f}%' for ms, e in turns)}")
        name = f"Longest `EMB.{job.operation.upper()}` during `BGSAVE`"
        rows.append(Row(name, lab.dim, "ms", max(ms for ms, _ in turns), Target(most=50)))
        extras += [extra for _, extra in turns]
    return [*rows, Row("Extra memory during `BGSAVE`", lab.dim, "%", max(extras), Target(most=10))]
