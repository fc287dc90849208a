"""A store: the calls of its bases, and those that find, make and remove tables."""

import builtins
from collections.abc import Callable
from multiprocessing.reduction import ForkingPickler
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from ._client import Endpoint
from ._library import c_string, ffi, lib
from ._pipeline import Pipelines
from ._queries import Queries
from ._serving import Models
from ._table import Table
from ._words import option_words, take_reply


def _name(name: str) -> bytes:
    return c_string(name, "a table's name")


class Store(Queries, Models, Pipelines):
    """A server's tables. Get one from connect() or serve(), and use it from any thread."""

    _stop_server: Callable[[], object] | None = None

    def create(
        self, name: str, dim: int, *, dtype: DTypeLike | None = None, **options: object
    ) -> Table:
        """Creates a table, or checks that the existing one has these options.

        The options are EMB.CREATE's in lower case: init=("normal", 0, 0.01), optimizer="adam".
        """
        spelled = dtype if dtype is None or isinstance(dtype, str) else np.dtype(dtype).name
        # Not emb_create(), which always names a dtype, though an existing table may have any.
        words = option_words({"dim": dim, "dtype": spelled, **options})
        self.command("EMB.CREATE", _name(name), *words)
        return self.table(name)

    def table(self, name: str) -> Table:
        """Opens an existing table."""
        return Table(self, name)

    def list(self) -> builtins.list[str]:
        """The tables' names, sorted."""
        names = ffi.new("emb_response **")
        self._call(lib.emb_list, names)
        return [name.decode() for name in take_reply(names[0])]

    def drop(self, name: str) -> bool:
        """Deletes a table, and says whether it existed."""
        existed = ffi.new("bool *")
        self._call(lib.emb_drop, _name(name), existed)
        return bool(existed[0])

    def rename(self, name: str, new_name: str, *, replace: bool = False) -> None:
        """Renames a table atomically. With `replace`, this swaps it in under readers."""
        self._call(lib.emb_rename, _name(name), _name(new_name), replace)

    @property
    def is_mapped(self) -> bool:
        """Whether reads come from shared memory."""
        with self._client() as client:
            return bool(lib.emb_is_mapped(client.pointer, ffi.NULL))

    def close(self) -> None:
        """Disconnects, and stops the server if serve() started it in this process."""
        try:
            if self._stop_server:
                self._stop_server()
        finally:
            self._disconnect()

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<embstore.Store at {self.address}>"


# What multiprocessing pickles goes down a pipe to a worker, which needs the password.
ForkingPickler.register(Store, lambda store: (Store, (store._endpoint,)))


def connect(
    address: str = "127.0.0.1:7379",
    *,
    password: str | None = None,
    timeout: float | None = 30,
    connect_timeout: float | None = 5,
    shared_memory: Literal["auto", "off", "required"] = "auto",
) -> Store:
    """Connects to HOST:PORT, redis://[[USER]:PASSWORD@]HOST:PORT or unix:///PATH.

    The password defaults to the address's, and then to $EMBSTORE_PASSWORD. Timeouts are in
    seconds, or None for none. On a unix:// address, reads come from shared memory.
    """
    store = Store(Endpoint(address, password, timeout, connect_timeout, shared_memory))
    store._give_back(store._borrow())
    return store
