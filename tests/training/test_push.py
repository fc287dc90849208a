"""EMB.PUSH, its step and the optimizers' state."""

from itertools import chain

import numpy as np
import pytest
from numpy.testing import assert_allclose
from redis import ResponseError

from support.table import INT64_MAX, Table, pack
from support.threads import together
from training.trainer import DEFAULTS, Formulas, dump, push, push_pooled, states_of

TUNED = {"LR": 0.02, "MOMENTUM": 0.5, "BETA1": 0.7, "BETA2": 0.9, "EPS": 0.01}
TUNED |= {"ACCUMULATOR": 0.3, "L1": 0.5, "L2": 2}


@pytest.mark.parametrize(("dtype", "tuned", "error"), [("f32", False, 1e-5), ("f64", True, 1e-11)])
@pytest.mark.parametrize("optimizer", DEFAULTS)
def test_100_steps_follow_the_formulas(client, rng, optimizer, dtype, tuned, error):
    knobs = {name: TUNED[name] for name in DEFAULTS[optimizer] if tuned}
    table = Table.create(
        client, "t", 19, "OPTIMIZER", optimizer, *chain(*knobs.items()), dtype=dtype
    )
    expected = Formulas(optimizer, table.peek(range(50)), **knobs)
    for step in range(1, 101):
        ids, gradients = rng.integers(0, 50, 30), rng.normal(0, 0.3, (30, 19)).astype(np.float32)
        assert push(table, ids, gradients) == step
        expected.push(ids, gradients)
    assert_allclose(table.peek(range(50)), expected.w, rtol=error, atol=error)
    assert_allclose(states_of(table, range(50)), expected.state(), rtol=error, atol=10 * error)


def test_scale_and_lr_hold_for_one_push(table):
    table.call("PUSH", 1, "[1,2]", 1, "[1,0]", "SCALE", 2, "LR", 0.5)
    assert table.get([1]).tolist() == [[-2, -2]]
    table.call("PUSH", 1, "[1,2]", "LR", 0)
    table.call("PUSH", 2, "[100,0]")
    assert table.get([1, 2]).tolist() == [[-2, -2], [-1, 0]]


def test_the_table_keeps_its_highest_step(table):
    assert push(table, [], []) == 1
    assert push(table, [], [], "STEP", 9) == 9
    assert push(table, [], [], "STEP", 4) == 9
    table.call("ALTER", "STEP", 2)
    assert push(table, [], []) == table.info()["step"] == 3
    table.call("ALTER", "STEP", INT64_MAX)
    with pytest.raises(ResponseError, match="step"):
        push(table, [], [])


def test_adam_corrects_its_bias_by_the_step_given(client):
    table = Table.create(client, "t", 1, "OPTIMIZER", "ADAM", "STEP", 500)
    expected = Formulas("ADAM", table.peek([0]))
    expected.step = 6
    expected.push([0], [[1]])
    push(table, [0], [[1]], "STEP", 7)
    assert_allclose(table.get([0]), expected.w, atol=1e-8)


def test_a_resent_push_is_applied_once_and_gets_its_first_reply(table):
    assert push(table, [1], [[1, 1]], "LR", 1, "ONCE", "w", 1) == 1
    assert push(table, [2], [[1, 1]]) == 2
    assert push(table, [1], [[1, 1]], "LR", 1, "ONCE", "w", 1) == 1
    with pytest.raises(ResponseError):
        push(table, [1], [[1, 1]], "LR", 2, "ONCE", "w", 1)
    assert table.get([1]).tolist() == [[-1, -1]]


TWO = ("BLOB", pack([1, 2]), pack([[1, 1], [1, 1]], "f32"))
BAGS = ("POOL", "SUM", "OFFSETS")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("BLOB", pack([1, 2]), pack([[1, 1], [1, np.nan]], "f32")), "(?i)nan"),
        ((1, "[1,1]", 2, "[1,1,1]"), "expected 2 values, got 3"),
        (("BLOB", pack([1, 2]), pack([1, 1, 1], "f32")), "expected 16 bytes"),
        ((*TWO, "LR", -1), "LR"),
        ((*TWO, "STEP", 0), "STEP"),
        ((*TWO, *BAGS, pack([1, 1])), "first offset"),
        ((*TWO, *BAGS, pack([0, 3])), "offset from 0 to 2"),
        ((*TWO, *BAGS, pack([0])), "1 bags"),
        ((*TWO, *BAGS, pack([0, 1]), "WEIGHTS", pack([1, np.inf], "f32")), "finite weight"),
        ((*TWO, "POOL", "MAX", "OFFSETS", pack([0, 1])), "SUM, MEAN or SQRTN"),
        ((*TWO, "WEIGHTS", pack([1, 1], "f32")), "needs POOL"),
        ((1, "[1,1]", *BAGS, pack([0])), "needs BLOB"),
    ],
)
def test_a_refused_push_changes_nothing(client, words, message):
    table = Table.create(client, "t", 2, "OPTIMIZER", "ADAM")
    push(table, [1], [[3, 4]])
    before = dump(table)
    with pytest.raises(ResponseError, match=message):
        table.call("PUSH", *words)
    assert dump(table) == before


@pytest.mark.parametrize(("dtype", "message"), [("i32", "floats"), ("q8", "train in a float")])
def test_only_float_tables_train(client, dtype, message):
    with pytest.raises(ResponseError, match=message):
        Table.create(client, "t", 2, dtype=dtype).call("PUSH", 1, "[1,1]")


@pytest.mark.parametrize(("mode", "shares"), [("MEAN", [3 / 7, 4 / 7]), ("SQRTN", [0.6, 0.8])])
def test_each_id_gets_its_share_of_a_bags_gradient(table, mode, shares):
    table.call("ALTER", "LR", 1)
    push_pooled(table, mode, [1, 2, 3], [0, 2, 2], [[-1, -2], [9, 9], [9, 9]], [3, 4, 0])
    assert_allclose(table.get([1, 2, 3]), np.outer([*shares, 0], [1, 2]), rtol=1e-6)


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_steps_too_small_for_the_dtype_add_up(client, dtype):
    table = Table.create(client, "t", 2000, "INIT", "CONSTANT", 1, "LR", 1e-4, dtype=dtype)
    for _ in range(200):
        push(table, [1], np.full((1, 2000), -1))
    assert table.get([1], dtype="f64").mean() == pytest.approx(1.02, abs=1e-3)


def test_state_starts_as_specified_and_only_state_sets_it(client):
    table = Table.create(
        client, "t", 2, "INIT", "CONSTANT", 5, "OPTIMIZER", "FTRL", "ACCUMULATOR", 2
    )
    table.get([1])
    table.mset([2], [[1, 1]])
    table.mset([3], [[1, 1]], "STATE", pack([-1, 2, 3, 4], "f32"))
    table.mset([3], [[7, 7]])
    table.merge([3], [[1, 1]])
    with pytest.raises(ResponseError):
        table.mset([3], [[1, 1]], "STATE", pack([0, 0, -3, 4], "f32"))
    assert states_of(table, [1, 2, 3]).tolist() == [[0, 0, 2, 2], [0, 0, 2, 2], [-1, 2, 3, 4]]


@pytest.mark.concurrent
def test_no_push_is_lost_among_several_trainers(server, table):
    def train(mine):
        return [push(mine, [1, 2, 1], np.full((3, 2), -1), "LR", 1) for _ in range(200)]

    steps = together(train, [table.via(server.client()) for _ in range(4)])
    assert sorted(chain(*steps)) == list(range(1, 801))
    assert table.get([1, 2]).tolist() == [[1600, 1600], [800, 800]]
