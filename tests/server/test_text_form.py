"""Ids and vectors as people type them."""

import numpy as np

from support.table import INT64_MIN, Table


def test_a_vector_may_be_spelled_in_any_documented_way(raw):
    raw.call("EMB.CREATE", "t", "DIM", 3)
    spellings = ["[1,2.5,-3]", "1,2.5,-3", "1 2.5 -3", "[1 2.5 -3]", "[ 1. ,  25e-1, -3.0 ]"]
    for id_, text in enumerate(spellings):
        assert raw.call("EMB.MSET", "t", id_, text) == "OK", text
        assert raw.call("EMB.GET", "t", id_) == [b"[1,2.5,-3]"]


def test_a_vector_split_at_its_spaces_is_joined(raw, table):
    assert raw.call(*"EMB.MSET t 1 [1, 2] 2 [ 3 4 ] 3 [5,6] ONCE w 1".split(" ")) == "OK"
    assert raw.call("EMB.GET", "t", 1, 2, 3) == [b"[1,2]", b"[3,4]", b"[5,6]"]


def test_replies_have_the_fewest_digits_that_read_back(client, rng):
    for dtype in ["f16", "f32", "f64"]:
        table = Table.create(client, dtype, 500, dtype=dtype)
        table.mset([1], rng.normal(size=(1, 500)))
        [text] = table.call("GET", 1)
        shortest = [np.format_float_scientific(value, unique=True) for value in table.get([1])[0]]
        assert list(map(float, text[1:-1].split(b","))) == list(map(float, shortest))


def test_text_keeps_all_64_bits_of_an_integer(client):
    table = Table.create(client, "t", 3, dtype="i64")
    values = [INT64_MIN, 2**53 + 1, 2**63 - 1]
    table.call("MSET", 1, str(values))
    assert table.get([1]).tolist() == [values]
    assert table.call("GET", 1) == [b"[%d,%d,%d]" % tuple(values)]


def test_unsigned_ids_name_the_same_bits_and_come_back_signed(raw, table):
    raw.call("EMB.MSET", "t", 2**64 - 1, "[1,1]", 2**63, "[2,2]")
    assert table.peek([-1, INT64_MIN]).tolist() == [[1, 1], [2, 2]]
    assert sorted(map(int, raw.call("EMB.SCAN", "t", 0, "COUNT", 100)[1])) == [INT64_MIN, -1]


def test_text_forms_of_the_other_row_commands(raw, table):
    assert raw.call("EMB.MERGE", "t", 1, "[1,2]", 1, "[3,4]", "SCALE", 0.5) == "OK"
    assert raw.call("EMB.PEEK", "t", 1, 2) == [b"[2,3]", b"[0,0]"]
    assert raw.call("EMB.EXISTS", "t", 1, 2) == [1, 0]
    assert raw.call("EMB.DEL", "t", 1, 2) == 1


def test_a_bad_id_is_refused_and_shown(raw, table):
    for id_ in [2**64, INT64_MIN - 1, "1.5", "1e3", "0x10", "12abc", "--1", "", "user:1"]:
        message = raw.error("EMB.GET", "t", 1, id_)
        assert message.startswith("ERR") and str(id_) in message
    assert table.count() == 0


def test_a_bad_vector_is_refused(raw, table):
    for text in ["", "[]", "[1]", "[1,2,3]", "[1,2", "1,2]", "[1,,2]", "[[1,2]]", "[1,x]",
                 "[1,2]x", "[1;2]", "[1,2\0]", "[1.5.2]", "[1-2]"]:  # fmt: skip
        assert raw.error("EMB.MSET", "t", 1, text).startswith("ERR"), text
    assert table.count() == 0
