"""The methods of an embstore table on redis-py, over the values that bench-driver keeps there."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import ml_dtypes
import numpy as np
import redis
from in_process import Ids

# An optimizer's place here is its database, and its number of vectors of state.
OPTIMIZERS = (None, "ADAGRAD", "ADAM")
KINDS = {"f": "float", "i": "int", "u": "uint"}
ON_A_HASH = {"MGET": "HMGET", "MSET": "HSET", "DEL": "HDEL"}


def connect(address: str, optimizer: str | None) -> redis.Redis:
    url = address if address.startswith("unix:") else f"redis://{address}"
    return redis.Redis.from_url(url, db=OPTIMIZERS.index(optimizer), single_connection_client=True)


def _numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bf16":
        name = ml_dtypes.bfloat16.__name__  # the import teaches it to NumPy
    return np.dtype(KINDS[name[0]] + name[1:] if name[0] in KINDS else name)


class RedisTable:
    def __init__(self, options: Namespace) -> None:
        self._client: Any = connect(options.address, options.optimizer)
        self._is_hash = options.redis == "hashes"
        self._mget, self._mset, self._del = map(self._command, ON_A_HASH)
        self._optimizer = options.optimizer
        self._steps = 0
        self._rng = np.random.default_rng()
        stored = _numpy_dtype(options.dtype)
        self.dtype = np.dtype(np.float32) if options.dtype == "bf16" else stored
        fields: list[Any] = [("row", stored, (options.dim,))]
        if vectors := OPTIMIZERS.index(options.optimizer):
            fields.append(("state", np.float32, (vectors, options.dim)))
        self._value = np.dtype(fields, align=stored.itemsize < 8)

    def _command(self, name: str) -> Callable[..., Any]:
        words = (ON_A_HASH[name], "rows") if self._is_hash else (name,)
        return partial(self._client.execute_command, *words)

    def _fetch(self, ids: Ids, creates: bool = False) -> np.ndarray:
        """A job's ids all have rows, or all have none."""
        found = self._mget(*ids.view("V8").tolist())
        if found[0] is not None:
            return np.frombuffer(bytearray().join(found), self._value)
        values = np.zeros(len(ids), self._value)
        if self.dtype.kind == "f":
            values["row"] = (self._rng.random(values["row"].shape, np.float32) - 0.5) / 10
        if creates:
            self._store(ids, values)
        return values

    def _store(self, ids: Ids, values: np.ndarray) -> None:
        strings = values.view(f"V{self._value.itemsize}").tolist()
        self._mset(*chain.from_iterable(zip(ids.view("V8").tolist(), strings, strict=True)))

    def get(self, ids: Ids) -> np.ndarray:
        return np.asarray(self._fetch(ids, creates=True)["row"], self.dtype)

    def peek(self, ids: Ids) -> np.ndarray:
        return np.asarray(self._fetch(ids)["row"], self.dtype)

    def exists(self, ids: Ids) -> np.ndarray:
        return np.array([each is not None for each in self._mget(*ids.view("V8").tolist())])

    def mset(self, ids: Ids, rows: np.ndarray) -> None:
        values = np.zeros(len(ids), self._value)
        values["row"] = rows
        self._store(ids, values)

    def merge(self, ids: Ids, rows: np.ndarray) -> None:
        values = self._fetch(ids)
        values["row"] += rows
        self._store(ids, values)

    def delete(self, ids: Ids) -> int:
        return int(self._del(*ids.view("V8").tolist()))

    def scan(self, count: int) -> Iterator[tuple[Ids, np.ndarray]]:
        cursor = None
        while cursor != 0:
            cursor, page = self._client.hscan("rows", cursor or 0, count=count)
            ids = np.frombuffer(b"".join(page), np.int64)
            rows = np.frombuffer(b"".join(page.values()), self._value)["row"]
            yield ids[:count], np.asarray(rows[:count], self.dtype)

    def pool(self, ids: Ids, offsets: Ids) -> np.ndarray:
        return np.add.reduceat(np.asarray(self.get(ids), np.float32), offsets)

    def push(self, ids: Ids, gradients: np.ndarray) -> None:
        """Of duplicate ids, the last one's step counts: NumPy is slow to add them up."""
        values = self._fetch(ids)
        state = values["state"]
        if self._optimizer == "ADAGRAD":
            state[:, 0] += gradients * gradients
            values["row"] -= 0.01 * gradients / (np.sqrt(state[:, 0]) + 1e-10)
        else:
            self._steps += 1
            rate = 0.001 * (1 - 0.999**self._steps) ** 0.5 / (1 - 0.9**self._steps)
            state[:, 0] += 0.1 * (gradients - state[:, 0])
            state[:, 1] += 0.001 * (gradients * gradients - state[:, 1])
            values["row"] -= rate * state[:, 0] / (np.sqrt(state[:, 1]) + 1e-8)
        self._store(ids, values)
