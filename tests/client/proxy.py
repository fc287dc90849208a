"""A Unix socket in front of a server, which tampers with the traffic."""

import select
import socket
import threading
from contextlib import suppress


class Cut(Exception):
    """Raised by a filter to end the connection."""


def unchanged(data):
    yield data


class Proxy:
    """Serves one connection at a time. `requests` and `replies` are filters, which can be changed
    at any time: each turns what was received into the pieces to send on."""

    def __init__(self, server):
        self.requests = self.replies = unchanged
        self.connections = 0
        self._target = server.unix_path
        path = server.root / "proxy.sock"
        self.address = f"unix://{path}"
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(path))
        self._listener.listen()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()

    def spoil_next_reply(self, replacement):
        """Sends `replacement` in its place, and hangs up."""

        def spoil(_):
            self.replies = unchanged
            yield replacement
            raise Cut

        self.replies = spoil

    def _serve(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                self.connections += 1
                with near, socket.socket(socket.AF_UNIX) as far, suppress(Cut, ConnectionError):
                    far.connect(self._target)
                    self._relay(near, far)

    def _relay(self, near, far):
        while True:
            for source in select.select([near, far], [], [])[0]:
                if not (data := source.recv(65536)):
                    return
                target, pieces = (far, self.requests) if source is near else (near, self.replies)
                for piece in pieces(data):
                    target.sendall(piece)
