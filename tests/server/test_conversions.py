"""AS converts rows on the way in and out, with NumPy and ml_dtypes as the reference."""

import ml_dtypes
import numpy as np
import pytest
from redis import ResponseError

from support.table import DTYPES, FLOATS, INTEGERS, Table, pack


def every_finite(dtype):
    values = np.arange(65_536, dtype=np.uint16).view(DTYPES[dtype])
    with np.errstate(invalid="ignore"):
        return values[np.isfinite(values)]


def test_small_whole_numbers_pass_between_any_two_dtypes(client):
    for stored in DTYPES:
        table = Table.create(client, stored, 3, dtype=stored)
        for id_, wire in enumerate(DTYPES):
            row = [[1, 0, 1 if "bool" in (stored, wire) else 127]]
            table.mset([id_], row, dtype=wire)
            assert table.get([id_]).tolist() == row, (stored, wire)
            assert table.get([id_], dtype=wire).tolist() == row, (stored, wire)


@pytest.mark.parametrize("half", ["f16", "bf16"])
def test_every_16_bit_float_widens_exactly(client, half):
    values = every_finite(half)
    table = Table.create(client, "t", len(values), dtype=half)
    table.mset([1], values)
    for wide in ["f32", "f64"]:
        assert table.get([1], dtype=wide).tobytes() == values.astype(DTYPES[wide]).tobytes()


@pytest.mark.parametrize("half", ["f16", "bf16"])
def test_every_tie_and_its_neighbours_round_to_nearest_even(client, half):
    grid = np.unique(every_finite(half).astype(np.float64))
    ties = ((grid[1:] + grid[:-1]) / 2).astype(np.float32)
    rows = np.stack([np.nextafter(ties, -np.inf), ties, np.nextafter(ties, np.inf)])
    expected = rows.astype(DTYPES[half]).tobytes()

    narrow = Table.create(client, "narrow", len(ties), dtype=half)
    narrow.mset([1, 2, 3], rows, dtype="f32")
    assert narrow.get([1, 2, 3]).tobytes() == expected

    wide = Table.create(client, "wide", len(ties))
    wide.mset([1, 2, 3], rows)
    assert wide.get([1, 2, 3], dtype=half).tobytes() == expected


def test_a_double_is_rounded_once(client):
    """Just above a tie, where rounding to f32 first would land on the tie and then go down."""
    for id_, half in enumerate(["f16", "bf16"]):
        step = float(ml_dtypes.finfo(DTYPES[half]).eps)
        table = Table.create(client, "t", 1, dtype="f64")
        table.mset([id_], [[1 + step / 2 + 2**-40]])
        assert table.get([id_], dtype=half).tolist() == [[1 + step]]


def test_initial_values_are_converted_as_stored_rows_are(client):
    table = Table.create(client, "t", 33, dtype="bf16")
    peeked = {dtype: table.peek([1, 2], dtype=dtype) for dtype in FLOATS}
    created = table.get([1, 2], dtype="f32")
    for dtype, rows in peeked.items():
        assert np.array_equal(rows, created.astype(DTYPES[dtype]))


def test_a_read_as_integers_rounds_to_nearest_even(client):
    row = [[0.5, 1.5, 2.5, 2.6, 99.4]]
    table = Table.create(client, "t", 5)
    table.mset([1], row)
    for dtype in INTEGERS:
        assert np.array_equal(table.get([1], dtype=dtype), np.rint(row))
    assert table.call("GET", 1, "AS", "i8") == [b"[0,2,2,3,99]"]


def test_a_value_beyond_the_range_of_as_is_an_error(client):
    table = Table.create(client, "t", 1, dtype="f64")
    for value, dtype in [(128, "i8"), (-1, "u8"), (2, "bool"), (2.0**31, "i32"), (2.0**63, "i64"),
                         (65_520, "f16"), (1e39, "f32"), (1e39, "bf16")]:  # fmt: skip
        table.mset([1], [[value]])
        with pytest.raises(ResponseError, match=dtype):
            table.get([1], dtype=dtype)


def test_merged_vectors_for_16_bit_floats_are_f32_unless_as_says_otherwise(client):
    table = Table.create(client, "t", 2, "INIT", "ZEROS", dtype="f16")
    table.call("MERGE", "BLOB", bytes(8), np.float32([1, 2]).tobytes())
    table.call("MERGE", "BLOB", bytes(8), np.float16([1, 2]).tobytes(), "AS", "f16")
    assert table.get([0]).tolist() == [[2, 4]]


def test_accept_gets_the_stored_form_of_that_dtype_only(client):
    table = Table.create(client, "t", 2, dtype="f16")
    table.mset([1], [[1.5, -3]])
    for offered, sent in [("f16", "f16"), ("bf16", "f32")]:
        options = ("AS", "f32", "ACCEPT", offered, 2)
        assert table.call("GET", "BLOB", pack([1]), *options) == pack([1.5, -3], sent)
        assert table.call("PEEK", "BLOB", pack([1]), *options) == pack([1.5, -3], sent)
        assert table.call("SCAN", 0, "BLOB", *options)[2] == pack([1.5, -3], sent)
    with pytest.raises(ResponseError, match="expected a table of dim 4, got one of dim 2"):
        table.call("GET", "BLOB", pack([2]), "ACCEPT", "f16", 4)
    with pytest.raises(ResponseError, match="ACCEPT needs BLOB"):
        table.call("GET", 2, "ACCEPT", "f16", 2)
    assert table.count() == 1
