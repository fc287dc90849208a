"""A row's initial value: its distribution, and that only initializer, seed and id decide it."""

import math
from statistics import NormalDist

import numpy as np
import pytest

from support.table import DTYPES, EDGE_IDS, FLOATS, INTEGERS, Table

RANDOM = ["UNIFORM -1 3", "NORMAL 1 2", "TRUNCNORMAL 1 2"]
normal_cdf = NormalDist(1, 2).cdf
CDFS = {
    "UNIFORM -1 3": lambda x: (x + 1) / 4,
    "NORMAL 1 2": normal_cdf,
    "TRUNCNORMAL 1 2": lambda x: (normal_cdf(x) - normal_cdf(-3)) / (1 - 2 * normal_cdf(-3)),
}


def create(client, name, init, dim=4, seed=7, dtype="f32"):
    return Table.create(client, name, dim, "SEED", seed, "INIT", *init.split(), dtype=dtype)


@pytest.mark.parametrize("init", RANDOM)
def test_a_million_new_rows_follow_the_distribution(client, init):
    rows = create(client, "t", init).get(np.arange(1_000_000)).astype(np.float64)

    # Kolmogorov-Smirnov for each column. Chance passes 2.5 / sqrt(n) once in 100,000 times.
    for column in np.sort(rows.T):
        gaps = [abs(CDFS[init](column[i]) - i / 1e6) for i in range(0, 1_000_000, 500)]
        assert max(gaps) < 2.5 / math.sqrt(1e6)

    # No column is tied to another, in the same row or the next.
    correlations = np.corrcoef(np.hstack([rows[:-1], rows[1:]]).T) - np.eye(8)
    assert np.abs(correlations).max() < 5 / math.sqrt(1e6)

    if init.startswith("NORMAL"):
        expected = rows.size * 2 * NormalDist().cdf(-4)
        assert abs((np.abs(rows - 1) > 8).sum() - expected) < 5 * math.sqrt(expected)
    else:
        low, high = (-1, 3) if init.startswith("UNIFORM") else (-3, 5)
        assert low <= rows.min() < low + 0.01 and high - 0.01 < rows.max() <= high


def test_the_default_is_small_and_uniform_for_floats_and_zero_otherwise(client):
    for dtype in FLOATS:
        rows = Table.create(client, dtype, 100, dtype=dtype).get(range(100), dtype="f64")
        assert [rows.min(), rows.max()] == pytest.approx([-0.05, 0.05], abs=0.001)
    for dtype in [*INTEGERS, "bool"]:
        assert not Table.create(client, dtype, 100, dtype=dtype).get(range(100)).any()


def test_zeros_and_constants_fill_every_dtype(client):
    for dtype in DTYPES:
        for init, value in [("ZEROS", 0), ("CONSTANT 1", 1)]:
            table = create(client, dtype + init, init, dtype=dtype)
            assert table.get([5]).tolist() == [[value] * 4]
    table = create(client, "big", f"CONSTANT {2**53 + 1}", dim=1, dtype="i64")
    assert table.get([5]).tolist() == [[2**53 + 1]]


def test_values_do_not_depend_on_order_batching_name_or_process(start_server, rng):
    first, second = start_server().client(), start_server("--threads", 1).client()
    ids = np.concatenate([EDGE_IDS, np.arange(1, 1000)])
    for init in RANDOM:
        expected = create(first, init, init, dim=19).get(ids)
        assert len(np.unique(expected, axis=0)) == len(ids)
        other = create(second, "other " + init, init, dim=19)
        for batch in np.array_split(rng.permutation(ids), 30):
            other.get(batch)
        assert np.array_equal(other.get(ids), expected)
        other.delete(ids)
        assert np.array_equal(other.get(ids), expected)


def test_the_default_seed_and_initializer_are_frozen(client):
    """Recorded from version 0.1.0."""
    table = Table.create(client, "users", 3)
    assert table.call("PEEK", 1) == [b"[-0.027043948,-0.015198901,-0.032052293]"]


def test_nearby_seeds_give_unrelated_rows(client):
    for init in RANDOM:
        rows = [create(client, f"{init}{s}", init, seed=s).peek(range(1000)) for s in range(4)]
        assert len(np.unique(np.concatenate(rows), axis=0)) == 4000


def test_the_default_seed_comes_from_the_name(start_server):
    first, second = start_server().client(), start_server().client()
    users = Table.create(first, "users", 8).get([1])
    assert np.array_equal(Table.create(second, "users", 8).get([1]), users)
    assert not np.array_equal(Table.create(second, "items", 8).get([1]), users)


def test_without_an_initializer_a_missing_id_is_an_error(raw, client):
    table = create(client, "t", "NONE", dim=1)
    table.mset([1], [[5]])
    for command in ["EMB.GET t 1 4242", "EMB.PEEK t 1 4242", "EMB.MERGE t 1 [1] 4242 [1]"]:
        message = raw.error(*command.split())
        assert message.startswith("ERR") and "4242" in message
    assert table.peek([1, 4242], "MISSING", "ZEROS").tolist() == [[5], [0]]
    assert table.count() == 1
