"""The stand-in for torch.nn.EmbeddingBag."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from .._arrays import Array
from .._table import Table
from ._batch import Batch
from ._layer import Layer, copy_ids, copy_values


def _rise_from_zero(starts: Array, most: int) -> bool:
    if len(starts) == 0:
        return most == 0
    if starts.item(0) != 0 or starts.item(-1) > most:
        return False
    return len(starts) == 1 or not (starts[1:] < starts[:-1]).any()


class EmbeddingBag(Layer):
    """Pools bags of any int64 ids in the store, so only a row for each bag travels either way.

    The id `padding_idx` counts for nothing, and has no row.
    """

    def __init__(
        self,
        table: Table,
        *,
        mode: Literal["sum", "mean", "max"] = "mean",
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(table, padding_idx, device, dtype)
        if mode not in ("sum", "mean", "max"):
            raise ValueError(f"expected mode to be sum, mean or max, got {mode!r}")
        self.mode = mode
        self.include_last_offset = include_last_offset

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, mode={self.mode!r}"

    def _starts(self, input: Tensor, offsets: Tensor | None) -> Array:
        if input.ndim == 2 and offsets is None:
            return np.arange(input.shape[0]) * input.shape[1]
        if input.ndim != 1 or offsets is None or offsets.ndim != 1:
            raise ValueError("expected a 2-D input without offsets, or a 1-D one with 1-D offsets")
        starts, count = copy_ids(offsets, "offsets"), input.numel()
        if self.include_last_offset:
            if len(starts) == 0 or starts[-1] != count:
                raise ValueError(f"expected a last offset of {count}, got {starts[-1:]}")
            starts = starts[:-1]
        if not _rise_from_zero(starts, count):
            raise ValueError(f"expected offsets that rise from 0 to {count} at most")
        return starts

    def _bags(
        self, input: Tensor, offsets: Tensor | None, weights: Tensor | None
    ) -> tuple[Batch, Tensor | None]:
        """The bags without their padding, and the weights that are left."""
        ids = copy_ids(input)
        if weights is not None:
            if self.mode != "sum":
                raise ValueError(f"expected mode 'sum' with per_sample_weights, got {self.mode!r}")
            if weights.shape != input.shape:
                raise ValueError(f"expected weights of {input.shape}, got {weights.shape}")
            weights = weights.flatten()
        values = None if weights is None else copy_values(weights)
        bags = Batch(ids, self.mode, self._starts(input, offsets), values)
        if self.padding_idx is None:
            return bags, weights
        kept = ids != self.padding_idx
        return bags.only(kept), None if weights is None else weights[torch.from_numpy(kept)]

    def _pools_here(self, weights: Tensor | None) -> bool:
        """A maximum's gradient needs the rows, as does a weight's. The store's weights are f32."""
        if weights is not None:
            return weights.requires_grad or weights.dtype == torch.float64
        return self.mode == "max" and torch.is_grad_enabled()

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        bags, weights = self._bags(input, offsets, per_sample_weights)
        device = input.device
        if not self._pools_here(weights):
            return self._look_up(bags, bags.starts.shape, device)
        return torch.nn.functional.embedding_bag(
            torch.arange(len(bags.ids), device=device),
            self._look_up(Batch(bags.ids), bags.ids.shape, device),
            torch.from_numpy(bags.starts).to(device),
            mode=self.mode,
            per_sample_weights=weights,
        )

    def prefetch(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> None:
        """Starts the lookup for a later forward with the same arguments, and returns at once."""
        bags, weights = self._bags(input, offsets, per_sample_weights)
        self._prefetch(Batch(bags.ids) if self._pools_here(weights) else bags)
