"""The stand-in for torch.nn.Embedding."""

import torch
from torch import Tensor

from .._arrays import Array
from .._table import Table
from ._batch import Batch
from ._layer import Layer, copy_ids


class Embedding(Layer):
    """Looks up any int64 ids in `table`. In training mode it creates their rows; in eval(), none.

    The id `padding_idx` gives zeros, and has no row.
    """

    def __init__(
        self,
        table: Table,
        *,
        padding_idx: int | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(table, padding_idx, device, dtype)

    def _batch(self, input: Tensor) -> tuple[Batch, Array | None]:
        """The ids to look up, and which of the input's they are if not all."""
        batch = Batch(copy_ids(input))
        if self.padding_idx is None or (kept := batch.ids != self.padding_idx).all():
            return batch, None
        return batch.only(kept), kept

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def forward(self, input: Tensor) -> Tensor:
        batch, kept = self._batch(input)
        if kept is None:
            return self._look_up(batch, input.shape, input.device)
        rows = self._look_up(batch, batch.ids.shape, input.device)
        padded = rows.new_zeros(len(kept), self.embedding_dim)
        padded[torch.from_numpy(kept)] = rows
        return padded.view(*input.shape, self.embedding_dim)

    def prefetch(self, input: Tensor) -> None:
        """Starts the lookup for a later forward with the same input, and returns at once."""
        self._prefetch(self._batch(input)[0])
