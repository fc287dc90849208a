"""What /proc says about a process."""

import os
from pathlib import Path


def status_bytes(pid, field):
    """A size from /proc/PID/status, such as VmRSS."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return 1024 * int(dict(line.split(":", 1) for line in lines)[field].split()[0])


def descriptor_count(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def is_asleep(pid):
    """Whether no thread is running or ready to. A process that spins is never asleep."""
    stats = [(task / "stat").read_text() for task in Path(f"/proc/{pid}/task").iterdir()]
    return all(stat.rpartition(")")[2].split()[0] == "S" for stat in stats)
