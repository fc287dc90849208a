"""Where, and on what, a run measures."""

import os
import platform
import re
from pathlib import Path

from .jobs import TORCH_DRIVER
from .lab import Settings
from .servers import Redis, output_of


def describe(settings: Settings) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = [output_of(settings.server, "--version")]
    versions += [Redis.version_of(program) for program in settings.peer_servers]
    if python := settings.programs.get("torch"):
        versions.append(output_of(python, TORCH_DRIVER, "--version"))
    versions.append(output_of(settings.driver, "--version"))
    return (
        f"- Machine: {models[0] if models else platform.machine()}, "
        f"{len(os.sched_getaffinity(0))} CPUs, {memory_gib:.0f} GiB, Linux {platform.release()}\n"
        f"- Versions: {', '.join(versions)}\n"
        f"- Load: {settings.rows:,} rows of f32, fresh ids, uniform unless said, "
        f"batches of {settings.batch:,}, one client, one batch in flight\n"
        f"- Medians of {settings.rounds} turns of {settings.seconds:g} s; with the disk, of "
        f"{settings.long_rounds} turns, {settings.long_seconds:g} s long for the log"
    )
