"""What one forward asks of a table, and how several such batches become one push."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._arrays import Array
from .._table import Table
from .._training import PoolMode


@dataclass(frozen=True, eq=False)
class Batch:
    """Flat ids. With a `mode`, they fall into bags and each bag has one result."""

    ids: Array
    mode: PoolMode | None = None
    offsets: Array | None = None
    weights: Array | None = None

    def same_as(self, other: "Batch") -> bool:
        pairs: Any = zip(vars(self).values(), vars(other).values(), strict=True)
        return all(np.array_equal(ours, theirs) for ours, theirs in pairs)

    @property
    def starts(self) -> Array:
        """An id outside any bag counts as a bag of one."""
        return np.arange(len(self.ids)) if self.offsets is None else self.offsets

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts, append=len(self.ids))

    def only(self, kept: Array) -> "Batch":
        """The ids where `kept` is true. Every bag stays, though it may be left empty."""
        weights = None if self.weights is None else self.weights[kept]
        return Batch(self.ids[kept], self.mode, self._offsets_among(kept), weights)

    def _offsets_among(self, kept: Array) -> Array | None:
        return None if self.offsets is None else np.append(0, kept.cumsum())[self.offsets]

    def touching(self, ids: Array) -> tuple[Array, "Batch"]:
        """Which results depend on any of `ids`, and the batch of just those."""
        touched = np.isin(self.ids, ids)
        if self.offsets is None:
            return touched, self.only(touched)
        bags = self.only(touched).lengths > 0
        part = self.only(bags.repeat(self.lengths))
        return bags, replace(part, offsets=part.starts[bags])

    def read(self, table: Table, creates: bool, dtype: type[np.floating[Any]]) -> Array:
        if self.mode is None:
            return (table.get if creates else table.peek)(self.ids, dtype=dtype)
        return table.pool(
            self.ids, self.offsets, mode=self.mode, weights=self.weights, peek=not creates,
            dtype=dtype,
        )  # fmt: skip

    def as_sum(self) -> "Batch":
        """Bags with the same results, in the form that any others can take too."""
        weights = np.ones(len(self.ids), np.float32) if self.weights is None else self.weights
        if self.mode == "mean":
            weights = weights / self.lengths.repeat(self.lengths)
        return Batch(self.ids, "sum", self.starts, weights)


Gradient = tuple[Batch, Array]


def joined(gradients: Sequence[Gradient]) -> Gradient:
    """One batch with the effect of them all. The server sums the gradients of duplicate ids."""
    if len(gradients) == 1:
        return gradients[0]
    batches = [batch for batch, _ in gradients]
    if len({(batch.mode, batch.weights is None) for batch in batches}) > 1:
        batches = [batch.as_sum() for batch in batches]
    mode, offsets, weights = batches[0].mode, None, None
    if mode is not None:
        firsts = np.cumsum([0] + [len(batch.ids) for batch in batches])
        offsets = np.concatenate([batch.starts + firsts[i] for i, batch in enumerate(batches)])
    if weighted := [batch.weights for batch in batches if batch.weights is not None]:
        weights = np.concatenate(weighted)
    ids = np.concatenate([batch.ids for batch in batches])
    return Batch(ids, mode, offsets, weights), np.concatenate([values for _, values in gradients])
