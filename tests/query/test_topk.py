"""EMB.TOPK against NumPy, also while the table is written."""

import numpy as np
import pytest
from redis import ResponseError

from support.table import FLOATS, Table, pack
from support.threads import meanwhile

METRICS = ["COSINE", "DOT", "L2"]


def topk(table, k, queries, metric):
    work = "f64" if table.dtype == "f64" else "f32"
    reply = table.call("TOPK", k, "BLOB", pack(queries, work), "METRIC", metric)
    scores = np.float64 if work == "f64" else np.float32
    return [(np.frombuffer(ids, np.int64), np.frombuffer(blob, scores)) for ids, blob in reply]


def scores_of(rows, query, metric):
    rows, query = np.asarray(rows, np.float64), np.asarray(query, np.float64)
    if metric == "L2":
        return ((rows - query) ** 2).sum(1)
    norms = np.linalg.norm(rows, axis=1) * np.linalg.norm(query) if metric == "COSINE" else 1
    return rows @ query / norms


@pytest.mark.parametrize("dtype", [*FLOATS, "q8"])
def test_neighbours_equal_numpys(client, rng, dtype):
    for dim in (3, 11, 16, 77):
        table = Table.create(client, f"t{dim}", dim, "OPTIMIZER", "SGD", dtype=dtype)
        table.dtype = "f32" if dtype == "q8" else dtype
        ids = rng.integers(-(2**63), 2**63, 9000)
        table.mset(ids, rng.normal(size=(len(ids), dim)))
        table.delete(ids[::3])
        ids = np.sort(np.delete(ids, slice(None, None, 3)))
        rows, queries = table.peek(ids), rng.normal(size=(3, dim)).astype(np.float32)
        for metric in METRICS:
            for query, (found, scores) in zip(
                queries, topk(table, 20, queries, metric), strict=True
            ):
                all_scores = scores_of(rows, query, metric)
                best = np.sort(all_scores)[:: 1 if metric == "L2" else -1][:20]
                np.testing.assert_allclose(scores, best, 1e-5, 1e-6)
                np.testing.assert_allclose(
                    all_scores[np.searchsorted(ids, found)], best, 1e-5, 1e-6
                )
                assert len(set(found)) == 20


@pytest.mark.parametrize("metric", ["DOT", "L2"])
def test_ties_go_to_the_lower_id(client, rng, metric):
    table = Table.create(client, "t", 3, "OPTIMIZER", "ADAM")
    ids, rows = rng.permutation(5000) - 2500, rng.integers(3, size=(5000, 3))
    table.mset(ids, rows)
    scores = scores_of(rows, [1, 2, 1], metric) * (1 if metric == "L2" else -1)
    [(found, _)] = topk(table, 700, [[1, 2, 1]], metric)
    assert found.tolist() == ids[np.lexsort((ids, scores))][:700].tolist()


def test_the_text_form_is_by_cosine_and_leaves_the_id_out(table):
    table.mset([1, 2, 3, 4], [[1, 0], [3, 4], [-2, 0], [0, 0]])

    def numbers(*words):
        return [float(word) for word in table.call("TOPK", *words)]

    assert numbers(2**62, "ID", 1) == [2, 0.6, 4, 0, 3, -1]
    assert numbers(2, "vector", "[5,", "0]") == [1, 1, 2, 0.6]
    assert numbers(2, "VECTOR", "1 0", "metric", "l2") == [1, 0, 4, 1]
    assert numbers(0, "ID", 1) == []
    assert table.call("TOPK", 3, "BLOB", b"") == []


def test_an_empty_table_has_no_neighbours(table):
    assert table.call("TOPK", 3, "VECTOR", "[1,2]") == []


def test_the_cosine_is_right_for_huge_and_tiny_rows(table):
    table.mset([1, 2, 3], [[3e37, 4e37], [4e-30, 3e-30], [0, 1]])
    [(ids, scores)] = topk(table, 3, [[1e30, 0]], "COSINE")
    assert ids.tolist() == [2, 1, 3]
    np.testing.assert_allclose(scores, [0.8, 0.6, 0], 1e-6)


def test_bad_searches_are_refused(client, table):
    table.mset([1], [[1, 2]])
    Table.create(client, "whole", 2, dtype="i32")
    Table.create(client, "fixed", 2, "INIT", "NONE")
    for words, message in [
        (["t", -1, "ID", 1], "k"),
        (["t", 1, "VECTOR", "[1,2,3]"], "expected 2 values, got 3"),
        (["t", 1, "VECTOR", "[1,2]", "oops"], "oops"),
        (["t", 1, "BLOB", "123"], "8 bytes each"),
        (["t", 1, "BLOB", pack([np.nan, 1], "f32")], "(?i)nan"),
        (["t", 1, "BLOB", bytes(8 * 4097)], "at most 4096 queries"),
        (["t", 1, "ID", 1, "METRIC", "L1"], "COSINE, DOT or L2"),
        (["t", 1, "NEAR", 1], "ID, VECTOR or BLOB"),
        (["whole", 1, "ID", 1], "floats or q8"),
        (["fixed", 1, "ID", 1], "id 1 is missing"),
    ]:
        with pytest.raises(ResponseError, match=message):
            client.execute_command("EMB.TOPK", *words)


@pytest.mark.concurrent
def test_a_scan_under_writes_scores_each_row_once_and_whole(server, client):
    dim, ids = 2048, np.arange(600)
    table = Table.create(client, "t", dim)
    table.mset(ids, np.ones((len(ids), dim)))
    writer = table.via(server.client())
    signs = [pack(np.full((len(ids), dim), sign), "f32") for sign in (-1, 1)]

    turns = []

    def write():
        turn = len(turns)
        turns.append(turn)
        writer.call("MSET", "BLOB", pack(ids), signs[turn % 2])
        writer.mset(1000 + turn * 8 + np.arange(8), np.ones((8, dim)))
        writer.delete(1000 + turn * 8 + np.arange(1, 7))

    with meanwhile(write):
        for _ in range(300):
            [(found, scores)] = topk(table, 10**6, np.ones((1, dim)), "DOT")
            assert set(np.abs(scores)) == {dim}
            assert sorted(found[found < 1000]) == ids.tolist()
