"""Programs through redis-py, and seeded random ones with what NumPy makes of them."""

import json
import math

import numpy as np

from support.table import DTYPES, as_dict

NAMES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}


def words(inputs):
    """Arrays go as blobs, and anything else as a literal."""
    for name, value in inputs.items():
        if isinstance(value, np.ndarray):
            yield from (name, "BLOB", NAMES[value.dtype], str(list(value.shape)), value.tobytes())
        else:
            yield from (name, str(value))


def unpack(reply):
    dtype, shape, data = reply
    return np.frombuffer(data, DTYPES[dtype.decode()]).reshape(json.loads(shape))


def evaluate(client, program, *options, **inputs):
    command = ["EMB.EVAL", program, *words(inputs), "BLOB", "WITHSHAPE", *options]
    return unpack(client.execute_command(*command))


def run(client, name, *options, **inputs):
    reply = client.execute_command("EMB.RUN", name, *words(inputs), "BLOB", "WITHSHAPE", *options)
    return {name: unpack(value) for name, value in as_dict(reply).items()}


def train(client, name, *options, **inputs):
    return float(client.execute_command("EMB.TRAIN", name, *words(inputs), *options))


def operators(client):
    """The names that the server declares."""
    lines = client.execute_command("EMB.OPERATORS")
    return [line.decode().split(":")[0].split("(")[0] for line in lines]


def translate(x, offsets, padding):
    out = np.full(x.shape, padding, x.dtype)
    indices = np.indices(x.shape)
    origins = [index - offset for index, offset in zip(indices, offsets, strict=True)]
    inside = np.all([(o >= 0) & (o < n) for o, n in zip(origins, x.shape, strict=True)], axis=0)
    out[inside] = x[tuple(origin[inside] for origin in origins)]
    return out


def scale(x, shape):
    return x[np.ix_(*(np.arange(n) * old // n for n, old in zip(shape, x.shape, strict=True)))]


def normalize(x):
    return x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-12)


class Builder:
    """Makes the use of an operator on a value: its text, and NumPy's function for it.

    `operand(shape)` gives the text of another value, and its own function. Each function takes
    the caller's `state`.
    """

    def __init__(self, rng, operand):
        self.rng, self.operand = rng, operand

    def size(self, most):
        return int(self.rng.integers(1, most + 1))

    def axis(self, shape):
        return int(self.rng.integers(-len(shape), len(shape)))

    def broadcastable(self, shape):
        kept = shape[self.rng.integers(len(shape) + 1) :]
        return tuple(n if self.rng.random() < 0.7 else 1 for n in kept)

    def pair(self, form, function, shape):
        text, y = self.operand(shape)
        if self.rng.random() < 0.5:
            return form.format("X", text), lambda x, state: function(x, y(state))
        return form.format(text, "X"), lambda x, state: function(y(state), x)

    def use(self, name, shape):
        """The text has X for the value, which has at least one axis."""
        if name in UNARY:
            form, function = UNARY[name]
            return form, lambda x, _: function(x)
        if name in BINARY:
            return self.pair(*BINARY[name], self.broadcastable(shape))
        if name in ("sum", "mean", "max"):
            axis = self.axis(shape) if self.rng.random() < 0.8 else None
            keep = int(self.rng.integers(2))
            text = f"{name}(X, {'' if axis is None else f'{axis}, '}keep={keep})"
            return text, lambda x, _: getattr(np, name)(x, axis=axis, keepdims=bool(keep))
        return getattr(self, name)(shape)

    def dot(self, shape):
        other = (*self.broadcastable(shape[:-1]), shape[-1])
        return self.pair("dot({}, {})", lambda x, y: (x * y).sum(-1), other)

    def matmul(self, shape):
        batch = self.broadcastable(shape[:-2]) if len(shape) > 2 else (2,) * self.rng.integers(2)
        is_vector = self.rng.random() < 0.2
        if self.rng.random() < 0.6:
            text, y = self.operand(shape[-1:] if is_vector else (*batch, shape[-1], self.size(20)))
            return f"X @ {text}", lambda x, state: x @ y(state)
        depth = shape[-2:][0]
        text, y = self.operand((depth,) if is_vector else (*batch, self.size(10), depth))
        return f"matmul({text}, X)", lambda x, state: y(state) @ x

    def concat(self, shape):
        axis = self.axis(shape)
        other = list(shape)
        other[axis] = self.size(4)
        form = f"concat({{}}, {{}}, {axis})"
        return self.pair(form, lambda x, y: np.concatenate([x, y], axis), tuple(other))

    def slice(self, shape):
        cuts = [slice(int(self.rng.integers(n)) - n, n + 1, self.size(3)) for n in shape]
        text = ", ".join(f"{cut.start}:{cut.stop}:{cut.step}" for cut in cuts)
        return f"X[{text}]", lambda x, _: x[tuple(cuts)]

    def split(self, shape):
        axis = self.axis(shape)
        index = int(self.rng.integers(-shape[axis], shape[axis]))
        return f"split(X, {axis}, {index})", lambda x, _: np.take(x, index, axis)

    def reshape(self, shape):
        sizes = [int(n) for n in self.rng.permutation([*shape[2:], math.prod(shape[:2])])]
        factor = next((n for n in (3, 2, 5, 7) if sizes[0] % n == 0), 1)
        sizes[:1] = [factor, -1]
        return f"reshape(X, {sizes})", lambda x, _: x.reshape(sizes)

    def permute(self, shape):
        axes = self.rng.permutation(len(shape)).tolist()
        return f"permute(X, {axes})", lambda x, _: x.transpose(axes)

    def broadcast(self, shape):
        sizes = [self.size(3), *(self.size(3) if n == 1 else n for n in shape)]
        return f"broadcast(X, {sizes})", lambda x, _: np.broadcast_to(x, sizes)

    def translate(self, shape):
        offsets = [int(self.rng.integers(-(n // 2), n // 2 + 1)) for n in shape]
        return f"translate(X, {offsets}, 0.3)", lambda x, _: translate(x, offsets, 0.3)

    def scale(self, shape):
        sizes = [self.size(n + n // 2 + 1) for n in shape]
        return f"scale(X, {sizes})", lambda x, _: scale(x, sizes)


# Arguments are kept where the function is smooth and finite.
UNARY = {
    "negative": ("-X", np.negative),
    "abs": ("abs(X)", np.abs),
    "sqrt": ("sqrt(X * X + 0.5)", lambda x: np.sqrt(x * x + 0.5)),
    "exp": ("exp(minimum(X, 3))", lambda x: np.exp(np.minimum(x, 3))),
    "log": ("log(X * X + 0.1)", lambda x: np.log(x * x + 0.1)),
    "tanh": ("tanh(X)", np.tanh),
    "sigmoid": ("sigmoid(X)", lambda x: 0.5 + np.tanh(x / 2) / 2),
    "relu": ("relu(X)", lambda x: np.maximum(x, 0)),
    "cast": ("cast(X, f64)", lambda x: x.astype(np.float64)),
    "normalize": ("normalize(X + 0.01)", lambda x: normalize(x + 0.01)),
    "transpose": ("transpose(X)", np.transpose),
    "detach": ("detach(X)", lambda x: x),
}
BINARY = {
    "add": ("{} + {}", np.add),
    "subtract": ("{} - {}", np.subtract),
    "multiply": ("{} * {}", np.multiply),
    "divide": ("{} / (abs({}) + 1)", lambda x, y: x / (abs(y) + 1)),
    "remainder": ("{} % (abs({}) + 0.37)", lambda x, y: x % (abs(y) + 0.37)),
    "minimum": ("minimum({}, {})", np.minimum),
    "maximum": ("maximum({}, {})", np.maximum),
    "greater": ("greater({}, {})", lambda x, y: (x > y).astype(x.dtype)),
    "equal": ("equal({}, {})", lambda x, y: (x == y).astype(x.dtype)),
}
GATHER = "table[ids]"
