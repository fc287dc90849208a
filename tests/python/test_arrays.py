"""Whatever form ids and rows come in, the answer is right or the call is refused."""

import ml_dtypes
import numpy as np
import pytest

import embstore


@pytest.fixture
def table(store):
    """Row i holds [i, -i], for i below 12."""
    table = store.create("t", dim=2, init="none")
    store.command("EMB.MSET", "t", *(w for i in range(12) for w in (i, f"[{i},{-i}]")))
    return table


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def test_ids_of_any_shape_and_integer_type_find_their_rows(table):
    grid = np.arange(12).reshape(3, 4)
    forms = [7, np.int8(7), [3, 1, 3], (4, 5), range(4), [[1, 2], [3, 4]], [], [[], []]]
    forms += [grid.astype(kind) for kind in ("i4", "u8", "u1", ">i8", "q", object)]
    forms += [grid.T, grid[:, ::2], grid[::-1], grid[:0], unaligned(grid), grid.reshape(2, 2, 3)]
    forms += [np.broadcast_to(5, (2, 3))]
    for ids in forms:
        numbers = np.array(ids, dtype=np.float32)
        expected = np.stack([numbers, -numbers], -1)
        np.testing.assert_array_equal(table.get(ids), expected, strict=True)
        np.testing.assert_array_equal(table.peek(ids), expected, strict=True)
        np.testing.assert_array_equal(table.exists(ids), numbers >= 0, strict=True)


def test_large_ids_keep_every_bit(table):
    table.mset([2**64 - 1, -(2**63), 2**63 + 1, 2**53 + 1], [[1, 1], [2, 2], [3, 3], [4, 4]])
    signed = np.array([-1, -(2**63), -(2**63) + 1, 2**53 + 1])
    assert table.get(signed)[:, 0].tolist() == [1, 2, 3, 4]
    assert table.get(signed.astype(np.uint64))[:, 0].tolist() == [1, 2, 3, 4]
    assert not table.exists(2**53)
    with pytest.raises(ValueError, match="got 18446744073709551616"):
        table.get([2**64])


@pytest.mark.parametrize("ids", [[1.0], 1.5, np.ones(2), ["1"], [None], np.array([True])])
def test_ids_that_are_not_integers_are_refused(table, ids):
    with pytest.raises(TypeError, match="expected integer ids"):
        table.get(ids)


def test_rows_of_any_layout_and_type_are_stored_by_value(table):
    rows = np.array([[1, 2], [3, 4]])
    forms = [rows.astype(kind) for kind in ("f2", "f8", ">f4", "i1", "u2", "u8")]
    forms += [rows.tolist(), np.asfortranarray(rows), unaligned(rows)]
    forms += [rows.astype(ml_dtypes.bfloat16)]
    for form in forms:
        table.mset([20, 21], form)
        table.merge([20, 21], form, scale=2)
        assert table.store.command("EMB.GET", "t", 20, 21) == [b"[3,6]", b"[9,12]"]
        table.delete([20, 21])
    table.mset([], [])


def test_rows_that_do_not_fit_change_nothing(store, table):
    with pytest.raises(ValueError, match=r"expected rows of shape \(2, 2\), got \(4,\)"):
        table.mset([1, 2], [9, 9, 9, 9])
    with pytest.raises(TypeError, match="got complex128"):
        table.mset([1], [[1j, 0]])
    with pytest.raises(embstore.RequestError):
        table.mset([1, 2], [[9, 9], [np.nan, 9]])
    assert table.get(1).tolist() == [1, -1]
    counts = store.create("counts", dim=1, dtype=np.int64)
    for value in (1.5, np.uint64(2**63)):
        with pytest.raises(embstore.RequestError):
            counts.mset([1], [[value]])


def test_out_is_filled_in_its_own_dtype(table):
    for dtype in (np.float32, np.float16, np.float64, ml_dtypes.bfloat16):
        out = np.zeros((1, 2, 2), dtype)
        assert table.get([[3, 4]], out=out) is out
        assert out.astype(float).tolist() == [[[3, -3], [4, -4]]]
        assert table.peek([3], dtype=dtype).dtype == dtype


def test_an_out_that_does_not_fit_is_refused(table):
    frozen = np.frombuffer(bytes(16), np.float32).reshape(2, 2)
    for out in (np.zeros((1, 2)), np.zeros((2, 4))[:, ::2], np.zeros((2, 2)).T, frozen):
        with pytest.raises(ValueError, match="expected out"):
            table.get([1, 2], out=out)
        assert not out.any()
    with pytest.raises(TypeError, match="got list"):
        table.get([1], out=[[0, 0]])
    with pytest.raises(TypeError, match="got >f4"):
        table.get([1], out=np.zeros((1, 2), ">f4"))


def test_rows_arrive_in_the_tables_dtype(store):
    arrives = {"f16": "f2", "bf16": "f4", "q8": "f4", "f64": "f8", "i8": "i1", "bool": "?"}
    for name, dtype in arrives.items():
        table = store.create(name, dim=2, dtype=name)
        table.mset(1, [0, 1])
        np.testing.assert_array_equal(table.get(1), np.array([0, 1], dtype), strict=True)


@pytest.mark.parametrize("used_before", [False, True])
def test_a_wider_table_of_the_same_name_overruns_nothing(store, table, used_before):
    if used_before:
        table.get([1])
    store.drop("t")
    wider = store.create("t", dim=64)
    with pytest.raises(embstore.RequestError, match="open it again"):
        table.get([1])
    assert wider.get([1]).shape == (1, 64)


def test_wider_optimizer_state_overruns_nothing(store):
    table = store.create("t", dim=8, optimizer="adagrad")
    store.drop("t")
    store.create("t", dim=8, optimizer="adam").get(range(9))
    with pytest.raises(embstore.RequestError, match="open it again"):
        list(table.scan(count=9, with_state=True))
