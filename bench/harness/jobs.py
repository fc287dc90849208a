"""A job is one contender doing one thing. Its driver process stays warm from turn to turn."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from .lab import Lab, Turn, note
from .servers import BenchError, Server

TORCH_DRIVER = Path(__file__).parents[1] / "torch_driver.py"
IN_PROCESS = {
    "torch": TORCH_DRIVER,
    "fbgemm": TORCH_DRIVER,
    "tfra": TORCH_DRIVER.with_name("tfra_driver.py"),
    "python": TORCH_DRIVER.with_name("python_driver.py"),
    "layers": TORCH_DRIVER.with_name("layer_driver.py"),
}
WARM_UP_SHARE = 0.5
CPUS = sorted(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Job:
    name: str
    store: str  # one of bench-driver's, or of IN_PROCESS
    operation: str
    address: str = ""
    server: Server | None = None
    batch: int | None = None  # None for the run's own
    environment: tuple[tuple[str, str], ...] = ()
    # 1 pins client and server to one core, 2 to one each, and 0 leaves them to the scheduler.
    cores: int = 0
    # Runs meanwhile, together with its server, on one other core.
    beside: "Job | None" = None
    # Takes long turns, timed by the wall clock, since a disk works on between batches.
    sustained: bool = False
    # Runs untimed before each long turn, for as long again, to use up any allowance for bursts.
    lead_in: bool = False
    flags: tuple[str, ...] = ()  # more for the driver, which may overrule the run's sizes
    seconds: float | None = None  # of a turn; None for the run's own

    def __str__(self) -> str:
        batch = f", batch {self.batch}" if self.batch else ""
        beside = f", beside {self.beside.operation}" if self.beside else ""
        cores = f", cores {self.cores}" if self.cores else ""
        return f"{self.name}: {' '.join([self.operation, *self.flags])}{batch}{cores}{beside}"


def over_tcp(server: Server, operation: str, batch: int | None = None) -> Job:
    return Job(server.name, server.store, operation, server.address, server, batch)


@contextmanager
def _pinned(pid: int, cpu: int) -> Iterator[None]:
    def allow(cpus: list[int]) -> None:
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), cpus)

    allow([cpu])
    yield
    allow(CPUS)


class Driver(ExitStack):
    def __init__(self, lab: Lab, job: Job) -> None:
        super().__init__()
        self._job = job
        self._settings = settings = lab.settings
        self._seconds = job.seconds or settings.seconds
        self._beside = self.enter_context(Driver(lab, job.beside)) if job.beside else None
        command: list[object] = (
            [settings.programs.get(job.store, sys.executable), IN_PROCESS[job.store]]
            if job.store in IN_PROCESS
            else [settings.driver, "--address", job.address, job.store]
        )
        command += [job.operation, "--rows", settings.rows, "--dim", lab.dim]
        command += ["--batch", job.batch or settings.batch, *job.flags]
        self._process = subprocess.Popen(
            [str(word) for word in command],
            env=os.environ | dict(job.environment),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.enter_context(self._process)
        self.callback(self._process.kill)

    def _send(self, line: object) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # _receive reports it
            self._process.stdin.write(f"{line}\n".encode())

    def _receive(self) -> Turn:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            raise BenchError(f"{self._job}: the driver ended with status {self._process.wait()}")
        turn: Turn = json.loads(line)
        return turn

    def run(self, seconds: float) -> Turn:
        self._send(seconds)
        return self._receive()

    @contextmanager
    def running(self) -> Iterator[Turn]:
        """Runs for as long as the block does. The result is filled in after it."""
        turn: Turn = {}
        self._send("inf")
        yield turn
        self._send("")
        turn.update(self._receive())

    def warm_up(self) -> None:
        if self._beside:
            self._beside.warm_up()
        # A file's first pages and blocks come far more slowly than reused ones.
        seconds = self._settings.long_seconds if self._job.sustained else self._seconds
        self.run(seconds * WARM_UP_SHARE)

    def rate(self) -> float:
        """Takes a turn, and returns rows a second."""
        if self._beside:
            return self._rate_beside(self._beside)
        if self._job.sustained:
            return self._sustained_rate()
        server_cpu = CPUS[0] if self._job.cores == 1 else CPUS[-1]
        with self._placed(CPUS[0], server_cpu) if self._job.cores else nullcontext():
            return self.run(self._seconds)["rows_per_second"]

    @contextmanager
    def _placed(self, client_cpu: int, server_cpu: int) -> Iterator[None]:
        with ExitStack() as stack:
            # A bare socket's server is a thread of the driver.
            stack.enter_context(_pinned((self._job.server or self._process).pid, server_cpu))
            os.sched_setaffinity(self._process.pid, {client_cpu})
            yield

    def _rate_beside(self, other: "Driver") -> float:
        os.sched_setaffinity(self._process.pid, {CPUS[0]})
        with other._placed(CPUS[-1], CPUS[-1]), other.running() as others_turn:
            rate = self.run(self._seconds)["rows_per_second"]
        note(f"  the other core did {others_turn['wall_rows_per_second']:,.0f} rows/s")
        return rate

    def _sustained_rate(self) -> float:
        os.sync()
        if self._job.lead_in:
            self.run(self._settings.long_seconds)
        rate = self.run(self._settings.long_seconds)["wall_rows_per_second"]
        if server := self._job.server:
            server.wait_until(server.is_settled)
        os.sync()
        return rate
