"""What the layers share: a lookup that autograd can pass through, and the gradients it gathers.

The rows are no parameter, so a layer has a one-value parameter, `anchor`, in their place. It gives
the results their dtype, and takes requires_grad_(). Its gradient is a negligible mark that
gradients are gathered: whichever zero_grad() clears the mark discards them.
"""

import warnings
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._arrays import Array, as_ids
from .._errors import Error
from .._table import Table
from . import _checkpoint
from ._batch import Batch, Gradient
from ._prefetch import Prefetcher


def _work_dtype(dtype: torch.dtype) -> torch.dtype:
    return torch.float64 if dtype == torch.float64 else torch.float32


def copy_values(tensor: Tensor) -> Array:
    """A copy, since its owner may reuse a tensor before step()."""
    return np.array(tensor.detach().to(_work_dtype(tensor.dtype)).numpy(force=True), order="C")


def copy_ids(tensor: Tensor, what: str = "ids") -> Array:
    if not isinstance(tensor, Tensor) or tensor.is_floating_point():
        kind = getattr(tensor, "dtype", type(tensor).__name__)
        raise TypeError(f"expected {what} as a tensor of integers, got {kind}")
    return as_ids(tensor.numpy(force=True), what).flatten()


def _weak_hook(method: Callable[[], None]) -> Callable[[Tensor], None]:
    """The collector cannot free a cycle that runs through a tensor's hooks."""
    weak = weakref.WeakMethod(method)

    def hook(_: Tensor) -> None:
        if alive := weak():
            alive()

    return hook


def _after_backward(callback: Callable[[], None]) -> None:
    torch.autograd.Variable._execution_engine.queue_callback(callback)


class _Lookup(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, anchor: Tensor, layer: "Layer", batch: Batch, shape: tuple[int, ...]
    ) -> Tensor:
        ctx.layer, ctx.batch = layer, batch
        # Shaped by NumPy: PyTorch forbids changing in place a view that was made in here.
        return torch.from_numpy(layer._read(batch).reshape(*shape, layer.embedding_dim))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        layer = ctx.layer
        values = copy_values(gradient).reshape(-1, layer.embedding_dim)
        layer._staged.setdefault(torch._C._current_graph_task_id(), []).append((ctx.batch, values))
        return torch.full_like(layer.anchor, layer._mark), None, None, None


class Layer(torch.nn.Module):
    def __init__(
        self,
        table: Table,
        padding_idx: int | None,
        device: torch.device | str | None,
        dtype: torch.dtype | None,
    ) -> None:
        super().__init__()
        if not isinstance(table, Table):
            raise TypeError(f"expected a table, as from store.create(), got {type(table).__name__}")
        self.table = table
        self.embedding_dim = table.dim
        self.padding_idx = None if padding_idx is None else int(as_ids(padding_idx, "padding_idx"))
        self.anchor = torch.nn.Parameter(torch.zeros(1, device=device, dtype=dtype))
        # The optimizer's parameter. Its gradient is 1, or NaN if any that is gathered is not
        # finite, so what a GradScaler does to it tells what it would have done to the rows'.
        self._gauge = torch.zeros(())
        self._prefetcher = Prefetcher()
        self._watched: list[Tensor] = []  # the anchor that has our hooks; a list hides it
        self._staged: dict[int, list[Gradient]] = {}  # by the backward that is under way
        self._gathered: list[Gradient] = []
        self._has_optimizer = False

    def __getstate__(self) -> dict[str, Any]:
        """As with any parameter, a copy has neither hooks nor gradients."""
        return vars(self) | {
            "_watched": [],
            "_staged": {},
            "_gathered": [],
            "_pickled": _checkpoint.Pickled(self.table),
        }

    def extra_repr(self) -> str:
        padding = "" if self.padding_idx is None else f", padding_idx={self.padding_idx}"
        return f"{self.table.name!r}, {self.embedding_dim}{padding}"

    # Saving and loading

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if not _checkpoint.is_live.get():
            destination[prefix + _checkpoint.KEY] = _checkpoint.save(self.table, self.anchor)

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *rest: Any) -> None:
        """What goes in `errors` fails even a load that is not strict."""
        errors = rest[-1]
        note = state_dict.get(prefix + _checkpoint.KEY)
        others = {key: value for key, value in state_dict.items() if value is not note}
        super()._load_from_state_dict(others, prefix, *rest)
        if _checkpoint.is_live.get():
            return
        if note is not None:
            self._prefetcher.forget()
            try:
                _checkpoint.restore(self.table, note)
            except Error as error:
                errors.append(f"cannot restore the table {self.table.name!r}: {error}")
        elif prefix + "anchor" in state_dict:
            errors.append(
                f"no checkpoint of the table {self.table.name!r} was saved with these weights; "
                "to use its present rows, load them within embstore.torch.live()"
            )

    # Forward

    def _reader(self) -> tuple[object, Any]:
        """What a result depends on besides its batch, and the function that reads it."""
        dtype = np.float64 if self.anchor.dtype == torch.float64 else np.float32
        read = partial(Batch.read, table=self.table, creates=self.training, dtype=dtype)
        return (self.table, self.training, dtype), read

    def _read(self, batch: Batch) -> Array:
        return self._prefetcher.finish(batch, *self._reader())

    def _prefetch(self, batch: Batch) -> None:
        self._prefetcher.start(batch, *self._reader())

    def _look_up(self, batch: Batch, shape: tuple[int, ...], device: torch.device) -> Tensor:
        anchor = self.anchor
        if anchor.requires_grad and not (self._watched and self._watched[0] is anchor):
            anchor.register_hook(_weak_hook(self._drop_if_zeroed))
            anchor.register_post_accumulate_grad_hook(_weak_hook(self._gather))
            self._watched = [anchor]
        apply: Callable[..., Tensor] = _Lookup.apply
        rows = apply(anchor, self, batch, shape)
        return rows.to(device, anchor.dtype)

    # Backward

    @property
    def _mark(self) -> float:
        """Too small to count in a norm, and large enough to outlast clipping."""
        return float(torch.finfo(self.anchor.dtype).tiny ** 0.5)

    def _drop_if_zeroed(self) -> None:
        if self.anchor.grad is None or self.anchor.grad.item() == 0:
            if self._gathered and not self._has_optimizer:
                warnings.warn(
                    f"the rows of the table {self.table.name!r} are not being trained: step an "
                    "embstore.torch.Optimizer(model), or call requires_grad_(False) on the layer",
                    stacklevel=1,
                )
            self._gathered.clear()
            self._gauge.grad = None

    def _gather(self) -> None:
        """Runs for backward(), and not for torch.autograd.grad()."""
        staged = self._staged.pop(torch._C._current_graph_task_id(), [])
        self._gathered += staged
        if self._gauge.grad is None:
            self._gauge.grad = torch.ones(())
        if not all(np.isfinite(values).all() for _, values in staged):
            self._gauge.grad.fill_(torch.nan)
        # DDP may round the mark to zero as it ends the backward, so it is set again after that.
        _after_backward(lambda: _after_backward(self._set_mark))

    def _set_mark(self) -> None:
        if self.anchor.grad is not None:
            self.anchor.grad.fill_(self._mark)

    def _gradients(self) -> list[Gradient]:
        """All that was gathered since the last zero_grad(), unscaled if a GradScaler did so."""
        self._drop_if_zeroed()
        self._staged.clear()
        factor = 1.0 if self._gauge.grad is None else self._gauge.grad.item()
        if factor == 1:
            return self._gathered
        return [(batch, values * factor) for batch, values in self._gathered]

    def _discard_gradients(self) -> None:
        self.anchor.grad = None
        self._drop_if_zeroed()
