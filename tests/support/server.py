"""A real embstore-server process in a folder of its own."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from support.build import SANITIZER_REPORT, SERVER, TIMEOUT_S, environment
from support.resp import RawClient
from support.wait import wait_until


class Server:
    """Runs in `root` with its data in `dir`, on a free port. Later flags override earlier ones.

    `conf` names a conf file, `wrapper` is a command to run the server under (it must exec it,
    as prlimit does), and `env` adds to the environment.
    """

    def __init__(self, root, *flags, conf=None, wrapper=(), env=None):
        self.root = Path(root)
        self.dir = self.root / "data"
        self.flags = flags
        self.conf = conf
        self.wrapper = wrapper
        self.env = env
        self.process = None
        self.host = self.port = self.unix_path = None
        self._log_path = self.root / "stderr.log"
        self._clients = []

    @property
    def pid(self):
        return self.process.pid

    @property
    def address(self):
        return f"{self.host}:{self.port}"

    @property
    def unix_address(self):
        return f"unix://{self.unix_path}"

    @property
    def log(self):
        """What the latest start has written to stderr."""
        return self._log_path.read_text(errors="replace")

    def spawn(self, *flags):
        """Starts the process without waiting for it. `flags` hold for this start alone."""
        assert self.process is None, "the server is already running"
        command = [*self.wrapper, SERVER, *([self.conf] if self.conf else [])]
        command += ["--port", "auto", "--dir", self.dir, *self.flags, *flags]
        with self._log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                cwd=self.root,
                env=environment(self.env),
                stdin=subprocess.DEVNULL,
                stderr=log,
            )
        return self

    def start(self, *flags, until="ready"):
        """Starts the server and waits until it is "ready", or only "listening"."""
        return self.spawn(*flags).await_start(until)

    def await_start(self, until="ready"):
        """The waiting half of `start`, which learns the addresses."""
        tcp, self.unix_path = self.wait_for_log(rf"{until}: tcp=(\S*) unix=(.*)\n").groups()
        host, _, port = tcp.rpartition(":")
        self.host, self.port = (host.strip("[]"), int(port)) if host else (None, None)
        return self

    def start_fails(self, *flags):
        """Expects the server to refuse to start, and returns its stderr."""
        self.spawn(*flags)
        wait_until(lambda: self.process.poll() is not None or "ready: tcp=" in self.log)
        assert "ready: tcp=" not in self.log, f"the server started\n{self.log}"
        assert self.wait() > 0, self.log
        return self.log

    def wait_for_log(self, pattern):
        """Returns the first match of a regular expression in the log, once there is one."""

        def search():
            exited = self.process.poll() is not None
            match = re.search(pattern, self.log)
            assert match or not exited, f"exited with {self.process.returncode}\n{self.log}"
            return match

        return wait_until(search, f"{pattern!r} in the log")

    def wait(self):
        """Waits for the process to end and returns its status. A sanitizer report fails."""
        process, self.process = self.process, None
        try:
            status = process.wait(TIMEOUT_S)
        finally:
            process.kill()
            process.wait()
            while self._clients:
                self._clients.pop().close()
        assert not SANITIZER_REPORT.search(self.log), self.log
        return status

    def stop(self, how=signal.SIGTERM):
        """Stops the server, which must exit cleanly."""
        self.process.send_signal(how)
        status = self.wait()
        assert status == 0, f"exited with {status}\n{self.log}"

    def kill(self):
        """Ends the server as a crash would. It must have been alive."""
        self.process.kill()
        status = self.wait()
        assert status == -signal.SIGKILL, f"had exited with {status}\n{self.log}"

    def freeze(self):
        """Returns once every thread has stopped."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    @contextmanager
    def frozen(self):
        self.freeze()
        try:
            yield
        finally:
            self.thaw()

    def restart(self, *flags):
        """Stops cleanly and starts on the same data. The port changes, so connect anew."""
        self.stop()
        return self.start(*flags)

    def client(self, unix=False, **options):
        """A redis-py client that never resends. It is closed when the server ends."""
        if unix or self.port is None:
            options["unix_socket_path"] = self.unix_path
        else:
            options |= {"host": self.host, "port": self.port}
        client = redis.Redis(socket_timeout=TIMEOUT_S, retry=Retry(NoBackoff(), 0), **options)
        self._clients.append(client)
        return client

    def raw(self, unix=False):
        """A bare socket that speaks RESP. It is closed when the server ends."""
        client = RawClient(self.unix_path if unix or self.port is None else (self.host, self.port))
        self._clients.append(client)
        return client
