"""EMB.POOL."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from redis import ResponseError

from support.table import FLOATS, Table, pack
from support.threads import meanwhile
from training.trainer import pool, random_offsets


def reduce(mode, rows, weights):
    if mode == "MAX" or not len(rows):
        return rows.max(0) if len(rows) else 0
    divisor = {"SUM": 1, "MEAN": weights.sum(), "SQRTN": np.linalg.norm(weights)}[mode]
    return weights @ rows / divisor


@pytest.mark.parametrize("dtype", [*FLOATS, "q8"])
def test_every_mode_agrees_with_numpy_and_stored_rows_with_initial_ones(client, rng, dtype):
    table = Table.create(client, "t", 21, dtype=dtype)
    ids, offsets = rng.integers(0, 3000, 5000), [*random_offsets(rng, 2000, 60), 2000]
    rows = table.peek(ids, dtype="f64")
    weights = {mode: rng.uniform(0.5, 2, 5000).astype("f4") for mode in ("SUM", "MEAN", "SQRTN")}
    results = {}
    for mode in (*weights, "MAX"):
        got = results[mode] = pool(table, mode, ids, offsets, weights.get(mode), "PEEK")
        for bag, at in enumerate(np.split(np.arange(5000), offsets[1:])):
            expected = reduce(mode, rows[at], weights.get(mode, ids)[at].astype("f8"))
            assert_allclose(got[bag], expected, atol=2e-5)
    assert table.count() == 0
    for _ in ("creating", "finding"):
        for mode, first in results.items():
            assert pool(table, mode, ids, offsets, weights.get(mode)).tobytes() == first.tobytes()
        assert table.count() == len(set(ids))


def test_text_bags_may_be_empty_or_split_at_their_spaces(table):
    table.mset([3, 7], [[1, 2], [3, 6]])
    reply = table.call("POOL", "mean", "[3,7]", "[]", "[7,", "9]", "3")
    assert reply == [b"[2,4]", b"[0,0]", b"[1.5,3]", b"[1,2]"]


def test_no_bags_and_a_divisor_of_zero_are_legal(table):
    table.mset([1, 2], [[1, 2], [3, 6]])
    assert pool(table, "SUM", [], []).size == 0
    assert pool(table, "MEAN", [1, 2], [0], [1, -1]).tolist() == [[0, 0]]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("AVG", "[1]"), "SUM, MEAN, SQRTN or MAX"),
        (("SUM", "[1]", "[1.5]"), "bag 1"),
        (("SUM", "BLOB", pack([1, 2])), "OFFSETS"),
        (("SUM", "BLOB", pack([1, 2]), "OFFSETS", pack([0, 2, 1])), "bag 2"),
        (("SUM", "BLOB", pack([1]), "OFFSETS", pack([0]), "WEIGHTS", b""), "weight"),
        (("SUM", "[1]", "WEIGHTS", pack([1], "f32")), "needs BLOB"),
        (("SUM", "[1]", "[5,5]", "AS", "f16"), "bag 1"),
    ],
)
def test_a_refused_pool_creates_nothing(table, words, message):
    table.mset([5], [[60000, 0]])
    with pytest.raises(ResponseError, match=message):
        table.call("POOL", *words)
    assert table.count() == 1


def test_a_missing_id_is_an_error_without_an_initializer(client):
    with pytest.raises(ResponseError, match="id 4 is missing"):
        Table.create(client, "t", 2, "INIT", "NONE").call("POOL", "SUM", "[4]")


@pytest.mark.concurrent
def test_each_row_counts_once_and_whole_beside_a_writer(server, client):
    """Every row is ones or twos, plus 1024 by which the result counts them."""
    table = Table.create(client, "t", 512, "INIT", "CONSTANT", 1025)
    writer, ids, fresh = table.via(server.client()), np.arange(100), iter(range(100, 10**9, 50))
    twos = np.full((100, 512), 1026, np.float32)

    def churn():
        writer.mset(ids, twos)
        writer.mset(ids, twos - 1)
        writer.delete(ids[::7])
        writer.get(np.arange(50) + next(fresh))

    with meanwhile(churn):
        for _ in range(150):
            sums = pool(table, "SUM", np.tile(ids, 20), range(0, 2000, 100), None, "PEEK")
            assert (sums == sums[:, :1]).all()
            assert ((sums >= 102500) & (sums <= 102600)).all()
