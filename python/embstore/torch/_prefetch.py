"""Lookups that run on a thread until a forward asks for the same batch."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from .._arrays import Array
from ._batch import Batch

# Past these, a batch is taken to be abandoned. Its forward would look it up afresh.
_MOST_BATCHES = 8
_MOST_PUSHES = 16


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(4, "embstore-prefetch")


os.register_at_fork(after_in_child=_threads.cache_clear)


@dataclass(eq=False)
class _Ahead:
    batch: Batch
    manner: object
    rows: Future[Array]
    pushed: list[Array] = field(default_factory=list)
    pid: int = field(default_factory=os.getpid)


class Prefetcher:
    """`manner` stands for whatever else a result depends on, and must match too."""

    def __init__(self) -> None:
        self._ahead: deque[_Ahead] = deque(maxlen=_MOST_BATCHES)

    def __reduce__(self) -> tuple[object, ...]:
        return Prefetcher, ()

    def start(self, batch: Batch, manner: object, read: Callable[[Batch], Array]) -> None:
        self._ahead.append(_Ahead(batch, manner, _threads().submit(read, batch)))

    def finish(self, batch: Batch, manner: object, read: Callable[[Batch], Array]) -> Array:
        """Gives the batch's results, with those that a push has changed since read again."""
        for ahead in self._ahead:
            if ahead.manner == manner and ahead.pid == os.getpid() and ahead.batch.same_as(batch):
                break
        else:
            return read(batch)
        self._ahead.remove(ahead)
        rows = ahead.rows.result()
        if ahead.pushed:
            stale, part = batch.touching(np.concatenate(ahead.pushed))
            if stale.any():
                rows[stale] = read(part)
        return rows

    def note_push(self, ids: Array) -> None:
        for ahead in list(self._ahead):
            ahead.pushed.append(ids)
            if len(ahead.pushed) > _MOST_PUSHES:
                self._ahead.remove(ahead)

    def forget(self) -> None:
        """For when rows have changed in some other way than by a push."""
        self._ahead.clear()
