"""The base of Table: runs a call on the table's handle in whichever client is free.

To add calls on a table, subclass Handle in a module of their own and list it among Table's bases.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._arrays import Array, as_dtype, as_output, dtype_for
from ._client import Client
from ._library import lib
from ._session import Session


class Handle:
    """Follows its name: after a rename or a drop it means whichever table has that name now."""

    store: Session
    name: str
    dim: int
    dtype: np.dtype[Any]
    """The dtype in which rows arrive unless a call says otherwise."""
    state_dim: int
    """How many values of optimizer state a row has."""

    def __init__(self, store: Session, name: str) -> None:
        self.store = store
        self.name = name
        with store._client() as client:
            handle = client.open(name)
            self.dim = lib.emb_table_dim(handle)
            self.dtype = dtype_for(lib.emb_table_dtype(handle))
            self.state_dim = lib.emb_table_state_dim(handle)
            lib.emb_table_close(handle)
        self._key = f"{self.dim} {self.dtype} {self.state_dim} {name}"

    def __repr__(self) -> str:
        return f"<embstore.Table {self.name!r} dim={self.dim} at {self.store.address}>"

    def _handle_in(self, client: Client) -> Any:
        handle = client.handles.get(self._key)
        if handle is None:
            handle = client.handles[self._key] = client.open_again(self.name, self.dim)
        return handle

    def _call(
        self, function: Callable[..., int], *arguments: object, borrowed: object = None
    ) -> None:
        """Calls a function of libembstore whose first argument is the table's handle.

        `borrowed` owns whatever the arguments point to and do not own. A pipeline keeps it.
        """
        # Not through Session._client(): a context manager would double the cost of a small lookup.
        client = self.store._borrow()
        try:
            client.check(function(self._handle_in(client), *arguments))
        finally:
            self.store._give_back(client)

    @staticmethod
    def _number(cell: Any) -> int:
        """What the call stored in `cell`."""
        return int(cell[0])

    def _output(
        self, shape: tuple[int, ...], out: Array | None, dtype: DTypeLike | None = None
    ) -> Array:
        """Where a call puts a row for each element of `shape`."""
        if out is None:
            return np.empty((*shape, self.dim), self.dtype if dtype is None else as_dtype(dtype))
        return as_output(out, (*shape, self.dim), dtype)
