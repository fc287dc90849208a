"""Pushes the gradients that the layers have gathered. The rule and its state are the table's."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from .._arrays import Array
from . import _checkpoint
from ._batch import Gradient, joined
from ._layer import Layer


def _layers_by_table(modules: Iterable[torch.nn.Module]) -> list[list[Layer]]:
    tables: dict[tuple[str, str], list[Layer]] = {}
    for module in modules:
        if not isinstance(module, torch.nn.Module):
            raise TypeError(f"expected a model or its layers, got {type(module).__name__}")
        for layer in module.modules():
            if isinstance(layer, Layer):
                sharers = tables.setdefault((layer.table.store.address, layer.table.name), [])
                if layer not in sharers:
                    sharers.append(layer)
    if not tables:
        raise ValueError("expected a model with a layer of embstore.torch, got none")
    return list(tables.values())


class Optimizer(torch.optim.Optimizer):
    """Trains every embstore layer in `model`, which is a module or several.

    There is a parameter group for each table. Its "lr" starts as `lr`, or else as the table's.

    Under torch.distributed, step() is a collective of `process_group`: its first rank pushes the
    mean of all ranks' gradients. If `asynchronous`, each pushes its own and waits for no other.
    """

    def __init__(
        self,
        model: torch.nn.Module | Iterable[torch.nn.Module],
        lr: float | None = None,
        *,
        asynchronous: bool = False,
        process_group: "dist.ProcessGroup | None" = None,
    ) -> None:
        self._layers = _layers_by_table([model] if isinstance(model, torch.nn.Module) else model)
        self._asynchronous = asynchronous
        self._ranks = process_group
        groups = [
            {
                "params": [layer._gauge for layer in layers],
                "table": layers[0].table.name,
                "lr": layers[0].table.info()["lr"] if lr is None else lr,
            }
            for layers in self._layers
        ]
        super().__init__(groups, {"lr": groups[0]["lr"]})
        for layers in self._layers:
            for layer in layers:
                layer._has_optimizer = True

    def __getstate__(self) -> dict[str, Any]:
        ours = {name: vars(self)[name] for name in ("_layers", "_asynchronous", "_ranks")}
        return super().__getstate__() | ours

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if len(self.param_groups) >= len(self._layers):
            raise ValueError("expected only embstore layers: give parameters their own optimizer")
        super().add_param_group(param_group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        for layers in self._layers:
            for layer in layers:
                layer._discard_gradients()

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Pushes once to each table that has gradients. They stay until zero_grad()."""
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        gradients = [
            [gradient for layer in layers for gradient in layer._gradients()]
            for layers in self._layers
        ]
        together = dist.is_available() and dist.is_initialized() and not self._asynchronous
        pushed = None
        try:
            pushed = self._push_together(gradients) if together else self._push(gradients, 1)
        finally:
            self._tell_prefetchers(pushed)
            for layers in self._layers:
                _checkpoint.note_push(layers[0].table)
        return loss

    def _tell_prefetchers(self, pushed: list[Array] | None) -> None:
        for index, layers in enumerate(self._layers):
            for layer in layers:
                if pushed is None:
                    layer._prefetcher.forget()
                else:
                    layer._prefetcher.note_push(pushed[index])

    def _push(self, gradients: list[list[Gradient]], scale: float) -> list[Array]:
        """Gives the ids pushed to each table."""
        pushed = []
        for layers, group, parts in zip(self._layers, self.param_groups, gradients, strict=True):
            if not parts:
                pushed.append(np.empty(0, np.int64))
                continue
            batch, values = joined(parts)
            layers[0].table.push(
                batch.ids,
                values,
                pool=batch.mode,
                offsets=batch.offsets,
                weights=batch.weights,
                scale=scale,
                lr=float(group["lr"]),
            )
            pushed.append(batch.ids)
        return pushed

    def _push_together(self, gradients: list[list[Gradient]]) -> list[Array]:
        """No rank goes on before the push has ended, and all of them raise its error."""
        first = 0 if self._ranks is None else dist.get_global_rank(self._ranks, 0)
        size = dist.get_world_size(self._ranks)
        by_rank: Any = [None] * size if dist.get_rank() == first else None
        dist.gather_object(gradients, by_rank, first, self._ranks)
        outcome: list[Any] = [None]
        if by_rank:
            try:
                tables = zip(*by_rank, strict=True)
                outcome[0] = self._push([[g for rank in t for g in rank] for t in tables], 1 / size)
            except Exception as error:
                outcome[0] = error
        dist.broadcast_object_list(outcome, first, self._ranks)
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return list(outcome[0])
