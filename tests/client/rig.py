"""Runs the cases of the C programs beside this file, and does what they ask for meanwhile."""

import re
import subprocess
import tempfile
import threading
from pathlib import Path

from support.build import BUILD, SANITIZER_REPORT, TIMEOUT_S, environment

PROGRAMS = BUILD / "tests/client"


def cases_of(program):
    source = Path(__file__).with_name(f"{program}.c").read_text()
    return re.findall(r"^CASE\((\w+)\)", source, re.MULTILINE)


def route(server, path):
    """The address and the mapping option that lead to the server by "tcp", "unix" or "shared"."""
    address = server.address if path == "tcp" else server.unix_address
    return address, "required" if path == "shared" else "off"


def run_case(program, case, address, mapping="off", **actions):
    """A line "please NAME" from the case calls `actions[NAME]`."""
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            [PROGRAMS / program, address, mapping, case],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment(),
            text=True,
        ) as process,
    ):
        watchdog = threading.Timer(TIMEOUT_S, process.kill)
        watchdog.start()
        try:
            for line in process.stdout:
                if line.startswith("please "):
                    actions[line.split()[1]]()
                    print(file=process.stdin, flush=True)
            process.wait()
        finally:
            watchdog.cancel()
            process.kill()
        errors.seek(0)
        report = errors.read()
    assert process.returncode == 0, report
    assert not SANITIZER_REPORT.search(report), report


def controls(server):
    """The actions that stop and start a server, which keeps its addresses."""
    return {
        "freeze": server.freeze,
        "thaw": server.thaw,
        "kill": server.kill,
        "start": lambda: server.start("--port", server.port),
        "start_meanwhile": lambda: server.spawn("--port", server.port),
        "restart": lambda: server.restart("--port", server.port),
    }
