"""The jobs that more than one suite runs."""

import os
from dataclasses import replace
from pathlib import Path

from .jobs import Job, over_tcp
from .lab import Lab
from .servers import Server

PACKAGE = Path(__file__).parents[2] / "python"
DENSE_GATHER = Job("dense gather", "dense", "get")


def mapped(server: Server, batch: int | None = None) -> Job:
    return Job("shared memory", "shm", "get", server.unix_address, server, batch)


def in_python(lab: Lab, job: Job, driver: str, name: str) -> Job:
    path = [str(PACKAGE), str(lab.settings.programs.get("hiredis", PACKAGE))]
    found = ("PYTHONPATH", os.pathsep.join(path)), ("EMBSTORE_BUILD", str(lab.settings.build))
    flags = (*job.flags, "--address", job.address)
    return replace(job, name=name, store=driver, flags=flags, environment=job.environment + found)


def redis(lab: Lab, operation: str) -> list[Job]:
    return [over_tcp(peer, operation) for peer in lab.peers]


def redis_of_one(lab: Lab, operation: str, cores: int) -> list[Job]:
    """The layout makes no difference to a round trip, but I/O threads do, given a second core."""
    layout = lab.settings.layouts[0]
    plain = [over_tcp(peer, operation, 1) for peer in lab.peers if peer.store == layout]
    threaded = [over_tcp(peer, operation, 1) for peer in lab.threaded_peers if cores > 1]
    return [replace(job, cores=cores) for job in plain] + threaded


def bare_socket(like: Job) -> list[Job]:
    operation = "mset" if like.operation == "merge" else like.operation
    blocking = Job("bare socket", "socket", operation, batch=like.batch, cores=like.cores)
    return [blocking, replace(blocking, name="bare socket, spinning", store="busy-socket")]


def pytorch(lab: Lab, operation: str) -> list[Job]:
    plain = Job("PyTorch", "torch", operation)
    huge = replace(plain, name="PyTorch, huge pages", environment=(("THP_MEM_ALLOC_ENABLE", "1"),))
    return [plain, huge] if "torch" in lab.settings.programs else []


def synced_appends(lab: Lab) -> Job:
    """A merge has the same bytes as an mset, and the driver need make no rows for it."""
    return Job("synced appends", "disk", "merge", str(lab.folder), sustained=True)
