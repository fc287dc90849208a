"""Ties a saved layer to a checkpoint of its table.

A checkpoint is named for the table's version. So layers that share a table, the ranks of a job, and
saves with no write between them all share one.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from multiprocessing.reduction import ForkingPickler
from typing import Any, cast

import torch
from torch import Tensor

from .._errors import RequestError
from .._store import Store
from .._table import Table

KEY = "embstore_checkpoint"

is_live = ContextVar("is_live", default=False)

# By a table's address and name: the checkpoint that it last had restored, and its version then.
_restored: dict[tuple[str, str], tuple[str, str]] = {}


@contextmanager
def live() -> Iterator[None]:
    """Within this, saving a model takes no checkpoint, and loading one leaves its tables alone."""
    token = is_live.set(True)
    try:
        yield
    finally:
        is_live.reset(token)


def checkpoints(state_dict: Mapping[str, Any]) -> set[str]:
    """The checkpoints that a model's state needs, for store.drop_checkpoint() once it is gone."""
    notes = (value for key, value in state_dict.items() if key.rpartition(".")[2] == KEY)
    return {_read(note)[0] for note in notes}


def _version(table: Table) -> str:
    ((instance, writes),) = table.store.command("EMB.VERSION", table.name)
    return f"torch-{instance:016x}-{writes:016x}"


def _read(note: Tensor) -> tuple[str, str]:
    name, _, table = bytes(note.to(torch.uint8).tolist()).decode().partition(" ")
    return name, table


def save(table: Table) -> Tensor:
    """Gives a note of the checkpoint, as a tensor, which any format for weights can hold."""
    store, name = cast("Store", table.store), _version(table)
    try:
        store.save_checkpoint(name, [table.name])
    except RequestError:
        if name not in store.list_checkpoints():
            raise
    return torch.tensor(list(f"{name} {table.name}".encode()), dtype=torch.uint8, device="cpu")


def restore(table: Table, note: Tensor) -> None:
    name, saved_table = _read(note)
    if saved_table != table.name:
        raise RequestError(f"expected the table {saved_table!r}, as when saved, got {table.name!r}")
    place, version = (table.store.address, table.name), _version(table)
    if version != name and _restored.get(place) != (name, version):
        cast("Store", table.store).restore_checkpoint(name)
        _restored[place] = name, _version(table)


class Pickled:
    """Part of a layer's state, which does the same for torch.save(model).

    A deep copy, and a layer sent to another process, share the table as it is.
    """

    def __init__(self, table: Table) -> None:
        self._table = table

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickle, (self._table, None if is_live.get() else save(self._table).tolist())

    def __deepcopy__(self, memo: object) -> None:
        return None


def _unpickle(table: Table | None, note: list[int] | None) -> None:
    if table and note and not is_live.get():
        restore(table, torch.tensor(note, device="cpu"))


ForkingPickler.register(Pickled, lambda _: (_unpickle, (None, None)))
