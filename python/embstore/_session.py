"""The base of Store: lends a client to each call, so any thread may call at any time.

To add calls on a store, subclass Session in a module of their own and list it among Store's bases.
"""

import dataclasses
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ._client import Client, Endpoint
from ._errors import ConnectionFailedError
from ._library import ffi, lib
from ._words import Word, encode, take_reply


class Session:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        # pop() and append() are atomic, so there is no lock for fork() to leave held. A child
        # inherits only the clients that no call was using, which libembstore lets it go on with.
        self._idle: list[Client] = []
        self._closed = False

    @property
    def address(self) -> str:
        """Where the server is, without any password."""
        return re.sub(r"(?is)^(?!unix:)([\w+-]+://).*@", r"\1", self._endpoint.address)

    def command(self, *words: Word) -> Any:
        """Runs any command, and gives its reply as bytes, an int, None or a list of those."""
        encoded = [encode(word) for word in words]
        if encoded and encoded[0].upper() == b"MULTI":
            raise ValueError("expected a whole transaction: use store.transaction(commands)")
        with self._client() as client:
            return self._run(client, encoded)

    def transaction(self, commands: "list[list[Word]]") -> list[Any]:
        """Runs commands with no other write between them. One that failed gives its exception."""
        queue = [[encode(word) for word in words] for words in commands]
        with self._client() as client:
            try:
                for words in [[b"MULTI"], *queue]:
                    self._run(client, words)
                return list(self._run(client, [b"EXEC"]))
            except BaseException:
                client.close()
                raise

    @staticmethod
    def _run(client: Client, words: list[bytes]) -> Any:
        buffers = [ffi.from_buffer(word) for word in words]
        reply = ffi.new("emb_response **")
        sizes = [len(word) for word in words]
        client.check(lib.emb_command(client.pointer, len(words), buffers, sizes, reply))
        return take_reply(reply[0])

    def _call(self, function: Callable[..., int], *arguments: object) -> None:
        """Calls a function of libembstore whose first argument is the client."""
        with self._client() as client:
            client.check(function(client.pointer, *arguments))

    @contextmanager
    def _client(self) -> Iterator[Client]:
        client = self._borrow()
        try:
            yield client
        finally:
            if client.close.alive:
                self._give_back(client)

    def _borrow(self) -> Client:
        try:
            return self._idle.pop()
        except IndexError:
            pass
        if self._closed:
            raise ConnectionFailedError("the store is closed")
        return Client(self._endpoint)

    def _give_back(self, client: Client) -> None:
        self._idle.append(client)
        if self._closed:
            self._disconnect()

    def _disconnect(self) -> None:
        self._closed = True
        while True:
            try:
                self._idle.pop().close()
            except IndexError:
                return

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle may end up in a file, so it holds no password. It connects on first use."""
        public = dataclasses.replace(self._endpoint, address=self.address, password=None)
        return type(self), (public,)

    def __deepcopy__(self, memo: object) -> "Session":
        return self

    def __copy__(self) -> "Session":
        return self
