"""Creating, describing, altering, renaming and dropping tables."""

import numpy as np
import pytest
from redis import ResponseError

from support.table import Table, as_dict


def info(raw, name="t"):
    return as_dict(raw.call("EMB.INFO", name))


def test_a_new_table_has_the_documented_defaults(raw):
    assert raw.call("EMB.CREATE", "t", "DIM", 3) == "OK"
    described = info(raw)
    assert described["dim"] == 3
    assert described["dtype"] == b"f32"
    assert described["init"].upper() == b"UNIFORM -0.05 0.05"
    assert described["optimizer"].upper() == b"SGD"
    assert float(described["lr"]) == 0.01
    assert (described["rows"], described["step"]) == (0, 0)


def test_info_counts_rows_and_their_bytes(client):
    table = Table.create(client, "t", 64)
    table.get(np.arange(50_000))
    assert table.count() == 50_000
    assert 50_000 * 256 <= table.info()["bytes"] < 2 * 50_000 * 256


def test_keywords_ignore_case_and_names_do_not(raw):
    assert raw.call("emb.create", "t", "dim", 1, "Dtype", "I8", "init", "constant", 4) == "OK"
    assert raw.call("Emb.Get", "t", 1) == [b"[4]"]
    assert raw.error("EMB.GET", "T", 1).startswith("NOTABLE")


def test_numpy_spellings_of_dtypes_are_aliases(raw):
    aliases = {"float32": "f32", "float16": "f16", "bfloat16": "bf16", "float64": "f64"}
    aliases |= {"int8": "i8", "int16": "i16", "int32": "i32", "int64": "i64", "uint8": "u8"}
    for alias, name in aliases.items():
        raw.call("EMB.CREATE", alias, "DIM", 1, "DTYPE", alias)
        assert info(raw, alias)["dtype"] == name.encode()


@pytest.mark.parametrize("dim", [1, 65_536])
def test_the_narrowest_and_widest_rows_work(client, rng, dim):
    table = Table.create(client, "t", dim, dtype="f64")
    rows = rng.normal(size=(3, dim))
    table.mset([1, 2, 3], rows)
    assert np.array_equal(table.get([1, 2, 3]), rows)


def test_a_bad_definition_is_refused_by_name_and_creates_nothing(raw):
    for options, culprit in [
        ("DTYPE f32", "DIM"),
        ("DIM 0", "65536"),
        ("DIM 65537", "65537"),
        ("DIM -1", "-1"),
        ("DIM 2.5", "2.5"),
        ("DIM 2 DTYPE f24", "f24"),
        ("DIM 2 COLOUR red", "COLOUR"),
        ("DIM 2 SEED", "SEED"),
        ("DIM 2 SEED x", "SEED"),
        ("DIM 2 INIT XAVIER", "XAVIER"),
        ("DIM 2 INIT UNIFORM 1", "UNIFORM"),
        ("DIM 2 INIT UNIFORM 2 1", "UNIFORM"),
        ("DIM 2 INIT NORMAL 0 -1", "NORMAL"),
        ("DIM 2 INIT CONSTANT nan", "nan"),
        ("DIM 2 DTYPE f16 INIT CONSTANT 1e9", "f16"),
        ("DIM 2 DTYPE i8 INIT CONSTANT 1.5", "i8"),
        ("DIM 2 OPTIMIZER LION", "LION"),
        ("DIM 2 OPTIMIZER SGD BETA1 0.9", "BETA1"),
    ]:
        message = raw.error("EMB.CREATE", "t", *options.split())
        assert message.startswith("ERR") and culprit.lower() in message.lower(), (options, message)
    assert raw.call("EMB.LIST") == []


def test_creating_again_with_the_same_or_fewer_options_changes_nothing(raw):
    options = ["DIM", 2, "DTYPE", "f16", "SEED", 5, "INIT", "NORMAL", 0, 1]
    raw.call("EMB.CREATE", "t", *options)
    raw.call("EMB.MSET", "t", 1, "[1,2]")
    before = info(raw)
    assert raw.call("EMB.CREATE", "t", *options) == "OK"
    assert raw.call("EMB.CREATE", "t", "DIM", 2) == "OK"
    assert raw.call("EMB.CREATE", "t", "INIT", "normal", "0.0", "1e0", "DIM", 2) == "OK"
    assert info(raw) == before
    assert raw.call("EMB.GET", "t", 1) == [b"[1,2]"]


def test_creating_again_with_another_value_names_both(raw):
    raw.call("EMB.CREATE", "t", "DIM", 17, "SEED", 555, "INIT", "ZEROS")
    for options, both in [
        ("DIM 33", ["17", "33"]),
        ("DIM 17 DTYPE f16", ["f32", "f16"]),
        ("DIM 17 SEED 666", ["555", "666"]),
        ("DIM 17 INIT CONSTANT 1", ["zeros", "constant 1"]),
        ("DIM 17 LR 0.5", ["0.01", "0.5"]),
    ]:
        message = raw.error("EMB.CREATE", "t", *options.split()).lower()
        assert all(value in message for value in both), message


def test_create_accepts_an_altered_option_as_it_was_or_as_it_is(raw):
    raw.call("EMB.CREATE", "t", "DIM", 2, "LR", 0.5)
    assert raw.call("EMB.ALTER", "t", "LR", 0.25, "STEP", 40) == "OK"
    assert raw.call("EMB.CREATE", "t", "DIM", 2, "LR", 0.25) == "OK"
    assert raw.call("EMB.CREATE", "t", "DIM", 2, "LR", 0.5) == "OK"
    assert raw.error("EMB.CREATE", "t", "DIM", 2, "LR", 0.125).startswith("ERR")
    assert (float(info(raw)["lr"]), info(raw)["step"]) == (0.25, 40)


def test_alter_refuses_what_would_change_the_rows(raw, table):
    before = info(raw)
    for options in ["DIM 3", "DTYPE f16", "SEED 1", "INIT CONSTANT 1", "LR 0.5 DIM 3", "LR"]:
        assert raw.error("EMB.ALTER", "t", *options.split()).startswith("ERR")
    assert info(raw) == before


def test_alter_gives_an_initializer_to_a_table_without_one(raw):
    raw.call("EMB.CREATE", "t", "DIM", 1, "INIT", "NONE")
    assert raw.call("EMB.ALTER", "t", "INIT", "CONSTANT", 7) == "OK"
    assert raw.call("EMB.GET", "t", 1) == [b"[7]"]


def test_list_and_drop(raw):
    for name in "abc":
        raw.call("EMB.CREATE", name, "DIM", 1)
    assert [raw.call("EMB.DROP", "b") for _ in range(2)] == [1, 0]
    assert sorted(raw.call("EMB.LIST")) == [b"a", b"c"]
    assert raw.call("DBSIZE") == 2


def test_a_dropped_name_starts_afresh(client, table):
    table.mset([1], [[5, 6]])
    table.call("DROP")
    assert Table.create(client, "t", 3, "INIT", "ZEROS").get([1]).tolist() == [[0, 0, 0]]


def test_every_command_says_notable_for_a_missing_table(raw):
    for command in ["GET 1", "PEEK 1", "EXISTS 1", "MSET 1 [1]", "MERGE 1 [1]", "DEL 1", "SCAN 0",
                    "INFO", "ALTER LR 1", "RENAME other"]:  # fmt: skip
        name, *args = command.split()
        message = raw.error(f"EMB.{name}", "absent", *args)
        assert message.startswith("NOTABLE") and "absent" in message


def test_a_renamed_table_keeps_its_rows_and_initial_values(client):
    old = Table.create(client, "old", 4)
    old.mset([1], [[1, 2, 3, 4]])
    expected = old.peek([1, 2])
    old.call("RENAME", "new")
    assert client.execute_command("EMB.LIST") == [b"new"]
    assert np.array_equal(Table(client, "new", 4).get([1, 2]), expected)


def test_rename_replaces_a_table_only_when_told(client, table):
    Table.create(client, "next", 1, "INIT", "CONSTANT", 9)
    with pytest.raises(ResponseError, match="REPLACE"):
        client.execute_command("EMB.RENAME", "next", "t")
    assert table.call("PEEK", 1) == [b"[0,0]"]
    client.execute_command("EMB.RENAME", "next", "t", "REPLACE")
    assert table.call("PEEK", 1) == [b"[9]"]
    assert client.execute_command("EMB.LIST") == [b"t"]


def test_renaming_a_table_onto_itself_loses_nothing(raw, table):
    table.mset([1], [[5, 6]])
    raw.call("EMB.RENAME", "t", "t", "REPLACE")
    assert table.get([1]).tolist() == [[5, 6]]
