"""A table's reads and writes. Ids have any shape, and rows have that shape plus the table's dim."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arrays import BYTES, IDS, Array, as_ids, as_rows, pointer, values
from ._errors import RequestError
from ._handle import Handle
from ._library import constant, ffi, lib

_PAGE_VALUES = 1 << 20


class Rows(Handle):
    def get(
        self, ids: ArrayLike, *, out: Array | None = None, dtype: DTypeLike | None = None
    ) -> Array:
        """Reads rows, and creates the missing ones."""
        ids = as_ids(ids)
        out = self._output(ids.shape, out, dtype)
        self._call(lib.emb_get, pointer(IDS, ids), ids.size, *values(out))
        return out

    def peek(
        self,
        ids: ArrayLike,
        *,
        missing: Literal["init", "zeros"] = "init",
        out: Array | None = None,
        dtype: DTypeLike | None = None,
    ) -> Array:
        """Reads rows, and creates none."""
        ids = as_ids(ids)
        out = self._output(ids.shape, out, dtype)
        fill = constant("EMB_MISSING_", missing, "missing")
        self._call(lib.emb_peek, pointer(IDS, ids), ids.size, *values(out), fill)
        return out

    def exists(self, ids: ArrayLike) -> Array:
        """Whether each id has a row."""
        ids = as_ids(ids)
        found = np.empty(ids.shape, np.bool_)
        self._call(lib.emb_exists, pointer(IDS, ids), ids.size, pointer(BYTES, found))
        return found

    def mset(self, ids: ArrayLike, rows: ArrayLike, *, state: ArrayLike | None = None) -> None:
        """Overwrites rows, and their optimizer state if given. The last of duplicate ids wins."""
        ids = as_ids(ids)
        arguments = pointer(IDS, ids), ids.size, *values(as_rows(rows, (*ids.shape, self.dim)))
        if state is None:
            self._call(lib.emb_mset, *arguments)
        else:
            state = as_rows(state, (*ids.shape, self.state_dim), "state")
            state = state.astype(self._state_dtype, copy=False)
            self._call(self._with_state(lib.emb_mset_state), *arguments, pointer(BYTES, state))

    def merge(self, ids: ArrayLike, rows: ArrayLike, *, scale: float = 1.0) -> None:
        """Adds `scale` times each of `rows` to its id's row. Duplicate ids add up."""
        ids = as_ids(ids)
        rows = as_rows(rows, (*ids.shape, self.dim))
        self._call(lib.emb_merge, pointer(IDS, ids), ids.size, *values(rows), float(scale))

    def delete(self, ids: ArrayLike) -> int:
        """Deletes rows, and says how many existed. This is EMB.DEL."""
        ids = as_ids(ids)
        deleted = ffi.new("size_t *")
        self._call(lib.emb_del, pointer(IDS, ids), ids.size, deleted)
        return self._number(deleted)

    def scan(
        self, *, count: int | None = None, dtype: DTypeLike | None = None, with_state: bool = False
    ) -> Iterator[tuple[Array, ...]]:
        """Yields all rows as (ids, rows), or (ids, rows, state), at most `count` at a time."""
        capacity = max(1, _PAGE_VALUES // self.dim) if count is None else count
        if capacity < 1:
            raise ValueError(f"expected a count of 1 or more, got {count}")
        cursor, got = ffi.new("uint64_t *"), ffi.new("size_t *")
        while True:
            page = [np.empty(capacity, np.int64), self._output((capacity,), None, dtype)]
            arguments = cursor, capacity, pointer(IDS, page[0]), *values(page[1])
            if with_state:
                page.append(np.empty((capacity, self.state_dim), self._state_dtype))
                state = pointer(BYTES, page[2]) if self.state_dim else ffi.NULL
                self._call(self._with_state(lib.emb_scan_state), *arguments, state, got)
            else:
                self._call(lib.emb_scan, *arguments, got)
            if got[0]:
                yield tuple(array[: got[0]] for array in page)
            if cursor[0] == 0:
                return

    @property
    def _state_dtype(self) -> type[np.floating[Any]]:
        return np.float64 if self.dtype == np.float64 else np.float32

    def _with_state(self, function: Callable[..., int]) -> Callable[..., int]:
        """A handle may have been opened on a later table of this name, whose state is wider."""
        name, expected = self.name, (self.state_dim, self.dtype == np.float64)

        def guarded(handle: object, *arguments: object) -> int:
            is_f64 = lib.emb_table_dtype(handle) == lib.EMB_F64
            if (lib.emb_table_state_dim(handle), is_f64) != expected:
                raise RequestError(
                    f"expected table {name!r} to have the optimizer state that it had "
                    "when it was opened: open it again"
                )
            return function(handle, *arguments)

        return guarded
