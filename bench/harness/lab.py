"""The settings of a run, and the filled servers that its suites share."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .servers import Embstore, Host, Redis, Server, output_of

SERVER_PEERS = ("redis", "valkey", "debian")
# In the order of the Redis databases that the driver keeps their rows in, from 1.
OPTIMIZERS = ("ADAGRAD", "ADAM")
# A batch of a fill, at most.
FILL_IDS, FILL_VALUES = 4096, 1 << 18

# What a driver prints.
Turn = dict[str, float]


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Settings:
    build: Path
    programs: dict[str, Path]  # by the peer's name
    layouts: list[str]
    io_threads: bool
    rows: int
    large_rows: int
    most_rows: int
    batch: int
    rounds: int
    seconds: float
    long_rounds: int
    long_seconds: float
    seed: int
    cells: list[str]  # what picks the survey's

    @property
    def server(self) -> Path:
        return self.build / "embstore-server"

    @property
    def driver(self) -> Path:
        return self.build / "bench-driver"

    @property
    def peer_servers(self) -> list[Path]:
        return [self.programs[name] for name in SERVER_PEERS if name in self.programs]

    @property
    def hosts(self) -> list[Path]:
        """For the module: one, or none."""
        return [self.programs["valkey"]] if "valkey" in self.programs else self.peer_servers[:1]


class Lab(ExitStack):
    """The servers for one dim. Each is started and filled when first asked for."""

    def __init__(self, settings: Settings, dim: int, parent: Path) -> None:
        super().__init__()
        self.settings = settings
        self.dim = dim
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory("", "embstore-", parent)))

    def fill(self, server: Server, rows: int, *flags: str, store: str = "") -> Turn:
        """`flags` are the driver's. `store` is for a server that has more than one."""
        note(f"filling {server.name} with {rows:,} rows of dim {self.dim} {' '.join(flags)}")
        command = [self.settings.driver, store or server.store, "fill", "--address", server.address]
        shape = (
            "--rows",
            rows,
            "--dim",
            self.dim,
            "--batch",
            min(FILL_IDS, FILL_VALUES // self.dim),
        )
        turn: Turn = json.loads(output_of(*command, *shape, *flags))
        return turn

    @contextmanager
    def trainable(self, server: Server, optimizer: str) -> Iterator[None]:
        """Fills a second table, whose rows have that optimizer's state."""
        self.fill(server, self.settings.rows, "--optimizer", optimizer)
        server.wait_until(server.is_settled)
        yield
        if server.store == "embstore":
            server.call("EMB.DROP", optimizer)
            return
        server.call("SELECT", str(OPTIMIZERS.index(optimizer) + 1))
        server.call("FLUSHDB")
        server.call("SELECT", "0")

    def _start(self, server: Server, rows: int) -> None:
        server.start()
        server.empty_bytes = server.resident_bytes()
        if rows:
            self.fill(server, rows)
            server.filled_bytes = server.resident_bytes()

    @contextmanager
    def own_embstore(self, rows: int, logged: bool = False) -> Iterator[Embstore]:
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            server = Embstore(self.settings.server, Path(folder), logged)
            try:
                self._start(server, rows)
                yield server
                server.stop()
            finally:
                server.kill()

    @cached_property
    def embstore(self) -> Embstore:
        """It has no log."""
        return self.enter_context(self.own_embstore(self.settings.rows))

    @contextmanager
    def own_host(self, clustered: bool) -> Iterator[Host]:
        folder, module = Path(tempfile.mkdtemp(dir=self.folder)), ".libs/embstore-module.so"
        host = Host(self.settings.hosts[0], folder, self.settings.build / module, clustered)
        try:
            host.start()
            yield host
        finally:
            host.kill()

    def start_peers(self, layouts: list[str], io_threads: bool, rows: int) -> list[Redis]:
        peers = [
            Redis(program, Path(tempfile.mkdtemp(dir=self.folder)), layout, io_threads)
            for program in self.settings.peer_servers
            for layout in layouts
        ]
        for peer in peers:
            self.callback(peer.kill)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(lambda peer: self._start(peer, rows), peers))
        return peers

    @cached_property
    def peers(self) -> list[Redis]:
        """Every program in every layout."""
        return self.start_peers(self.settings.layouts, False, self.settings.rows)

    @cached_property
    def threaded_peers(self) -> list[Redis]:
        """In one layout only, and for single ids: one client's large batches gain nothing."""
        layouts = self.settings.layouts[:1] if self.settings.io_threads else []
        return self.start_peers(layouts, True, self.settings.rows)
