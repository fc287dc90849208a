"""The suite that measures the module against its own host."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from .jobs import Job
from .lab import Lab, Settings, note
from .race import Match, play
from .report import Row
from .servers import Redis, free_port, output_of

SLOTS = 16384


class Host(Redis):
    probe = ("ECHO", "bench")  # no key is served until the cluster has formed

    def __init__(self, lab: Lab, program: Path, clustered: bool) -> None:
        super().__init__(program, Path(tempfile.mkdtemp(dir=lab.folder)), "strings", False)
        self.bus_port = str(free_port())
        self._command += ["--loadmodule", str(lab.settings.build / ".libs/embstore-module.so")]
        if clustered:
            self._command += ["--cluster-enabled", "yes", "--cluster-port", self.bus_port]

    def used_bytes(self) -> int:
        info: Any = self._client.info("memory")
        return int(info["used_memory"])

    def is_in_cluster(self) -> bool:
        return "cluster_state:ok" in str(self.call("CLUSTER", "INFO"))


def host_programs(settings: Settings) -> list[Path]:
    """One, or none."""
    programs = settings.programs
    return [programs["valkey"]] if "valkey" in programs else settings.peer_servers[:1]


def _start(lab: Lab, stack: ExitStack, program: Path, count: int) -> list[Host]:
    hosts = [Host(lab, program, clustered=count > 1) for _ in range(count)]
    for host in hosts:
        stack.callback(host.kill)
        host.start()
    if count > 1:
        for i, host in enumerate(hosts):
            first, end = i * SLOTS // count, (i + 1) * SLOTS // count
            host.call("CLUSTER", "ADDSLOTSRANGE", str(first), str(end - 1))
            host.call("CLUSTER", "MEET", *hosts[0].address.split(":"), hosts[0].bus_port)
        for host in hosts:
            host.wait_until(host.is_in_cluster)
    return hosts


def _measure(lab: Lab, program: Path, count: int) -> list[Row]:
    settings = lab.settings
    where = "one node" if count == 1 else f"{count} nodes"
    with ExitStack() as stack:
        hosts = _start(lab, stack, program, count)
        ours = ("embstore", hosts[0].address)
        theirs = ("strings" if count == 1 else "sharded", ",".join(host.address for host in hosts))
        for store, address in (ours, theirs):
            before = sum(host.used_bytes() for host in hosts)
            shape = ("--rows", settings.rows, "--dim", lab.dim)
            output_of(settings.driver, "--address", address, *shape, store, "fill")
            row_bytes = (sum(host.used_bytes() for host in hosts) - before) / settings.rows
            note(f"dim {lab.dim}, {where}, {store}: {row_bytes:.1f} bytes a row")

        def match(operation: str, targets: dict[int, float]) -> Match:
            return Match(
                f"`EMB.{operation.upper()}` on {where}",
                Job(f"the module on {where}", ours[0], operation, ours[1]),
                [Job(hosts[0].name, theirs[0], operation, theirs[1])],
                targets,
            )

        return play(lab, [match("get", {16: 5, 64: 2.5}), match("mset", {})], settings.rounds)


def cluster(lab: Lab) -> list[Row]:
    """libembstore and the module against `MGET` and `MSET` in the same processes, with no replicas.
    The host is Valkey, or else the first Redis. One node is not in cluster mode. On three, the
    table has 16 partitions, and the strings one slot a node."""
    hosts = host_programs(lab.settings)
    return [row for program in hosts for count in (1, 3) for row in _measure(lab, program, count)]
