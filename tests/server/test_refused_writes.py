"""A batch is checked whole before anything changes, and only finite values are stored."""

import ml_dtypes
import numpy as np
import pytest
from redis import ResponseError

from support.table import DTYPES, FLOATS, INTEGERS, Table, pack


@pytest.mark.parametrize("command", ["EMB.MSET", "EMB.MERGE"])
def test_a_refused_batch_changes_nothing(raw, table, command):
    table.mset([1], [[1, 2]])
    before = table.contents()
    good, ids, rows = [1, "[5,5]", 2, "[6,6]"], pack([1, 2]), pack([5, 5, 6, 6], "f32")
    assert "expected 2 values, got 3" in raw.error(command, "t", *good, 3, "[7,8,9]")
    for args in [
        [*good, "x", "[7,8]"],
        [*good, 3],
        [*good, 3, "[7,nan]"],
        [*good, 3, "[-inf,8]"],
        [*good, 3, "[7,1e39]"],
        [*good, "AS", "f24"],
        [*good, "SCALE", "nan"],
        [*good, "ONCE", "w"],
        ["BLOB", ids],
        ["BLOB", ids[:-1], rows],
        ["BLOB", ids, rows[:-4]],
        ["BLOB", ids, rows + rows],
        ["BLOB", ids, rows, "AS", "f64"],
        ["BLOB", ids, rows, "SURPLUS"],
    ]:
        assert raw.error(command, "t", *args).startswith("ERR"), args
        assert table.contents() == before, args


def test_a_refused_lookup_or_delete_changes_nothing(raw, table):
    table.mset([1], [[1, 2]])
    for command in ["EMB.GET", "EMB.DEL"]:
        for args in [[1, 2, "x"], ["BLOB", pack([1, 2]) + b"\0"], [1, 2, "AS", "f24"]]:
            assert raw.error(command, "t", *args).startswith("ERR")
    assert table.contents().keys() == {1}


@pytest.mark.parametrize("dtype", FLOATS)
def test_one_nan_or_infinity_anywhere_refuses_a_large_batch(client, dtype):
    table = Table.create(client, "t", 19, dtype=dtype)
    for position, value in [(0, np.nan), (100_003, np.inf), (-1, -np.inf)]:
        rows = np.ones(10_000 * 19)
        rows[position] = value
        for write in [table.mset, table.merge]:
            with pytest.raises(ResponseError):
                write(np.arange(10_000), rows)
    assert table.count() == 0


def test_what_the_dtype_cannot_represent_is_refused(client):
    for dtype, value in [("i32", 1.5), ("i8", 128), ("i8", -129), ("u8", -1), ("u8", 256),
                         ("i16", 2**15), ("i32", 2**31), ("i64", 2**63), ("bool", 2),
                         ("f16", 1e9), ("bf16", 1e39), ("f32", 1e39)]:  # fmt: skip
        table = Table.create(client, dtype, 1, dtype=dtype)
        with pytest.raises(ResponseError, match=dtype):
            table.call("MSET", 1, f"[{value}]")
        with pytest.raises(ResponseError, match=dtype):
            table.mset([1], [[value]], dtype="f64")
        assert table.count() == 0


def test_a_bool_byte_must_be_0_or_1(client):
    table = Table.create(client, "t", 2, dtype="bool")
    with pytest.raises(ResponseError):
        table.call("MSET", "BLOB", pack([1]), b"\1\2")
    assert table.count() == 0


@pytest.mark.parametrize("dtype", INTEGERS)
def test_an_integer_sum_that_overflows_is_refused(client, dtype):
    limits = np.iinfo(DTYPES[dtype])
    table = Table.create(client, "t", 1, dtype=dtype)
    table.mset([1, 2], [[limits.max - 1], [limits.min]])
    before = table.contents()
    for args in ["1 [2]", "1 [1] 1 [1]", "1 [1] SCALE 2", "2 [-1]", f"4 [{limits.max}] 4 [1]"]:
        with pytest.raises(ResponseError):
            table.call("MERGE", 3, "[1]", *args.split())
        assert table.contents() == before, args
    table.call("MERGE", 1, "[1]")
    assert table.get([1]).tolist() == [[limits.max]]


@pytest.mark.parametrize("dtype", ["i8", "i16", "i32"])
def test_only_the_result_of_a_merge_has_to_fit(client, dtype):
    least, most = np.iinfo(DTYPES[dtype]).min, np.iinfo(DTYPES[dtype]).max
    table = Table.create(client, "t", 1, dtype=dtype)
    table.mset([1, 2], [[least], [5]])
    table.merge([1, 2, 1, 2], [[most], [1], [most], [2]])
    assert table.get([1, 2]).tolist() == [[most - 1], [8]]
    with pytest.raises(ResponseError, match=f"id 2 would overflow {dtype}"):
        table.merge([1, 2, 2], [[-1], [most], [most]])
    assert table.get([1, 2]).tolist() == [[most - 1], [8]]
    assert table.info()["overflows"] == 0


def test_an_integer_table_merges_whole_numbers_of_any_size(client):
    table = Table.create(client, "t", 1, "INIT", "CONSTANT", -100, dtype="i8")
    table.call("MERGE", 1, "[200]")
    for args in ["1 [0.5]", "1 [2] SCALE 0.5"]:
        with pytest.raises(ResponseError):
            table.call("MERGE", *args.split())
    assert table.get([1]).tolist() == [[100]]


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_float_sum_that_overflows_stays_finite_and_is_counted(client, dtype):
    most = float(ml_dtypes.finfo(DTYPES[dtype]).max)
    table = Table.create(client, "t", 3, "INIT", "ZEROS", dtype=dtype)
    row = [most, -most, 1]
    table.merge([1], [row])
    assert table.info()["overflows"] == 0
    table.merge([1], [row])
    assert table.info()["overflows"] == 2
    table.merge([2, 2], [row, row])
    table.merge([3], [row], "SCALE", 2)
    assert table.get([1, 2, 3], dtype="f64").tolist() == [[most, -most, 2]] * 3
