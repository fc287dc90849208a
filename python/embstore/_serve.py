"""A private server that lasts no longer than the process that started it."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ._errors import Error
from ._library import PROGRAMS
from ._store import Store, connect

_PASSWORDS = ("requirepass", "readonlypass")
_READY = re.compile(r"ready: tcp=(\S+)(?: tcp=\S+)* unix=(.*?)(?: metrics=\S+)*\n")


def _flags(settings: Mapping[str, object], folder: Path) -> Iterator[str]:
    for key, value in settings.items():
        name = key.replace("_", "-")
        if value is None:
            continue
        if name in _PASSWORDS:
            # Any user can read a command line.
            (folder / name).write_text(str(value), encoding="utf-8")
            yield from (f"--{name}-file", str(folder / name))
            continue
        for one in value if isinstance(value, list) else [value]:
            yield f"--{name}"
            for word in one if isinstance(one, tuple) else [one]:
                yield ("yes" if word else "no") if isinstance(word, bool) else str(word)


class _Server:
    def __init__(self, keeps_data: bool) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="embstore-"))
        self._keeps_data = keeps_data
        self._owner = os.getpid()
        self._process: subprocess.Popen[bytes] | None = None
        self._cleanup = contextlib.ExitStack()
        self._cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)
        self._log_file = self._cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115

    @property
    def _log(self) -> str:
        descriptor = self._log_file.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def _spawn(self, *command: str, stdin: Any, stdout: int) -> subprocess.Popen[bytes]:
        # In a session of its own, so that Ctrl-C stops the caller's work and not the server.
        process = subprocess.Popen(
            command, stdin=stdin, stdout=stdout, stderr=self._log_file, start_new_session=True
        )
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process

    def start(self, settings: Mapping[str, object]) -> str:
        """Waits until the server is ready, and gives its address."""
        command = str(PROGRAMS / "embstore-server"), *_flags(settings, self.folder)
        self._process = self._spawn(*command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        # If this process is killed, the folder still goes once the server has ended.
        sweep = "sh", "-c", 'while read -r _; do :; done; exec rm -rf -- "$0"', str(self.folder)
        self._spawn(*sweep, stdin=self._process.stdout, stdout=subprocess.DEVNULL)
        while not (ready := _READY.search(self._log)):
            if self._process.returncode is not None:
                raise Error(f"the server did not start:\n{self._log.strip()}")
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(0.01)
        return ready[1] if ready[2] == "off" else f"unix://{ready[2]}"

    def stop(self) -> None:
        if os.getpid() != self._owner:
            return
        if self._keeps_data and self._process:
            # Outside the clean-up, so that Ctrl-C during a long save does not kill the server.
            self._process.terminate()
            self._process.wait()
        with self._cleanup:
            if self._keeps_data and self._process and self._process.returncode:
                raise Error(f"the server did not stop cleanly:\n{self._log.strip()}")


def serve(
    dir: str | os.PathLike[str] | None = None, *, password: str | None = None, **settings: object
) -> Store:
    """Starts a server, and gives a store that stops it when it is closed, or when Python ends.

    Its tables are kept in `dir`, or nowhere. Only this user can reach it, at `store.address`.
    `settings` are the server's, such as maxmemory="4gb". A `port` needs a `password`.
    """
    password = settings.pop("requirepass", password)  # type: ignore[assignment]
    if str(settings.get("port") or 0) != "0" and not (password or os.getenv("EMBSTORE_PASSWORD")):
        raise ValueError("expected a password with a port, which every local user can reach")
    server = _Server(keeps_data=dir is not None)
    defaults = {"port": 0, "unixsocket": server.folder / "socket", "exit_with": os.getpid()}
    if dir is None:
        defaults |= {"dir": server.folder / "data", "appendonly": False, "save": 0}
    given = {"dir": dir, "requirepass": password, **settings}
    try:
        address = server.start(defaults | {k: v for k, v in given.items() if v is not None})
        store = connect(address, password=password)
    except BaseException:
        with contextlib.suppress(Error):
            server.stop()
        raise
    store._stop_server = weakref.finalize(store, server.stop)
    return store
