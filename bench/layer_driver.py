"""A whole training step with Adam, through three kinds of embedding layer."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import redis
import torch
from in_process import Ids, Operation, main, spread
from torch import Tensor

import embstore.torch

# Where bench-driver keeps rows with Adam's state.
REDIS_DATABASE = 2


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


def on_embstore(options: Namespace) -> Operation:
    layer = embstore.torch.Embedding(embstore.connect(options.address).table("ADAM"))
    return stepping(options, layer, embstore.torch.Optimizer(layer), spread)


def in_process(options: Namespace) -> Operation:
    layer = torch.nn.Embedding.from_pretrained(
        torch.rand(options.rows, options.dim), freeze=False, sparse=True
    )
    return stepping(options, layer, torch.optim.SparseAdam(layer.parameters()), np.asarray)


class OnRedis:
    """A layer and its optimizer. A row and its state are one string: an MGET and an MSET a step."""

    def __init__(self, address: str, dim: int) -> None:
        self._client: Any = redis.from_url(f"redis://{address}/{REDIS_DATABASE}")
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
    return stepping(options, layer, layer, spread)


if __name__ == "__main__":
    main("embstore", {each.__name__: each for each in (on_embstore, in_process, on_redis)})
