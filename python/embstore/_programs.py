"""The commands that a wheel installs. Each becomes the program of its name."""

import os
import signal
import sys
from typing import NoReturn

from ._library import PROGRAMS


def _become(name: str) -> NoReturn:
    # Python ignores these two, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(PROGRAMS / name, [name, *sys.argv[1:]])


def server() -> NoReturn:
    _become("embstore-server")


def tool() -> NoReturn:
    _become("embstore")
