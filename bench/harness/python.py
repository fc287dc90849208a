"""The suites that measure the Python package."""

import os
from contextlib import ExitStack
from dataclasses import replace

from .contenders import in_python, redis
from .jobs import Job, over_tcp
from .lab import Lab
from .race import Match, fastest, play, race
from .report import Figure, Row, Target


def python(lab: Lab) -> list[Row]:
    """The Python package against libembstore called from C, with no log and with client and server
    on a core each. Python allocates each result; C reuses one buffer."""
    server = lab.embstore
    tcp = replace(over_tcp(server, "get"), name="C", cores=2)
    unix = replace(tcp, address=server.unix_address)
    shared = replace(unix, store="shm")
    paths = [
        ("from shared memory", shared, ("get", "pool")),
        ("over the Unix socket", unix, ("mset", "merge", "push")),
        ("over TCP", tcp, ("get", "pool", "mset", "merge", "push")),
    ]
    matches = []
    for path, way, operations in paths:
        for operation in operations:
            # Python's mset writes rows that later lookups of the plain table would refuse.
            flags = ("--optimizer", "ADAGRAD") if operation in ("mset", "push") else ()
            in_c = replace(way, operation=operation, flags=flags)
            ours = in_python(lab, in_c, "python", "Python")
            matches.append(Match(f"`{operation}` {path}", ours, [in_c], {16: 0.85, 64: 0.85}))
    with lab.trainable(server, "ADAGRAD"):
        rows = play(lab, matches, lab.settings.rounds)

    in_c = replace(shared, batch=1)
    ours = in_python(lab, in_c, "python", "Python")
    micros = {job: 1e6 / rate for job, rate in race(lab, [ours, in_c], lab.settings.rounds).items()}
    added, whole = micros[ours] - micros[in_c], Figure(micros[in_c], "the lookup in C")
    return [*rows, Row("Added to one id", lab.dim, "µs", added, Target(most=5), limit=whole)]


def layers(lab: Lab) -> list[Row]:
    """A step of forward, backward and Adam, from dim 64. embstore has its default settings, so the
    log is on, and is timed after a lead-in. Redis has no log, and redis-py parses with hiredis."""
    settings = lab.settings
    if "torch" not in settings.programs or lab.dim < 64:
        return []

    def job(name: str, operation: str, address: str = "", threads: int = 1) -> Job:
        environment = ("OMP_NUM_THREADS", str(threads)), ("THP_MEM_ALLOC_ENABLE", "1")
        made = Job(name, "", operation, address, environment=environment)
        return in_python(lab, made, "layers", name)

    threads = sorted({1, len(os.sched_getaffinity(0))})
    alone = [job(f"SparseAdam, threads: {count}", "in_process", threads=count) for count in threads]
    strings = [each for each in redis(lab, "merge") if each.store == "strings"]
    peers = [each.server for each in fastest(lab, strings) if each.server]
    with lab.own_embstore(1, logged=True) as server, ExitStack() as stack:
        for each in (server, *peers):
            stack.enter_context(lab.trainable(each, "ADAM"))
        on_redis = [job(f"redis-py, {peer.name}", "on_redis", peer.address) for peer in peers]
        ours = job("embstore", "push", server.unix_address)
        ours = replace(ours, server=server, sustained=True, lead_in=True)
        matches = [
            Match("Against `nn.Embedding(sparse=True)`", ours, alone, {64: 2}),
            Match("Against the same layer on Redis", ours, on_redis, {64: 10}),
        ]
        return play(lab, matches, settings.long_rounds)
