"""The suites that measure training."""

from contextlib import ExitStack
from dataclasses import replace

from .contenders import pytorch, redis
from .jobs import Job, over_tcp
from .lab import OPTIMIZERS, Lab
from .race import Match, fastest, play
from .report import Row
from .servers import Server

FIFTEEN = {16: 15.0, 64: 15.0}
DISTRIBUTIONS = {"uniform": (), "Zipf": ("--ids", "zipf")}


def _with(flags: tuple[str, ...], jobs: list[Job]) -> list[Job]:
    return [replace(job, flags=flags) for job in jobs]


def _torch(lab: Lab, operation: str) -> list[Job]:
    """With huge pages only, since each process takes seconds to start."""
    return pytorch(lab, operation)[1:]


def _others(lab: Lab, name: str, ours: Job, with_fbgemm: bool) -> list[Match]:
    """Against FBGEMM and TFRA, where asked for. Neither has a target."""
    quiet = (("TF_CPP_MIN_LOG_LEVEL", "3"),)
    one_thread = (("TF_NUM_INTRAOP_THREADS", "1"), ("TF_NUM_INTEROP_THREADS", "-1"))
    huge = (("THP_MEM_ALLOC_ENABLE", "1"),)
    jobs = [Job("TFRA", "tfra", ours.operation, environment=quiet + one_thread)]
    if with_fbgemm:
        jobs.append(Job("FBGEMM", "fbgemm", f"fbgemm_{ours.operation}", environment=huge))
    present = [job for job in _with(ours.flags, jobs) if job.store in lab.settings.programs]
    return [Match(f"{name}, against {job.name}", ours, [job], {}) for job in present]


def pool(lab: Lab) -> list[Row]:
    """Sums of bags of 32, counted in ids. Redis's client fetches the rows and adds them up.
    Zipf ids have the exponent 1."""
    server = lab.embstore
    matches = []
    for ids, flags in DISTRIBUTIONS.items():
        tcp = replace(over_tcp(server, "pool"), flags=flags)
        shared = replace(tcp, name="embstore, shared", store="shm", address=server.unix_address)
        name = f"Shared memory, {ids}"
        matches += [
            Match(f"`EMB.POOL` over TCP, {ids}", tcp, _with(flags, redis(lab, "pool")), FIFTEEN),
            Match(name, shared, _with(flags, _torch(lab, "pool")), {16: 0.5, 64: 0.5}),
            *_others(lab, name, shared, with_fbgemm=True),
        ]
    return play(lab, matches, lab.settings.rounds)


def _unlogged_pushes(lab: Lab, optimizer: str, peers: list[Server]) -> list[Row]:
    matches = []
    for ids, distribution in DISTRIBUTIONS.items():
        flags = ("--optimizer", optimizer, *distribution)
        tcp = replace(over_tcp(lab.embstore, "push"), flags=flags)
        unix = replace(tcp, name="embstore, Unix socket", address=lab.embstore.unix_address)
        name = f"{optimizer.title()}, {ids}"
        rivals = _with(flags, [over_tcp(peer, "push") for peer in peers])
        matches += [
            Match(f"{name}, Unix socket", unix, _with(flags, _torch(lab, "push")), {16: 8, 64: 5}),
            Match(f"{name}, TCP", tcp, rivals, FIFTEEN),
            *_others(lab, f"{name}, Unix socket", unix, with_fbgemm=optimizer == "ADAGRAD"),
        ]
    return play(lab, matches, lab.settings.rounds)


def _logged_push(lab: Lab, optimizer: str) -> list[Row]:
    with lab.own_embstore(1, logged=True) as server, lab.trainable(server, optimizer):
        job = replace(over_tcp(server, "push"), flags=("--optimizer", optimizer))
        job = replace(job, address=server.unix_address, sustained=True, lead_in=True)
        name = f"{optimizer.title()}, uniform, Unix socket, log on"
        return play(lab, [Match(name, job, [], {})], 1)


def push(lab: Lab) -> list[Row]:
    """`EMB.PUSH`, with no log unless said. PyTorch is its sparse optimizer's step in process. The
    Redis that merges fastest keeps each row with its state; its client sums duplicates, reads,
    takes the step and writes back. The log-on figure is one long turn after a lead-in."""
    peers = [job.server for job in fastest(lab, redis(lab, "merge")) if job.server]
    rows = []
    for optimizer in OPTIMIZERS:
        with ExitStack() as stack:
            for server in (lab.embstore, *peers):
                stack.enter_context(lab.trainable(server, optimizer))
            rows += _unlogged_pushes(lab, optimizer, peers)
        rows += _logged_push(lab, optimizer)
    return rows
