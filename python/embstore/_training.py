"""Pooled lookups and gradient pushes."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arrays import IDS, Array, as_ids, as_rows, pointer, values
from ._handle import Handle
from ._library import constant, ffi, lib

PoolMode: TypeAlias = Literal["sum", "mean", "sqrtn", "max"]

_FLOATS = ffi.typeof("float[]")


class _Bags:
    """An emb_pooling, valid as long as this object. `shape` has an element for each bag."""

    def __init__(
        self, ids: Array, mode: str, offsets: ArrayLike | None, weights: ArrayLike | None
    ) -> None:
        if offsets is None:
            if ids.ndim < 2:
                raise ValueError(f"expected offsets, or ids with a row a bag, got {ids.shape}")
            self.shape = ids.shape[:-1]
            starts = np.arange(np.prod(self.shape), dtype=np.int64) * ids.shape[-1]
        else:
            starts = as_ids(offsets, "offsets")
            if ids.ndim != 1 or starts.ndim != 1:
                raise ValueError(f"expected flat ids and offsets, got {ids.shape}, {starts.shape}")
            self.shape = starts.shape
        self.pooling: Any = ffi.new("emb_pooling *")
        self.pooling.mode = constant("EMB_POOL_", mode, "a way to pool")
        self.pooling.offsets = self._offsets = pointer(IDS, starts)
        self.pooling.bag_count = starts.size
        if weights is not None:
            weights = as_rows(weights, ids.shape, "weights").astype(np.float32, copy=False)
            self.pooling.weights = self._weights = pointer(_FLOATS, weights)


class Training(Handle):
    def pool(
        self,
        ids: ArrayLike,
        offsets: ArrayLike | None = None,
        *,
        mode: PoolMode = "sum",
        weights: ArrayLike | None = None,
        peek: bool = False,
        out: Array | None = None,
        dtype: DTypeLike | None = None,
    ) -> Array:
        """Reduces each bag of ids to one row, and creates the missing rows unless `peek`.

        `offsets` holds each bag's start. Without it, the last axis of `ids` runs along a bag.
        """
        ids = as_ids(ids)
        bags = _Bags(ids, mode, offsets, weights)
        bags.pooling.peek = peek
        out = self._output(bags.shape, out, np.float32 if out is None and dtype is None else dtype)
        arguments = pointer(IDS, ids), ids.size, bags.pooling, *values(out)
        self._call(lib.emb_pool, *arguments, borrowed=bags)
        return out

    def push(
        self,
        ids: ArrayLike,
        gradients: ArrayLike,
        *,
        pool: PoolMode | None = None,
        offsets: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        scale: float | None = None,
        lr: float | None = None,
        step: int | None = None,
    ) -> int:
        """Sums the gradients of duplicate ids, updates each row once, and gives the table's step.

        With `pool` there is a gradient for each bag, and the bags are as for pool().
        """
        ids = as_ids(ids)
        shape, bags = ids.shape, None
        options = ffi.new("emb_push_options *")
        if pool is not None:
            bags = _Bags(ids, pool, offsets, weights)
            shape, options.pooling = bags.shape, bags.pooling
        elif offsets is not None or weights is not None:
            raise ValueError("expected pool with offsets or weights")
        numbers = ffi.new("double[2]")
        if scale is not None:
            numbers[0], options.scale = scale, numbers
        if lr is not None:
            numbers[1], options.lr = lr, numbers + 1
        if step is not None:
            if step < 1:
                raise ValueError(f"expected a step of 1 or more, got {step}")
            options.step = step
        gradients = as_rows(gradients, (*shape, self.dim), "gradients")
        now = ffi.new("int64_t *")
        arguments = pointer(IDS, ids), ids.size, *values(gradients), options, now
        self._call(lib.emb_push, *arguments, borrowed=(bags, numbers))
        return self._number(now)
