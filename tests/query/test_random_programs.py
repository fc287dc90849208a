"""Seeded random programs against NumPy, and every gradient against finite differences."""

import numpy as np
import pytest

from support.programs import GATHER, Builder, evaluate, operators, train
from support.table import Table

# The last ones take several blocks, and rows longer than one.
SHAPES = [(5,), (3, 4), (2, 3, 4), (4, 1, 17), (2, 2, 1, 3), (300, 70), (3, 9001), (40, 21, 33)]
# Rounding can tip these over an edge.
JUMPY = {"remainder", "greater", "equal"}


class Program:
    """Statements over inputs and rows of the table "t", and NumPy's value for each."""

    def __init__(self, rng, rows):
        self.rng, self.rows = rng, rows
        self.inputs, self.values, self.statements = {}, {}, []

    def operand(self, shape):
        earlier = [name for name, value in self.values.items() if value.shape == shape]
        if earlier and self.rng.random() < 0.5:
            name = earlier[self.rng.integers(len(earlier))]
            return name, lambda _: self.values[name]
        name = f"in{len(self.inputs)}"
        if shape[-1:] == self.rows.shape[1:]:
            ids = self.inputs[name] = np.asarray(self.rng.integers(len(self.rows), size=shape[:-1]))
            return f"t[{name}]", lambda _: self.rows[ids]
        self.inputs[name] = np.asarray(self.rng.normal(size=shape), self.rows.dtype)
        return name, lambda _: self.inputs[name]

    def add(self, text, value):
        name = f"v{len(self.values)}"
        self.statements.append(f"{name} = {text}")
        self.values[name] = np.asarray(value)
        return name


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize(("dtype", "tolerance"), [("f64", 1e-9), ("f32", 2e-3)])
def test_random_programs_equal_numpy(client, rng, shape, dtype, tolerance):
    table = Table.create(client, "t", shape[-1], dtype=dtype)
    table.mset(range(50), rng.normal(size=(50, shape[-1])))
    rows = table.peek(range(50))
    names = [name for name in operators(client) if name != GATHER and name not in JUMPY]
    for _ in range(150 if np.prod(shape) < 1000 else 40):
        program = Program(rng, rows)
        text, start = program.operand(shape)
        last = program.add(text, start(None))
        for name in rng.choice(names, rng.integers(1, 8)):
            value = program.values[last]
            if not 0 < value.ndim < 7 or value.size > 100_000:
                break
            text, function = Builder(rng, program.operand).use(name, value.shape)
            last = program.add(text.replace("X", last), function(value, None))
        text = "; ".join(program.statements)
        got, expected = evaluate(client, text, **program.inputs), program.values[last]
        assert got.shape == expected.shape, text
        reach = max(np.abs(value).max() for value in program.values.values())
        np.testing.assert_allclose(got, expected, tolerance, tolerance * reach, err_msg=text)


class Weights:
    """Operands that are parts of row 0 of the f64 table "w", whose SGD has a rate of 1."""

    def __init__(self):
        self.used = 0

    def operand(self, shape):
        start, self.used = self.used, self.used + int(np.prod(shape))
        part = slice(start, self.used)
        text = f"reshape(w[0][{part.start}:{part.stop}], {list(shape)})"
        return text, lambda row: row[part].reshape(shape)


def check_gradient(client, table, rng, names, shape):
    weights = Weights()
    row = rng.normal(size=table.dim)
    text, start = weights.operand(shape)
    statements, steps, value = [f"v0 = {text}"], [], start(row)
    for name in names:
        if value.ndim == 0:
            break
        text, function = Builder(rng, weights.operand).use(name, value.shape)
        statements.append(f"v{len(steps) + 1} = {text.replace('X', f'v{len(steps)}')}")
        steps.append(function)
        value = np.asarray(function(value, row))
    mix = np.asarray(rng.normal(size=value.shape))

    def loss(at):
        value = start(at)
        for step in steps:
            value = np.asarray(step(value, at))
        return (value * mix).sum()

    program = "; ".join([*statements, f"loss = sum(v{len(steps)} * mix)"])
    client.execute_command("EMB.PREPARE", "p", program)
    table.mset([0], [row])
    assert train(client, "p", mix=mix) == pytest.approx(loss(row), rel=1e-9, abs=1e-9), program
    gradient = row - table.peek([0])[0]
    for _ in range(4):
        nudge = rng.normal(size=table.dim) * 1e-7
        expected = (loss(row + nudge) - loss(row - nudge)) / 2
        assert gradient @ nudge == pytest.approx(expected, rel=1e-4, abs=1e-12), program
    assert not gradient[weights.used :].any(), program


@pytest.fixture
def weights(client):
    return Table.create(client, "w", 8192, "LR", 1, dtype="f64")


BLOCKING = {"greater", "equal", "detach"}


def test_every_operator_equals_numpy_and_its_gradient_finite_differences(client, weights, rng):
    for name in sorted(set(operators(client)) - {GATHER} - BLOCKING):
        for shape in SHAPES[:5] * 3:
            check_gradient(client, weights, rng, [name], shape)


def test_gradients_of_random_programs_equal_finite_differences(client, weights, rng):
    names = sorted(set(operators(client)) - {GATHER} - BLOCKING - JUMPY)
    for shape in SHAPES[:5] * 40:
        check_gradient(client, weights, rng, rng.choice(names, 4), shape)


def test_gradients_that_take_several_blocks_equal_finite_differences(client, rng):
    table = Table.create(client, "w", 65536, "LR", 1, dtype="f64")
    smooth = set(operators(client)) - {GATHER, "abs", "relu", "minimum", "maximum", "divide", "exp"}
    for name in sorted(smooth - BLOCKING - JUMPY):
        for shape in [(300, 70), (20, 21, 33)]:
            check_gradient(client, table, rng, [name, "tanh"], shape)


@pytest.mark.parametrize("name", sorted(BLOCKING))
def test_no_gradient_passes_a_comparison_or_detach(client, name):
    table = Table.create(client, "w", 3, "LR", 1)
    table.mset([0], [[1, 2, 3]])
    blocked, value = {
        "greater": ("greater(x, 2)", [0, 0, 1]),
        "equal": ("equal(x, 2)", [0, 1, 0]),
        "detach": ("detach(x)", [1, 2, 3]),
    }[name]
    client.execute_command("EMB.PREPARE", "p", f"x = w[0]; loss = sum(x * {blocked})")
    train(client, "p")
    assert ([1, 2, 3] - table.peek([0])[0]).tolist() == value
