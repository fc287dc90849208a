"""Checkpoints, swaps and the change feed."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ._arrays import IDS, Array, pointer, values
from ._handle import Handle
from ._library import c_string, ffi, lib
from ._session import Session
from ._words import take_reply

T = TypeVar("T")

_PAGE_BYTES = 16 << 20


def _name(name: str) -> bytes:
    return c_string(name, "a checkpoint's name")


def _table_names(names: Iterable[str]) -> list[Any]:
    if isinstance(names, str):
        raise TypeError("expected a list of tables' names, got one str")
    return [ffi.new("char[]", c_string(name, "a table's name")) for name in names]


class Models(Session):
    def save_checkpoint(self, name: str, tables: Iterable[str] | None = None) -> None:
        """Saves all tables, or the named ones, as they are now. Refuses a name that is taken."""
        names = _table_names(() if tables is None else tables)
        if tables is not None and not names:
            raise ValueError("expected at least one table, or None for all")
        self._call(lib.emb_save_checkpoint, _name(name), names, len(names))

    def restore_checkpoint(self, name: str) -> None:
        """Replaces the checkpoint's tables by what it holds, all or none."""
        self._call(lib.emb_restore_checkpoint, _name(name))

    def list_checkpoints(self) -> list[str]:
        """The checkpoints' names, sorted."""
        names = ffi.new("emb_response **")
        self._call(lib.emb_list_checkpoints, names)
        return [name.decode() for name in take_reply(names[0])]

    def drop_checkpoint(self, name: str) -> bool:
        """Deletes a checkpoint, and says whether it existed."""
        existed = ffi.new("bool *")
        self._call(lib.emb_drop_checkpoint, _name(name), existed)
        return bool(existed[0])

    def swap_in(self, new_names: Mapping[str, str]) -> None:
        """Gives each table its new name, in place of any that has it: all at once, or none."""
        old, new = _table_names(new_names), _table_names(new_names.values())
        self._call(lib.emb_swap_in, old, new, len(old))

    def model_stamp(self, tables: Iterable[Handle]) -> int:
        """A number that changes when any of the tables is swapped, restored or renamed."""
        stamp = ffi.new("uint64_t *")
        with self._client() as client:
            handles = []
            for table in tables:
                if table.store.address != self.address:
                    raise ValueError(f"expected tables at {self.address}, got {table}")
                handles.append(table._handle_in(client))
            client.check(lib.emb_model_stamp(handles, len(handles), stamp))
        return int(stamp[0])

    def from_one_model(self, tables: Iterable[Handle], read: Callable[[], T]) -> T:
        """Calls `read`, and again if any of the tables was swapped meanwhile. Gives its result."""
        tables = list(tables)
        after = self.model_stamp(tables)
        while True:
            before = after
            try:
                result = read()
            except Exception:
                # One model's ids or widths need not fit the next.
                if (after := self.model_stamp(tables)) == before:
                    raise
                continue
            if (after := self.model_stamp(tables)) == before:
                return result


class Changes(NamedTuple):
    cursor: str
    ids: Array
    rows: Array
    deleted: Array
    is_copying: bool
    """Rows that were there at the start are still to come."""
    is_current: bool
    """No write that ended before the call is still to come."""


class Feed(Handle):
    def changes(
        self, cursor: str | int = 0, *, count: int | None = None, dtype: DTypeLike | None = None
    ) -> Changes:
        """The present rows of up to `count` ids written since `cursor`, and those deleted.

        From 0, every row counts as written. After a ResyncError, start there again.
        """
        if count is None:
            count = min(65536, _PAGE_BYTES // (self.dim * self.dtype.itemsize))
        place = ffi.new("emb_cursor *")
        text = c_string(str(cursor), "a cursor")
        if count < 1 or len(text) >= len(place.text):
            raise ValueError(f"expected a cursor and a count of 1 or more, got {cursor!r}, {count}")
        place.text = text
        ids, deleted = np.empty((2, count), np.int64)
        rows = self._output((count,), None, dtype)
        buffers = [count, pointer(IDS, ids), *values(rows), pointer(IDS, deleted)]
        page = ffi.new("emb_change_page *", buffers)
        self._call(lib.emb_changes, place, page)
        # Copies, so that a few changes do not keep a whole page alive.
        return Changes(
            ffi.string(place.text).decode(),
            ids[: page.count].copy(),
            rows[: page.count].copy(),
            deleted[: page.deleted_count].copy(),
            page.is_copying,
            page.is_current,
        )
