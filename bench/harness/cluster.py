"""The suite that measures the module against its own host."""

from contextlib import ExitStack

from .jobs import Job
from .lab import Lab, note
from .race import Match, play
from .report import Row
from .servers import Host

SLOTS = 16384


def _start(lab: Lab, stack: ExitStack, count: int) -> list[Host]:
    hosts = [stack.enter_context(lab.own_host(clustered=count > 1)) for _ in range(count)]
    if count > 1:
        for i, host in enumerate(hosts):
            first, end = i * SLOTS // count, (i + 1) * SLOTS // count
            host.call("CLUSTER", "ADDSLOTSRANGE", str(first), str(end - 1))
            host.call("CLUSTER", "MEET", *hosts[0].address.split(":"), hosts[0].bus_port)
        for host in hosts:
            host.wait_until(host.is_in_cluster)
    return hosts


def _measure(lab: Lab, count: int) -> list[Row]:
    settings = lab.settings
    where = "one node" if count == 1 else f"{count} nodes"
    with ExitStack() as stack:
        hosts = _start(lab, stack, count)
        ours = ("embstore", hosts[0].address)
        theirs = ("strings" if count == 1 else "sharded", ",".join(host.address for host in hosts))
        for store, address in (ours, theirs):
            before = sum(host.used_bytes() for host in hosts)
            lab.fill(hosts[0], settings.rows, "--address", address, store=store)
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
    return [*_measure(lab, 1), *_measure(lab, 3)] if lab.settings.hosts else []
