"""RESP over a bare socket, for tests about exact bytes and misbehaving clients."""

import socket
from dataclasses import dataclass

from support.build import TIMEOUT_S


@dataclass(frozen=True)
class Error:
    """An error reply, with its code."""

    message: str

    @property
    def code(self):
        return self.message.split()[0]


def encode(*args):
    """One command as a RESP array of bulk strings."""
    words = [arg if isinstance(arg, bytes) else str(arg).encode() for arg in args]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%b\r\n" % (len(w), w) for w in words)


class RawClient:
    """Simple strings come back as str, bulk strings as bytes and errors as Error."""

    def __init__(self, address):
        if isinstance(address, str):
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(address)
        else:
            self.socket = socket.create_connection(address)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.settimeout(TIMEOUT_S)
        self.stream = self.socket.makefile("rb")

    def close(self):
        self.stream.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)

    def call(self, *args):
        self.send(encode(*args))
        return self.read()

    def error(self, *args):
        """Sends a command that must fail, and returns the message with its code."""
        reply = self.call(*args)
        assert isinstance(reply, Error), f"expected an error, got {reply!r:.200}"
        return reply.message

    def read(self):
        line = self.stream.readline()
        if not line:
            raise ConnectionError("the server closed the connection")
        assert line.endswith(b"\r\n"), line
        kind, rest = line[:1], line[1:-2]
        match kind:
            case b"+":
                return rest.decode()
            case b"-":
                return Error(rest.decode())
            case b":":
                return int(rest)
            case b",":
                return float(rest)
            case b"_" | b"$" | b"*" if rest in (b"", b"-1"):
                return None
            case b"$" | b"=":
                data = self.stream.read(int(rest))
                assert self.stream.read(2) == b"\r\n"
                return data if kind == b"$" else data.removeprefix(b"txt:")
            case b"*" | b"~":
                return [self.read() for _ in range(int(rest))]
            case b"%":
                return {self.read(): self.read() for _ in range(int(rest))}
        raise AssertionError(f"not a RESP reply: {line!r}")

    def read_to_end(self):
        """Waits for the server to close the connection, and returns what it sent first."""
        received = b""
        try:
            while chunk := self.stream.read1():
                received += chunk
        except ConnectionResetError:
            pass
        return received
