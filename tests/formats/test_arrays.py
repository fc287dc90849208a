"""safetensors and .npy, against their own libraries."""

import io

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from support.table import DTYPES, EDGE_IDS, Table
from support.tool import by_id

ROWS = np.arange(12, dtype=np.float32).reshape(4, 3) / 7


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def test_every_dtype_goes_through_safetensors_bit_for_bit(tool, rng):
    for name, dtype in DTYPES.items():
        rows = (rng.random((len(EDGE_IDS), 5)) * 100).astype(dtype)
        save_file({"ids": np.array(EDGE_IDS), "values": rows}, tool.folder / "in.safetensors")
        table = tool.load("in.safetensors", table=name)
        assert (table.dtype, table.contents()) == (name, by_id(EDGE_IDS, rows))
        saved = load_file(tool.save("out.safetensors", table=name))
        assert saved["values"].dtype == dtype
        assert by_id(saved["ids"], saved["values"]) == by_id(EDGE_IDS, rows)


def test_a_tensor_is_chosen_by_name_and_invents_no_vector(tool):
    save_file({"a": ROWS, "b": ROWS + 1}, tool.folder / "m.safetensors")
    assert "'a' [4, 3], 'b' [4, 3]" in tool.refuses("import", "t", "m.safetensors")
    table = tool.load("m.safetensors", "--tensor", "b")
    assert table.contents() == by_id(range(4), ROWS + 1)
    assert table.info()["init"] == b"NONE"


def test_the_initializer_and_seed_travel_in_safetensors(tool):
    table = Table.create(tool.client, "t", 3, "INIT", "NORMAL", 0, 1, "SEED", -9)
    table.get([1, 2])
    copy = tool.load(tool.save("t.safetensors"), table="copy")
    assert np.array_equal(copy.peek([1, 77]), table.peek([1, 77]))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("endian", ["<", ">"])
def test_npy_is_read_in_any_order_and_endianness(tool, rng, order, endian):
    for code in ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "b1"]:
        rows = (rng.random((9, 4)) * 100).astype(code)
        tool.write("a.npy", npy(np.asarray(rows, endian + code, order=order)))
        assert tool.load("a.npy", table=code).contents() == by_id(range(9), rows)


def test_a_fortran_array_of_many_pieces_keeps_its_rows_together(tool, rng):
    rows = rng.random((9000, 300), np.float32)
    table = tool.load(tool.write("a.npy", npy(np.asfortranarray(rows))))
    assert np.array_equal(table.peek(range(9000)), rows)


@pytest.mark.parametrize("version", [(2, 0), (3, 0)])
def test_later_npy_versions_are_read(tool, version):
    with (tool.folder / "a.npy").open("wb") as file:
        np.lib.format.write_array(file, ROWS, version)
    assert tool.load("a.npy").contents() == by_id(range(4), ROWS)


def test_ids_come_from_an_array_of_any_integers(tool):
    tool.write("a.npy", npy(ROWS))
    for code in ["<i8", ">i8", "<u8", ">i4", "<u4", "<i2", "i1", "u1"]:
        limits = np.iinfo(np.dtype(code).newbyteorder("="))
        ids = np.array([limits.min, limits.max, 5, 6], code)
        table = tool.load("a.npy", "--ids", tool.write("ids.npy", npy(ids)), "--replace")
        assert table.contents() == by_id(ids.astype(np.int64), ROWS)


def test_rows_are_exported_in_the_order_of_their_ids(tool, rng):
    rows = rng.random((20_000, 16), np.float32)
    ids = np.concatenate([np.arange(100), 100 + rng.permutation(19_900)])
    Table.create(tool.client, "t", 16).mset(ids, rows[ids])
    assert np.array_equal(np.load(tool.save("a.npy")), rows)
    assert np.array_equal(load_file(tool.save("a.safetensors"))["values"], rows)


def test_npy_never_loses_ids_silently(tool):
    Table.create(tool.client, "t", 3).mset(EDGE_IDS[:4], ROWS)
    assert "add --ids" in tool.refuses("export", "t", "a.npy")
    rows = np.load(tool.save("a.npy", "--ids", "ids.npy"))
    assert by_id(np.load(tool.folder / "ids.npy"), rows) == by_id(EDGE_IDS[:4], ROWS)


def test_an_empty_table_keeps_its_shape(tool):
    Table.create(tool.client, "t", 3, dtype="i16")
    assert np.load(tool.save("a.npy")).shape == (0, 3)
    for file, flags in [("a.npy", []), ("a.safetensors", []), ("a.vec", []), ("a.snapshot", [])]:
        copy = tool.load(tool.save(file, *flags), table=file)
        assert (copy.dim, copy.count()) == (3, 0)


def test_dtype_converts_both_ways(tool):
    tool.write("a.npy", npy(ROWS))
    assert tool.load("a.npy", "--dtype", "f16").contents() == by_id(range(4), ROWS, np.float16)
    assert np.array_equal(np.load(tool.save("b.npy", "--dtype", "f64")), ROWS.astype(np.float16))
    tool.run("import", "q", "a.npy", "--dtype", "q8")
    assert Table(tool.client, "q", 3).info()["dtype"] == b"q8"
    assert np.allclose(np.load(tool.save("q.npy", table="q")), ROWS, atol=2 / 7 / 255)


WITH_NAN = np.ones((30_000, 8), np.float32)
WITH_NAN[29_000, 5] = np.nan


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (npy(ROWS)[:-1], [], "truncated: its header describes 176 bytes, but it has 175"),
        (npy(ROWS)[:40], [], "truncated"),
        (npy(ROWS) + b"x", [], "too long"),
        (npy(ROWS).replace(b"(4, 3), }   ", b"(4000, 3), }"), [], "truncated"),
        (b"PK\x03\x04" + bytes(40), [], "zip archive"),
        (npy(ROWS[0]), [], "expected 2 axes, got 1"),
        (npy(np.ones((2, 2, 2))), [], "expected 2 axes, got 3"),
        (npy(ROWS.astype(complex)), [], "got the dtype '<c16'"),
        (npy(ROWS.astype(object)), [], "got the dtype '|O'"),
        (npy(ROWS.astype(np.uint32)), [], "cannot hold its dtype, 'u4'"),
        (npy(WITH_NAN), [], "id 29000: expected a finite value, got nan, column 5"),
        (npy(ROWS * 1e9), ["--dtype", "f16"], "id 0: expected a number within the range of f16"),
        (npy(ROWS), ["--dtype", "i8"], "id 0: expected a whole number"),
        (npy(ROWS), ["--ids", "a.npy"], "expected integers as ids"),
        (npy(np.ones((4, 3), int)), ["--ids", "a.npy"], "one id for each of 4 rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_array_is_refused_with_its_name_and_the_cause(tool, content, flags, cause):
    message = tool.refuses("import", "t", tool.write("a.npy", content), *flags)
    assert message.startswith("embstore: a.npy: ")
    assert cause in message


def test_the_ids_are_not_exported_to_the_file_of_the_values(tool, table):
    table.get([7])
    assert "--ids to name another file" in tool.refuses("export", "t", "a.npy", "--ids", "./a.npy")
