"""A table's BLOB commands on NumPy arrays, through a redis-py client."""

import ml_dtypes
import numpy as np

DTYPES = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f64": np.float64,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "u8": np.uint8,
    "bool": np.bool_,
}
FLOATS = ["f32", "f16", "bf16", "f64"]
INTEGERS = ["i8", "i16", "i32", "i64", "u8"]

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1
EDGE_IDS = [0, -1, -2, INT64_MIN, INT64_MAX, 12345, 12345 + 2**32]


def pack(values, dtype="i64"):
    return np.asarray(values, DTYPES[dtype]).tobytes()


def as_dict(reply):
    """A map reply of either protocol version, with its keys as str."""
    pairs = reply.items() if isinstance(reply, dict) else zip(reply[::2], reply[1::2], strict=True)
    return {key.decode() if isinstance(key, bytes) else key: value for key, value in pairs}


class Table:
    """Names a table that exists. `options` go to the server as given, after the blobs."""

    def __init__(self, client, name, dim, dtype="f32"):
        self.client, self.name, self.dim, self.dtype = client, name, dim, dtype

    @classmethod
    def create(cls, client, name, dim, *options, dtype="f32"):
        client.execute_command("EMB.CREATE", name, "DIM", dim, "DTYPE", dtype, *options)
        return cls(client, name, dim, dtype)

    def via(self, client):
        """The same table through another connection."""
        return Table(client, self.name, self.dim, self.dtype)

    def call(self, command, *args):
        return self.client.execute_command(f"EMB.{command}", self.name, *args)

    def info(self):
        return as_dict(self.call("INFO"))

    def count(self):
        return int(self.info()["rows"])

    def get(self, ids, *options, dtype=None):
        return self._read("GET", ids, options, dtype)

    def peek(self, ids, *options, dtype=None):
        return self._read("PEEK", ids, options, dtype)

    def exists(self, ids):
        return list(self.call("EXISTS", "BLOB", pack(ids)))

    def mset(self, ids, rows, *options, dtype=None):
        rows = pack(rows, dtype or self.dtype)
        return self.call("MSET", "BLOB", pack(ids), rows, *_as(dtype), *options)

    def merge(self, ids, rows, *options, dtype=None):
        rows = pack(rows, dtype or ("f32" if self.dtype in ("f16", "bf16") else self.dtype))
        return self.call("MERGE", "BLOB", pack(ids), rows, *_as(dtype), *options)

    def delete(self, ids, *options):
        return self.call("DEL", "BLOB", pack(ids), *options)

    def pages(self, count=1000):
        """Yields the (ids, rows) of each page of one whole scan."""
        cursor = 0
        while True:
            cursor, ids, rows = self.call("SCAN", cursor, "COUNT", count, "BLOB")
            yield np.frombuffer(ids, np.int64), self._rows(rows)
            if int(cursor) == 0:
                return

    def contents(self):
        """Every row's bytes by id, for comparing tables bit for bit."""
        return {
            int(id_): row.tobytes()
            for ids, rows in self.pages(65536)
            for id_, row in zip(ids, rows, strict=True)
        }

    def _read(self, command, ids, options, dtype):
        return self._rows(self.call(command, "BLOB", pack(ids), *_as(dtype), *options), dtype)

    def _rows(self, blob, dtype=None):
        return np.frombuffer(blob, DTYPES[dtype or self.dtype]).reshape(-1, self.dim)


def _as(dtype):
    return ("AS", dtype) if dtype else ()
