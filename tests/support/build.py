"""Where the programs under test are, and how to run one."""

import os
import re
import subprocess
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("EMBSTORE_BUILD", SOURCE / "build/plain")).resolve()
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
