"""Where the programs under test are, and how to run one."""

import os
import re
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("EMBSTORE_BUILD", SOURCE / "build/plain")).resolve()
PEERS = Path(os.environ.get("EMBSTORE_PEERS", SOURCE / "build/peers"))
SERVER = BUILD / "embstore-server"
TOOL = BUILD / "embstore"

# Only ever reached by a test that hangs.
TIMEOUT_S = 120

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|FATAL): \w+Sanitizer|: runtime error: ")


def environment(extra=None):
    """The environment for a program under test, without the developer's own password."""
    inherited = {k: v for k, v in os.environ.items() if k != "EMBSTORE_PASSWORD"}
    return inherited | (extra or {})


def run(*command, check=True, env=None, text=True, timeout=TIMEOUT_S, **options):
    """Runs a program to its end. A crash or sanitizer report fails the test, whatever `check`."""
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        check=False,
        env=environment(env),
        text=text,
        timeout=timeout,
        **options,
    )
    stderr = result.stderr if text else result.stderr.decode(errors="replace")
    assert not SANITIZER_REPORT.search(stderr), stderr
    assert result.returncode >= 0, f"died of signal {-result.returncode}\n{stderr}"
    assert not check or result.returncode == 0, f"{result.stdout}\n{stderr}"
    return result


def unloadable_tests(folder):
    """The files to leave out of a folder whose tests load our code into another's process.

    A sanitizer's runtime must come first in a process. So with ASan, test_sanitized.py alone is
    collected, and calls run_sanitized. With ThreadSanitizer, none is.
    """
    makefile = (BUILD / "Makefile").read_text()
    names = [path.name for path in folder.glob("test_*.py")]
    if "-fsanitize=thread" in makefile:
        return names
    preloaded = "libasan" in os.environ.get("LD_PRELOAD", "")
    can_load = preloaded or "SANITIZER_CFLAGS = -f" not in makefile
    return [name for name in names if (name == "test_sanitized.py") == can_load]


def run_sanitized(*arguments):
    """Runs pytest, and all that it starts, with ASan's runtime preloaded."""
    libraries = run("ldd", BUILD / ".libs/libembstore.so").stdout
    runtime = re.search(r"=> (\S*libasan\S*)", libraries)[1]
    # Python leaks by design, and its own allocator would hide small arrays from ASan.
    env = {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0", "PYTHONMALLOC": "malloc"}
    run(sys.executable, "-m", "pytest", "-qs", *arguments, env=env, cwd=SOURCE)
