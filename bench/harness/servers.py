"""The server processes under measurement, each on loopback in a folder of its own."""

import os
import re
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

T = TypeVar("T")

TIMEOUT_S = 600
POLL_S = 0.002


class BenchError(Exception):
    """A program under measurement failed, so the run has no result."""


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode:
        raise BenchError(f"{' '.join(words)} ended with status {result.returncode}")
    return result.stdout.strip()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return int(holder.getsockname()[1])


class Server(ABC):
    """`store` is the driver's name for the way to its rows. `probe` is a command that reads."""

    probe: tuple[str, ...]

    def __init__(self, name: str, store: str, command: list[str], folder: Path) -> None:
        self.name = name
        self.store = store
        self.unix_address = f"unix://{folder / 'socket'}"
        self.empty_bytes = 0
        self.filled_bytes = 0
        self._command = command
        self._folder = folder
        self._log = folder / "log"

    @abstractmethod
    def _launch(self) -> int:
        """Calls _spawn, and returns the port."""

    def _spawn(self, port: object) -> None:
        environment = {k: v for k, v in os.environ.items() if k != "EMBSTORE_PASSWORD"}
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [*self._command, "--bind", "127.0.0.1", "--port", str(port)],
                cwd=self._folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._proc = Path(f"/proc/{self._process.pid}")

    def start(self) -> None:
        """Returns once the server has answered a read."""
        port = self._launch()
        self.address = f"127.0.0.1:{port}"
        self._client = redis.Redis(
            "127.0.0.1", port, socket_timeout=TIMEOUT_S, retry=Retry(NoBackoff(), 0)
        )
        self.wait_until(self._serves)

    def _serves(self) -> bool:
        try:
            self.call(*self.probe)
        except redis.ConnectionError:  # LOADING is one too
            return False
        return True

    def stop(self) -> None:
        """Saves nothing."""
        self._client.shutdown(nosave=True)
        self._client.close()
        if self._process.wait(TIMEOUT_S):
            raise self._failure("did not stop cleanly")

    def kill(self) -> None:
        if hasattr(self, "_process"):
            self._process.kill()
            self._process.wait()

    def call(self, *words: str) -> object:
        client: Any = self._client
        return client.execute_command(*words)

    def wait_until(self, condition: Callable[[], T | None]) -> T:
        deadline = time.monotonic() + TIMEOUT_S
        while not (result := condition()):
            if self._process.poll() is not None:
                raise self._failure(f"ended with status {self._process.returncode}")
            if time.monotonic() > deadline:
                raise self._failure(f"made no progress in {TIMEOUT_S} s")
            time.sleep(POLL_S)
        return result

    def _failure(self, what: str) -> BenchError:
        return BenchError(f"{self.name} {what}:\n{self._log.read_text(errors='replace')[-2000:]}")

    def is_settled(self) -> bool:
        """Whether it has no snapshot or log rewrite under way."""
        info: Any = self._client.info("persistence")
        if info["rdb_last_bgsave_status"] != "ok":
            raise self._failure("could not save")
        rewrites = info.get("aof_rewrite_in_progress") or info.get("aof_rewrite_scheduled")
        return not (info["rdb_bgsave_in_progress"] or rewrites)

    def resident_bytes(self) -> int:
        """Private memory, plus every page of its memfds, whether it has the page mapped or not."""
        status = (self._proc / "status").read_text()
        private_kib = int(re.findall(r"RssAnon:\s*(\d+)", status)[0])
        blocks_by_inode = {}
        for descriptor in (self._proc / "fd").iterdir():
            with suppress(FileNotFoundError):
                if os.readlink(descriptor).startswith("/memfd:"):
                    stat = descriptor.stat()
                    blocks_by_inode[stat.st_ino] = stat.st_blocks
        return private_kib * 1024 + sum(blocks_by_inode.values()) * 512

    @property
    def pid(self) -> int:
        return self._process.pid


class Embstore(Server):
    probe = ("EMB.PEEK", "bench", "0")

    def __init__(self, program: Path, folder: Path, logged: bool) -> None:
        command = [str(program), "--dir", "data", "--unixsocket", str(folder / "socket")]
        command += ["--save", "0", "--appendonly", "yes" if logged else "no"]
        super().__init__("embstore", "embstore", command, folder)

    def _launch(self) -> int:
        self._spawn("auto")
        ready = self.wait_until(lambda: re.search(r"ready: tcp=\S*:(\d+) ", self._log.read_text()))
        return int(ready[1])

    def _serves(self) -> bool:
        try:
            return super()._serves()
        except redis.ResponseError as error:
            if self.filled_bytes or not str(error).startswith("NOTABLE"):
                raise
            return True


class Redis(Server):
    """Redis or Valkey, with its rows as "strings" or "hashes"."""

    probe = ("EXISTS", "bench")

    # Random floats do not compress, a listpack is searched from end to end, and
    # a log that is never rewritten costs least.
    SETTINGS = (
        *("--save", ""),
        *("--rdbcompression", "no"),
        *("--hash-max-listpack-entries", "0"),
        *("--unixsocket", "socket"),
        *("--auto-aof-rewrite-percentage", "0"),
    )
    # One client keeps one I/O thread busy at most. Only Redis 7 needs the second setting.
    IO_THREADS = ("--io-threads", "2", "--io-threads-do-reads", "yes")

    def __init__(self, program: Path, folder: Path, layout: str, io_threads: bool) -> None:
        name = f"{self.version_of(program)} {layout}{', io-threads' if io_threads else ''}"
        command = [str(program), *self.SETTINGS, *(self.IO_THREADS if io_threads else ())]
        super().__init__(name, layout, command, folder)

    @staticmethod
    @cache
    def version_of(program: Path) -> str:
        return re.sub(r" server v=(\S+).*", r" \1", output_of(program, "--version"))

    def _launch(self) -> int:
        port = free_port()
        self._spawn(port)
        return port

    @contextmanager
    def logging(self) -> Iterator[None]:
        self.call("CONFIG SET", "appendonly", "yes")
        self.wait_until(self.is_settled)
        yield
        self.call("CONFIG SET", "appendonly", "no")


class Host(Redis):
    """Redis or Valkey with the module."""

    probe = ("ECHO", "bench")  # no key is served until the cluster has formed

    def __init__(self, program: Path, folder: Path, module: Path, clustered: bool) -> None:
        super().__init__(program, folder, "strings", False)
        self.bus_port = str(free_port())
        self._command += ["--loadmodule", str(module)]
        if clustered:
            self._command += ["--cluster-enabled", "yes", "--cluster-port", self.bus_port]

    def used_bytes(self) -> int:
        info: Any = self._client.info("memory")
        return int(info["used_memory"])

    def is_in_cluster(self) -> bool:
        return "cluster_state:ok" in str(self.call("CLUSTER", "INFO"))
