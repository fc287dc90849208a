"""Reading and writing rows in the BLOB form."""

import numpy as np
import pytest

from support.table import DTYPES, EDGE_IDS, FLOATS, Table, pack


def random_rows(rng, dtype, shape):
    """Any finite bit patterns of the dtype."""
    if dtype == "bool":
        return rng.integers(0, 2, shape).astype(bool)
    size_bytes = np.prod(shape) * np.dtype(DTYPES[dtype]).itemsize
    rows = np.frombuffer(rng.bytes(size_bytes), DTYPES[dtype]).reshape(shape).copy()
    with np.errstate(invalid="ignore"):
        rows[~np.isfinite(rows)] = 1
    return rows


@pytest.mark.parametrize("dtype", DTYPES)
def test_rows_come_back_bit_for_bit_as_blobs_and_as_text(client, rng, dtype):
    for dim in [1, 3, 16, 67]:
        table = Table.create(client, f"t{dim}", dim, dtype=dtype)
        ids, rows = rng.permutation(200) * 7919, random_rows(rng, dtype, (200, dim))
        assert table.mset(ids, rows) == b"OK"
        assert table.get(ids).tobytes() == rows.tobytes()
        assert table.peek(ids[::-1]).tobytes() == rows[::-1].tobytes()

        texts = table.call("GET", *ids.tolist())
        table.call("MSET", *[word for i, text in enumerate(texts) for word in (-1 - i, text)])
        assert table.get(-1 - np.arange(200)).tobytes() == rows.tobytes()


def test_get_creates_missing_rows_and_peek_does_not(client):
    table = Table.create(client, "t", 4)
    peeked = table.peek([1, 2, 1])
    assert table.exists([1, 2]) == [0, 0]
    assert np.array_equal(table.get([1, 2, 1]), peeked)
    assert table.exists([1, 2, 3]) == [1, 1, 0]
    assert table.count() == 2


def test_peek_can_give_zeros_for_missing_rows(client):
    table = Table.create(client, "t", 1, "INIT", "CONSTANT", 7)
    table.mset([1], [[5]])
    assert table.peek([1, 2], "MISSING", "ZEROS").tolist() == [[5], [0]]
    assert table.peek([1, 2], "MISSING", "INIT").tolist() == [[5], [7]]


def test_the_last_duplicate_wins_a_set(table):
    table.mset([1, 2, 1], [[1, 1], [2, 2], [3, 3]])
    assert table.get([1, 2]).tolist() == [[3, 3], [2, 2]]
    assert table.count() == 2


@pytest.mark.parametrize("dtype", [*FLOATS, "i8", "i16", "i32", "i64", "u8"])
def test_a_merge_adds_duplicates_up_from_the_initial_value(client, dtype):
    table = Table.create(client, "t", 2, "INIT", "CONSTANT", 10, dtype=dtype)
    table.mset([1], [[1, 2]])
    assert table.merge([1, 2, 1], [[1, 2], [3, 4], [5, 6]]) == b"OK"
    assert table.get([1, 2]).tolist() == [[7, 10], [13, 14]]
    table.merge([2], [[1, 2]], "SCALE", -3)
    assert table.get([2]).tolist() == [[10, 8]]


def test_a_scaled_merge_has_numpys_bits(client, rng):
    table = Table.create(client, "t", 37)
    ids, deltas = np.arange(1000), rng.normal(size=(1000, 37)).astype(np.float32)
    expected = table.peek(ids) + np.float32(-0.375) * deltas
    table.merge(ids, deltas, "SCALE", -0.375)
    assert np.array_equal(table.get(ids), expected)


def test_delete_counts_the_rows_that_existed_and_resets_them(table):
    table.mset([1, 2], [[1, 1], [2, 2]])
    assert table.delete([1, 1, 3]) == 1
    assert table.exists([1, 2, 3]) == [0, 1, 0]
    assert table.get([1, 2]).tolist() == [[0, 0], [2, 2]]


def test_no_id_is_reserved_or_confused_with_another(table):
    rows = np.arange(1, 2 * len(EDGE_IDS) + 1).reshape(-1, 2)
    assert table.exists(EDGE_IDS) == [0] * len(EDGE_IDS)
    table.mset(EDGE_IDS, rows)
    assert table.contents() == {i: pack(row, "f32") for i, row in zip(EDGE_IDS, rows, strict=True)}
    assert table.call("GET", *EDGE_IDS) == [b"[%d,%d]" % tuple(row) for row in rows]
    for gone, id_ in enumerate(EDGE_IDS, 1):
        assert table.delete([id_]) == 1
        assert table.exists(EDGE_IDS) == [0] * gone + [1] * (len(EDGE_IDS) - gone)


def test_an_empty_batch_is_legal(raw, table):
    for command in ["GET", "PEEK", "EXISTS"]:
        assert raw.call(f"EMB.{command}", "t", "BLOB", b"") == b""
    for command in ["MSET", "MERGE"]:
        assert raw.call(f"EMB.{command}", "t", "BLOB", b"", b"") == "OK"
    assert raw.call("EMB.DEL", "t", "BLOB", b"") == 0


def test_a_blob_that_spells_a_keyword_is_still_a_blob(raw):
    raw.call("EMB.CREATE", "t", "DIM", 4, "DTYPE", "u8")
    for row in [b"ONCE", b"BLOB", b"[1, ", b"\r\n\r\n"]:
        assert raw.call("EMB.MSET", "t", "BLOB", b"[1234567", row) == "OK"
        assert raw.call("EMB.GET", "t", "BLOB", b"[1234567") == row


def test_300_000_ids_fit_in_one_request(client, rng):
    table = Table.create(client, "t", 64)
    ids = rng.permutation(300_000) * 0x1_0000_0001
    rows = rng.random((300_000, 64), np.float32)
    table.mset(ids, rows)
    table.merge(ids, rows)
    assert np.array_equal(table.get(ids), rows + rows)
    assert table.delete(ids) == 300_000
    assert table.count() == 0


def test_300_000_ids_fit_in_one_text_request(raw, table):
    table.mset([299_999], [[1, 2]])
    assert raw.call("EMB.GET", "t", *range(300_000)) == [b"[0,0]"] * 299_999 + [b"[1,2]"]


def test_rows_keep_their_values_through_growth_and_churn(client, rng):
    table = Table.create(client, "t", 1, "INIT", "NONE", dtype="i64")
    live = np.empty(0, np.int64)
    for _ in range(20):
        new = rng.integers(-(2**63), 2**63, 20_000)
        table.mset(new, ~new)
        gone, live = np.split(rng.permutation(np.concatenate([live, new])), [12_000])
        assert table.delete(gone) == len(gone)
        assert not any(table.exists(gone))
        assert np.array_equal(table.peek(live).ravel(), ~live)
    assert table.count() == len(live)
