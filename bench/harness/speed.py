"""The suites that measure rates. To add a measurement, add a Match."""

from contextlib import ExitStack
from dataclasses import replace

from .contenders import (
    DENSE_GATHER,
    bare_socket,
    mapped,
    pytorch,
    redis,
    redis_of_one,
    synced_appends,
)
from .jobs import Job, over_tcp
from .lab import Lab
from .race import Match, fastest, play
from .report import Row
from .servers import Embstore
from .storage import background_save

EVEN = {16: 1.0, 64: 1.0}
MOST_OF_IT = {16: 0.7, 64: 0.7}


def wire(lab: Lab) -> list[Row]:
    """Over TCP, with no log on either side. Redis merges by reading, adding and writing back.
    A round trip's time depends on whether both ends share a core, so it is measured both ways."""

    def match(name: str, ours: Job, targets: dict[int, float]) -> Match:
        return Match(name, ours, redis(lab, ours.operation), targets, bare_socket(ours))

    def of_one(operation: str, cores: int) -> Match:
        name = (
            f"`EMB.{operation.upper()}` of one id, on {'one core' if cores == 1 else 'two cores'}"
        )
        ours = replace(over_tcp(server, operation, 1), cores=cores)
        return Match(name, ours, redis_of_one(lab, operation, cores), EVEN, bare_socket(ours))

    server = lab.embstore
    plain = replace(over_tcp(server, "get"), name="embstore, plain hiredis", store="hiredis")
    matches = [
        match("`EMB.GET` through libembstore", over_tcp(server, "get"), {16: 8, 64: 4}),
        match("`EMB.GET` through plain hiredis", plain, {16: 5, 64: 2.5}),
        match("`EMB.MSET` through libembstore", over_tcp(server, "mset"), {16: 10, 64: 5}),
        match("`EMB.MERGE` through libembstore", over_tcp(server, "merge"), {16: 15, 64: 9}),
        *(of_one(operation, cores) for operation in ("get", "mset") for cores in (1, 2)),
    ]
    return play(lab, matches, lab.settings.rounds)


def shm(lab: Lab) -> list[Row]:
    """Lookups from shared memory on one thread. The writer merges flat out over the Unix socket,
    and shares one other core with the server."""
    server = lab.embstore
    reader = replace(mapped(server), name="embstore, no writer")
    writer = replace(over_tcp(server, "merge"), address=server.unix_address)
    dense = [DENSE_GATHER]
    select = pytorch(lab, "index_select")
    round_trips = redis_of_one(lab, "get", 1) + redis_of_one(lab, "get", 2)
    disturbed = replace(reader, name="embstore", beside=writer)
    matches = [
        Match("Lookup, against Redis", reader, redis(lab, "get"), {16: 25, 64: 15}, dense),
        Match("Lookup, against `index_select`", reader, select, {16: 2, 64: 1.1}, dense),
        Match("One id", replace(reader, batch=1), round_trips, {16: 50, 64: 50}),
        Match("Lookup beside a writer", disturbed, [reader], MOST_OF_IT, dense),
    ]
    return play(lab, matches, lab.settings.rounds)


def _logged_writes(lab: Lab, logged: Embstore, operation: str) -> list[Match]:
    rivals = [replace(job, sustained=True) for job in fastest(lab, redis(lab, operation))]
    ours = replace(over_tcp(logged, operation), sustained=True, lead_in=True)
    unlogged = replace(over_tcp(lab.embstore, operation), name="embstore, no log")
    disk = synced_appends(lab)
    name = f"`EMB.{operation.upper()}`"
    return [
        Match(f"{name}, against Redis", ours, rivals, {16: 5, 64: 5}, [disk]),
        Match(
            f"{name}, against the lower of unlogged and the disk",
            ours,
            [unlogged, disk],
            MOST_OF_IT,
            [disk],
            against_slowest=True,
        ),
    ]


def log(lab: Lab) -> list[Row]:
    """Over TCP, with `appendonly yes` and `appendfsync everysec` on both sides. embstore is timed
    after a lead-in, with the snapshots that its log sets off; Redis never rewrites its log.
    The figures for `BGSAVE` are the worst of all turns."""
    settings = lab.settings
    with lab.own_embstore(settings.rows, logged=True) as logged, ExitStack() as stack:
        logged.wait_until(logged.is_settled)
        unlogged = replace(over_tcp(lab.embstore, "get"), name="embstore, no log")
        lookups = Match("`EMB.GET`", over_tcp(logged, "get"), [unlogged], {})
        for peer in lab.peers:
            stack.enter_context(peer.logging())
        writes = [*_logged_writes(lab, logged, "mset"), *_logged_writes(lab, logged, "merge")]
        return [
            *play(lab, writes, settings.long_rounds),
            *play(lab, [lookups], 2 * settings.rounds),
            *background_save(lab, logged, [over_tcp(logged, "merge"), over_tcp(logged, "get")]),
        ]
