"""Ties a saved layer to a checkpoint of its table.

A checkpoint is named for the table's version. So layers that share a table, the ranks of a job, and
saves with no write between them all share one.
"""

import weakref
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

# A state_dict() refers to the dense weights, which go on changing until it is copied or written. So
# a note changes too: the space in it becomes this, at its table's next push.
_OVERTAKEN = "!"
_NAME_LENGTH = len("torch-") + 16 + len("-") + 16
_notes: weakref.WeakValueDictionary[tuple[str, str, int], Tensor] = weakref.WeakValueDictionary()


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
    try:
        ((instance, writes),) = table.store.command("EMB.VERSION", table.name)
    except RequestError as error:
        raise RequestError(
            f"{error}; where there are no checkpoints, save and load the rest of a model within "
            "embstore.torch.live()"
        ) from error
    return f"torch-{instance:016x}-{writes:016x}"


def _read(note: Tensor) -> tuple[str, str, str]:
    """The checkpoint's name, the sign after it, and the table's name."""
    text = bytes(note.to(torch.uint8).tolist()).decode()
    return text[:_NAME_LENGTH], text[_NAME_LENGTH : _NAME_LENGTH + 1], text[_NAME_LENGTH + 1 :]


def save(table: Table, beside: Tensor | None = None) -> Tensor:
    """Gives a note of the checkpoint, as a tensor, which any format for weights can hold.

    It is on the device of `beside`, so that whatever copies the weights copies it too.
    """
    store, name = cast("Store", table.store), _version(table)
    try:
        store.save_checkpoint(name, [table.name])
    except RequestError:
        if name not in store.list_checkpoints():
            raise
    device = "cpu" if beside is None or beside.is_meta else beside.device
    with torch.inference_mode(False):
        note = torch.tensor(list(f"{name} {table.name}".encode()), dtype=torch.uint8, device=device)
    _notes[store.address, table.name, id(note)] = note
    return note


def note_push(table: Table) -> None:
    """Marks the table's notes that are still in memory as overtaken."""
    for key in list(_notes):
        if key[:2] == (table.store.address, table.name):
            note = _notes.pop(key, None)
            if note is not None:
                note[_NAME_LENGTH : _NAME_LENGTH + 1] = ord(_OVERTAKEN)


def restore(table: Table, note: Tensor) -> None:
    name, sign, saved_table = _read(note)
    if saved_table != table.name:
        raise RequestError(f"expected the table {saved_table!r}, as when saved, got {table.name!r}")
    if sign == _OVERTAKEN:
        raise RequestError(
            "training went on before this state was copied or written, so any dense weights in it "
            f"are from a later step than the checkpoint {name}; "
            "keep copy.deepcopy(model.state_dict()) instead"
        )
    if _version(table) != name:
        table.store.command("EMB.CHECKPOINT", "RESTORE", name, "IFCHANGED")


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
