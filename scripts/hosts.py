"""Redis or Valkey processes with the module, on loopback: one alone, or a cluster."""

import argparse
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

SLOTS = 16384
TIMEOUT_S = 120


class HostError(Exception):
    pass


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline:
            raise HostError(f"gave up waiting for {what}")
        time.sleep(0.01)


def _reserve_port(stack: ExitStack) -> int:
    """A bound socket that does not listen keeps the kernel from handing its port out, yet lets
    the server, which also sets SO_REUSEADDR, bind it."""
    holder = stack.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return int(holder.getsockname()[1])


class Host(ExitStack):
    """One server, in a folder of its own. It keeps its ports across restarts."""

    def __init__(self, command: Sequence[object], *, clustered: bool = False) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="embstore-")))
        self.port = _reserve_port(self)
        self.address = f"127.0.0.1:{self.port}"
        self._command = [*command, "--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        self._command += ["--repl-diskless-sync-delay", 0]
        if clustered:
            self.bus_port = _reserve_port(self)
            self._command += ["--cluster-enabled", "yes", "--cluster-port", self.bus_port]
        self.client: Any = self.connect()
        self.process: subprocess.Popen[bytes] | None = None
        self.callback(self.kill)

    def connect(self, **options: object) -> redis.Redis:
        """A client that never resends."""
        settings: dict[str, Any] = {"protocol": 2, "socket_timeout": TIMEOUT_S, **options}
        client = redis.Redis("127.0.0.1", self.port, retry=Retry(NoBackoff(), 0), **settings)
        self.callback(client.close)
        return client

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def start(self) -> None:
        with (self.folder / "log").open("ab") as log:
            words = [str(word) for word in self._command]
            self.process = subprocess.Popen(words, cwd=self.folder, stdout=log, stderr=log)
        wait_until(self._answers, f"{self.address} to start")

    def _answers(self) -> bool:
        if self.process is None or self.process.poll() is not None:
            raise HostError(f"{self.address} has stopped:\n{self.log}")
        with suppress(redis.ConnectionError):
            return bool(self.client.ping())
        return False

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process = None
        self.client.connection_pool.disconnect()

    def cluster(self, *words: object) -> Any:  # noqa: ANN401
        return self.client.execute_command("CLUSTER", *words)

    def follows_primary(self) -> bool:
        return bool(self.client.info("replication").get("master_link_status") == "up")


class Cluster(ExitStack):
    """Each primary has an equal range of slots, in order, and at most one replica."""

    def __init__(self, command: Sequence[object]) -> None:
        super().__init__()
        self._command = command
        self.nodes: list[Host] = []

    def add_node(self) -> Host:
        node = self.enter_context(Host(self._command, clustered=True))
        node.start()
        # Distinct epochs, so that there are no ties to settle while slots move.
        node.cluster("SET-CONFIG-EPOCH", len(self.nodes) + 1)
        for other in self.nodes:
            other.cluster("MEET", "127.0.0.1", node.port, node.bus_port)
        self.nodes.append(node)
        return node

    def start(self, primaries: int, *, replicated: bool) -> None:
        self.primaries = [self.add_node() for _ in range(primaries)]
        for i, node in enumerate(self.primaries):
            node.cluster("ADDSLOTSRANGE", i * SLOTS // primaries, (i + 1) * SLOTS // primaries - 1)
        self.replicas = [self.add_node() for _ in range(primaries if replicated else 0)]
        self.settle()
        for replica, primary in zip(self.replicas, self.primaries, strict=False):
            replica.cluster("REPLICATE", primary.cluster("MYID"))
            # Meeting again tells the others at once; their next ping may be seconds away.
            for other in set(self.nodes) - {replica}:
                replica.cluster("MEET", "127.0.0.1", other.port, other.bus_port)
        wait_until(lambda: all(node.follows_primary() for node in self.replicas), "the replicas")
        wait_until(lambda: self._all_see(rb"slave", len(self.replicas)), "news of the replicas")

    def _all_see(self, pattern: bytes, count: int) -> bool:
        return all(len(re.findall(pattern, node.cluster("NODES"))) == count for node in self.nodes)

    def settle(self) -> None:
        """Waits until every node knows all the others, and serves."""
        wait_until(
            lambda: (
                self._all_see(rb"(master|slave) .* connected", len(self.nodes))
                and all(b"cluster_state:ok" in node.cluster("INFO") for node in self.nodes)
            ),
            "the cluster to form",
        )

    @property
    def address(self) -> str:
        return self.nodes[0].address


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs a cluster until it is interrupted.")
    parser.add_argument("--primaries", type=int, default=3)
    parser.add_argument("--no-replicas", action="store_true")
    parser.add_argument("command", nargs="+", help="the server, with its own arguments")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Cluster(options.command) as cluster:
        cluster.start(options.primaries, replicated=not options.no_replicas)
        for node in cluster.nodes:
            print("primary" if node in cluster.primaries else "replica", node.address, node.folder)
        print("ready:", cluster.address, flush=True)
        signal.pause()


if __name__ == "__main__":
    try:
        main()
    except HostError as error:
        sys.exit(f"cluster: {error}")
