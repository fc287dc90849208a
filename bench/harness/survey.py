"""The suite that sets a sample of everything against Redis."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from .cells import IN_PYTHON, VALUE_BYTES, Cell, Site, is_picked, sample
from .contenders import in_python
from .jobs import CPUS, Job
from .lab import Lab, Settings, note
from .race import race, standings
from .report import Figure, Row, Target
from .servers import BenchError, Embstore, Redis, Server

# Filling every peer with every table would take far longer than measuring. Fewer rows only help.
PEER_ROWS, PEER_BYTES = 250_000, 170_000_000
HEAT_BYTES = 4_000_000
HEAT_VALUES = 1 << 16
HEAT_CLIENTS = 16
# Within this factor of its target, a cell gets so many times the rounds.
CLOSE, CLOSE_ROUNDS = 1.4, 3
# A cell of slow calls starts no further round once they have taken as long as so many turns.
CELL_TURNS = 8
# Roughly, for a key and for a value as text.
KEY_BYTES, TEXT_BYTES = 64, 11
ON_UNIX_SOCKET = ("unix", "shm", "pytorch")
STORES = {"text": "hiredis", "hiredis": "hiredis", "shm": "shm"}
# docs/c-api.md says why a client on plain hiredis wants this.
PLAIN_COPIES = (("GLIBC_TUNABLES", "glibc.cpu.x86_rep_movsb_threshold=1000000000"),)
WITHOUT_PEER = ("topk", "changes")
COUNTERPARTS = {"train": "push"}
KEPT_AS_TEXT = ("get", "peek", "exists", "scan", "del", "mset")


class Ground(Lab):
    """A site's servers. Each is started, and each of its tables filled, when first needed."""

    def __init__(self, settings: Settings, site: Site, parent: Path) -> None:
        super().__init__(settings, site.dim, parent)
        self._site = site
        self._rows: Counter[object] = Counter()

    def _logging(self, peers: list[Redis]) -> list[Redis]:
        for peer in peers if self._site.logged else ():
            self.enter_context(peer.logging())
        return peers

    @cached_property
    def embstore(self) -> Embstore:
        return self.enter_context(self.own_embstore(0, self._site.logged))

    @cached_property
    def host(self) -> Server:
        return self._logging([self.enter_context(self.own_host(clustered=False))])[0]

    @cached_property
    def peers(self) -> list[Redis]:
        return self._logging(self.start_peers(self.settings.layouts, False, 0))

    @cached_property
    def threaded_peers(self) -> list[Redis]:
        layouts = self.settings.layouts[:1] if self.settings.io_threads else []
        return self._logging(self.start_peers(layouts, True, 0))

    def table(
        self, servers: Sequence[Server], rows: int, flags: tuple[str, ...], store: str = ""
    ) -> tuple[str, ...]:
        """Fills a table to `rows` on each server that has fewer. Gives the flags that name it."""
        site = self._site
        flags = ("--dtype", site.dtype, "--ids", site.ids, "--tables", str(site.tables), *flags)
        lacking = [server for server in servers if self._rows[server, flags] < rows]
        with ThreadPoolExecutor(len(CPUS)) as pool:
            list(pool.map(lambda server: self.fill(server, rows, *flags, store=store), lacking))
        for server in lacking:
            server.wait_until(server.is_settled)
            self._rows[server, flags] = rows
        return ("--rows", str(rows), *flags)


def _job(
    ground: Ground, cell: Cell, server: Server, store: str, operation: str, flags: tuple[str, ...]
) -> Job:
    wanted = {
        "--misses": cell.misses,
        "--time-each": cell.command in WITHOUT_PEER,
        f"--clients={cell.clients}": cell.clients > 1,
        f"--pipeline={cell.pipeline}": cell.pipeline > 1,
    }
    flags += tuple(flag for flag, is_wanted in wanted.items() if is_wanted)
    address = server.unix_address if cell.interface in ON_UNIX_SOCKET else server.address
    seconds = ground.settings.seconds / 2
    job = Job(server.name, store, operation, address, server, cell.batch)
    environment = PLAIN_COPIES if cell.interface == "hiredis" else ()
    return replace(job, flags=flags, seconds=seconds, environment=environment)


def _through_python(ground: Ground, job: Job, driver: str) -> Job:
    threads = (("OMP_NUM_THREADS", "1"),)
    return in_python(ground, replace(job, environment=threads), driver, job.name)


def _our_job(ground: Ground, cell: Cell) -> Job:
    server = ground.host if cell.interface == "module" else ground.embstore
    rows = min(cell.site.rows, ground.settings.most_rows)
    kind = ("--optimizer", cell.site.optimizer) if cell.trains else ()
    flags = ground.table([server], rows, kind, "embstore")
    flags += ("--text",) if cell.interface == "text" else ()
    job = _job(ground, cell, server, STORES.get(cell.interface, "embstore"), cell.command, flags)
    job = replace(job, name="embstore")
    if cell.interface in IN_PYTHON:
        return _through_python(ground, job, "layers" if cell.interface == "pytorch" else "python")
    return job


def _peer_jobs(ground: Ground, cell: Cell, peers: list[Redis], most_bytes: int) -> list[Job]:
    """The cell's counterpart on each peer, from C."""
    site, operation = cell.site, COUNTERPARTS.get(cell.command, cell.command)
    is_text = cell.interface == "text" and cell.command != "train"
    kind: tuple[str, ...] = ()
    value_bytes = VALUE_BYTES[site.dtype]
    if cell.trains:
        kind, value_bytes = ("--optimizer", site.optimizer), value_bytes + 8
    elif is_text and operation in KEPT_AS_TEXT:
        kind, value_bytes = ("--text",), TEXT_BYTES
    rows = max(most_bytes // (value_bytes * site.dim + KEY_BYTES), site.tables * cell.pipeline)
    flags = ground.table(peers, min(rows, PEER_ROWS, site.rows, ground.settings.most_rows), kind)
    flags += ("--text",) if is_text and "--text" not in flags else ()
    return [_job(ground, cell, peer, peer.store, operation, flags) for peer in peers]


def _fastest_peers(ground: Ground, cell: Cell) -> list[Redis]:
    """In the order of a short heat, on a smaller version of the cell."""
    peers = ground.peers
    if cell.clients > 1 or cell.call_ids < 1000:
        peers = peers + ground.threaded_peers
    if cell.command == "scan" or (cell.interface == "pytorch" and cell.trains):
        peers = [peer for peer in peers if (peer.store == "hashes") == (cell.command == "scan")]
    batch = min(cell.batch, HEAT_VALUES // (max(cell.site.dim, 32) * cell.site.tables) or 1)
    small = replace(cell, batch=batch, clients=min(cell.clients, HEAT_CLIENTS))
    jobs = _peer_jobs(ground, small, peers, HEAT_BYTES)
    heat = [replace(job, seconds=ground.settings.seconds / 6) for job in jobs]
    rates = dict(zip(peers, race(ground, heat, 1).values(), strict=True))
    return sorted(peers, key=rates.__getitem__, reverse=True)


def _rivals(ground: Ground, cell: Cell) -> list[Job]:
    """The best two, or one where that takes long, in the cell's language."""
    if cell.command in WITHOUT_PEER:
        return []
    is_quick = (
        cell.interface not in IN_PYTHON
        and cell.call_ids * cell.clients * max(cell.site.dim, 32) < 1e6
    )
    jobs = _peer_jobs(ground, cell, _fastest_peers(ground, cell)[: 1 + is_quick], PEER_BYTES)
    if cell.interface == "pytorch" and cell.trains:
        steps = [replace(job, operation="on_redis") for job in jobs]
        return [_through_python(ground, job, "layers") for job in steps]
    if cell.interface in IN_PYTHON:
        marked = [replace(job, flags=(*job.flags, "--redis", job.store)) for job in jobs]
        return [_through_python(ground, job, "python") for job in marked]
    return jobs


def _row(number: int, cell: Cell, rates: dict[Job, float]) -> Row:
    """Our job is the first."""
    ours, *rivals = (Figure(rate / 1e3, job.name) for job, rate in rates.items())
    unit = "k queries/s" if cell.command == "topk" else "k rows/s"
    target, peer = Target(cell.least_ratio if rivals else None), max(rivals, default=None)
    name = f"{number}: {cell}"
    return Row(name, cell.site.dim, unit, ours.value, target, peer, group=cell.interface)


def _measure(ground: Ground, number: int, cell: Cell) -> Row:
    """A cell gets more rounds while it is close to its target, on either side."""
    settings, began = ground.settings, time.monotonic()
    jobs = [_our_job(ground, cell), *_rivals(ground, cell)]
    filled = time.monotonic()
    with closing(standings(ground, jobs)) as each_round:
        for rounds, rates in enumerate(each_round, 1):
            row = _row(number, cell, rates)
            more = CLOSE_ROUNDS if 1 / CLOSE < (row.headroom or 0) < CLOSE else 1
            calls_s = rounds * sum(cell.call_ids * cell.clients / rate for rate in rates.values())
            is_slow = calls_s > more * CELL_TURNS * settings.seconds
            if rounds >= more * settings.long_rounds or is_slow:
                break
    ratio = f"{row.ratio:.2f}x" if row.ratio else "no ratio"
    note(f"== {row.name}: {ratio}, in {filled - began:.1f} + {time.monotonic() - filled:.1f} s")
    return row


def _can_run(settings: Settings, cell: Cell) -> bool:
    if cell.interface == "module":
        return bool(settings.hosts)
    return cell.interface != "pytorch" or "torch" in settings.programs


def survey(lab: Lab) -> Iterator[Row]:
    """A seeded sample of every command through every interface. The target is 1x, and 2.5x for
    binary batches of 1,000 or more up to dim 100. Redis has the same socket, log setting, clients
    and language, and is the fastest program and layout of a heat. It holds at most 250,000 of
    the rows or 170 MB, its client takes no care against other writers, and in the text cells that
    compute nothing it stores the text as it comes. `TOPK` and `CHANGES` have no ratio. In the
    `hiredis` cells, both clients run with glibc's `x86_rep_movsb_threshold` raised."""
    settings = lab.settings
    cells = sample(settings.seed).items()
    picked = [(number, cell) for number, cell in cells if is_picked(number, cell, settings.cells)]
    if not picked:
        raise BenchError("--cells picks no cell; see --list-cells")
    possible = [(number, cell) for number, cell in picked if _can_run(settings, cell)]
    failures = []
    for site, members in itertools.groupby(possible, lambda member: member[1].site):
        with Ground(settings, site, lab.folder.parent) as ground:
            for number, cell in members:
                try:
                    yield _measure(ground, number, cell)
                except BenchError as error:
                    failures.append(f"cell {number}: {error}")
    if failures:
        raise BenchError("\n".join(failures))
