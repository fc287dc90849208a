"""embstore's PyTorch layers: their lookups, and a whole step with Adam beside two other kinds."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from in_process import BAG_IDS, Ids, Operation, ids_of, main
from python_driver import Tables
from redis_table import connect
from torch import Tensor

import embstore.torch


def stepping(
    options: Namespace,
    layer: Callable[[Tensor], Tensor],
    optimizer: "torch.optim.Optimizer | OnRedis",
    name: Callable[[Ids], Ids],
) -> Operation:
    weights = torch.ones(options.dim)

    def step(ids: Tensor) -> None:
        optimizer.zero_grad()
        (layer(ids) @ weights).sum().backward()
        optimizer.step()

    def verify(places: Ids) -> bool:
        ids = torch.from_numpy(name(places))
        before = layer(ids).detach().clone()
        step(ids)
        return bool((layer(ids) < before).float().mean() > 0.5)

    return Operation(lambda places: partial(step, torch.from_numpy(name(places))), verify)


def joined(layers: Sequence[Callable[[Tensor], Tensor]]) -> Callable[[Tensor], Tensor]:
    """Gives each layer an equal part of the ids."""
    if len(layers) == 1:
        return layers[0]
    return lambda ids: torch.cat(
        [layer(part) for layer, part in zip(layers, ids.chunk(len(layers)), strict=True)]
    )


def looking_up(
    tables: Tables,
    layers: Sequence[Callable[[Tensor], Tensor]],
    expected: Callable[[np.ndarray], np.ndarray],
) -> Operation:
    layer = joined(layers)

    def prepare(places: Ids) -> Callable[[], Tensor]:
        return partial(layer, torch.from_numpy(ids_of(tables.options, places)))

    def verify(places: Ids) -> bool:
        found = prepare(places)().detach().double().numpy()
        tables.delete_new(places)
        return np.allclose(found, expected(tables.peek(places)), 1e-2, 1e-2)

    return Operation(prepare, verify, tables.delete_new)


def get(options: Namespace, training: bool = True) -> Operation:
    tables = Tables(options)
    layers = [embstore.torch.Embedding(table).train(training) for table in tables.each]
    return looking_up(tables, layers, np.asarray)


def peek(options: Namespace) -> Operation:
    return get(options, training=False)


def pool(options: Namespace) -> Operation:
    tables = Tables(options)
    offsets = torch.arange(0, options.batch, BAG_IDS)
    bags = [embstore.torch.EmbeddingBag(table, mode="sum") for table in tables.each]
    return looking_up(tables, [partial(bag, offsets=offsets) for bag in bags], tables.sum_bags)


def push(options: Namespace) -> Operation:
    options.optimizer = "ADAM"
    layers = [embstore.torch.Embedding(table) for table in Tables(options).each]
    optimizer = embstore.torch.Optimizer(layers)
    return stepping(options, joined(layers), optimizer, partial(ids_of, options))


def in_process(options: Namespace) -> Operation:
    layer = torch.nn.Embedding.from_pretrained(
        torch.rand(options.rows, options.dim), freeze=False, sparse=True
    )
    return stepping(options, layer, torch.optim.SparseAdam(layer.parameters()), np.asarray)


class OnRedis:
    """A layer and its optimizer. A row and its state are one string: an MGET and an MSET a step."""

    def __init__(self, address: str, dim: int) -> None:
        self._client: Any = connect(address, "ADAM")
        self._dim = dim
        self._steps = 0

    def __call__(self, ids: Tensor) -> Tensor:
        distinct, places = ids.unique(return_inverse=True)
        self._keys = distinct.numpy().view("V8").tolist()
        stored = bytearray().join(self._client.mget(self._keys))
        self._stored = torch.frombuffer(stored, dtype=torch.float32).view(-1, 3, self._dim)
        self._rows = self._stored[:, 0].detach().requires_grad_()
        return self._rows.index_select(0, places)

    def zero_grad(self) -> None:
        """Each lookup makes a new leaf."""

    def step(self) -> None:
        self._steps += 1
        rate = 0.001 * (1 - 0.999**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        rows, mean, square = self._stored.unbind(1)
        assert self._rows.grad is not None
        mean.lerp_(self._rows.grad, 0.1)
        square.lerp_(self._rows.grad.square(), 0.001)
        rows.addcdiv_(mean, square.sqrt().add_(1e-8), value=-rate)
        strings = self._stored.numpy().ravel().view(f"V{12 * self._dim}").tolist()
        self._client.mset(dict(zip(self._keys, strings, strict=True)))


def on_redis(options: Namespace) -> Operation:
    layer = OnRedis(options.address, options.dim)
    return stepping(options, layer, layer, partial(ids_of, options))


if __name__ == "__main__":
    main(
        "embstore", {each.__name__: each for each in (get, peek, pool, push, in_process, on_redis)}
    )
