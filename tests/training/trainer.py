"""The training commands on NumPy arrays, and the optimizers' formulas in f64."""

import numpy as np

from support.table import DTYPES, pack

DEFAULTS = {
    "SGD": {"LR": 0.01},
    "MOMENTUM": {"LR": 0.01, "MOMENTUM": 0.9},
    "NESTEROV": {"LR": 0.01, "MOMENTUM": 0.9},
    "ADAGRAD": {"LR": 0.01, "EPS": 1e-10, "ACCUMULATOR": 0},
    "ROWADAGRAD": {"LR": 0.01, "EPS": 1e-8, "ACCUMULATOR": 0},
    "ADAM": {"LR": 0.001, "BETA1": 0.9, "BETA2": 0.999, "EPS": 1e-8},
    "AMSGRAD": {"LR": 0.001, "BETA1": 0.9, "BETA2": 0.999, "EPS": 1e-8},
    "FTRL": {"LR": 0.01, "ACCUMULATOR": 0.1, "L1": 0, "L2": 0},
}


def work_dtype(table):
    return "f64" if table.dtype == "f64" else "f32"


def push(table, ids, gradients, *options):
    return table.call("PUSH", "BLOB", pack(ids), pack(gradients, work_dtype(table)), *options)


def _bags(offsets, weights):
    return "OFFSETS", pack(offsets), *(() if weights is None else ("WEIGHTS", pack(weights, "f32")))


def pool(table, mode, ids, offsets, weights=None, *options):
    blob = table.call("POOL", mode, "BLOB", pack(ids), *_bags(offsets, weights), *options)
    return np.frombuffer(blob, np.float32).reshape(-1, table.dim)


def push_pooled(table, mode, ids, offsets, gradients, weights=None):
    blobs = pack(ids), pack(gradients, "f32")
    return table.call("PUSH", "BLOB", *blobs, "POOL", mode, *_bags(offsets, weights))


def random_offsets(rng, id_count, bag_count):
    """The first bag is empty, and others may be."""
    return np.sort([0, 0, *rng.integers(0, id_count + 1, bag_count - 2)])


def dump(table):
    """The step, and the bytes of each row and of its state by id."""
    cursor, ids, rows, states = table.call("SCAN", 0, "COUNT", 10**6, "BLOB", "WITHSTATE")
    assert int(cursor) == 0
    ids = np.frombuffer(ids, np.int64).tolist()

    def split(blob):
        size = len(blob) // max(len(ids), 1)
        return [blob[i * size : (i + 1) * size] for i in range(len(ids))]

    pairs = zip(split(rows), split(states), strict=True)
    return table.info()["step"], dict(zip(ids, pairs, strict=True))


def states_of(table, ids):
    rows = dump(table)[1]
    return np.array([np.frombuffer(rows[id_][1], DTYPES[work_dtype(table)]) for id_ in ids])


class Formulas:
    """A dense table, whose ids are its row numbers."""

    def __init__(self, name, rows, **knobs):
        self.name, self.knobs = name, DEFAULTS[name] | knobs
        self.w = np.array(rows, np.float64)
        self.m, self.v, self.top, self.z = (np.zeros_like(self.w) for _ in range(4))
        self.h = np.full_like(self.w, self.knobs.get("ACCUMULATOR", 0))
        self.step = 0

    def push(self, ids, gradients):
        self.step += 1
        summed = np.zeros_like(self.w)
        np.add.at(summed, ids, gradients)
        at = np.unique(ids)
        if self.name == "FTRL":
            self.w[at] = self._ftrl(at, summed[at])
        else:
            self.w[at] -= self.knobs["LR"] * self._direction(at, summed[at])

    def state(self):
        parts = {
            "SGD": [self.v[:, :0]],
            "ADAGRAD": [self.h],
            "ROWADAGRAD": [self.h[:, :1]],
            "ADAM": [self.m, self.v],
            "AMSGRAD": [self.m, self.v, self.top],
            "FTRL": [self.z, self.h],
        }
        return np.hstack(parts.get(self.name, [self.v]))

    def _direction(self, at, g):
        k = self.knobs
        if "MOMENTUM" in k:
            self.v[at] = k["MOMENTUM"] * self.v[at] + g
            return self.v[at] if self.name == "MOMENTUM" else g + k["MOMENTUM"] * self.v[at]
        if "ACCUMULATOR" in k:
            self.h[at] += g**2 if self.name == "ADAGRAD" else (g**2).mean(1, keepdims=True)
            return g / (np.sqrt(self.h[at]) + k["EPS"])
        if "BETA1" in k:
            self.m[at] = k["BETA1"] * self.m[at] + (1 - k["BETA1"]) * g
            self.v[at] = k["BETA2"] * self.v[at] + (1 - k["BETA2"]) * g**2
            self.top[at] = np.maximum(self.top[at], self.v[at])
            v = self.v[at] if self.name == "ADAM" else self.top[at]
            correction = np.sqrt(1 - k["BETA2"] ** self.step) / (1 - k["BETA1"] ** self.step)
            return correction * self.m[at] / (np.sqrt(v) + k["EPS"])
        return g

    def _ftrl(self, at, g):
        lr, l1, l2 = (self.knobs[name] for name in ("LR", "L1", "L2"))
        before = np.sqrt(self.h[at])
        self.h[at] += g**2
        after = np.sqrt(self.h[at])
        self.z[at] += g - (after - before) * self.w[at] / lr
        z = self.z[at]
        return np.where(abs(z) <= l1, 0, (np.sign(z) * l1 - z) / (after / lr + 2 * l2))
