"""ONCE makes a resend safe."""

import pytest
from redis import ResponseError

from support.resp import encode
from support.table import Table
from support.threads import together


def test_a_resend_is_applied_once_on_any_connection(server, table):
    for connection in [table, table, table.via(server.client())]:
        assert connection.merge([1], [[1, 2]], "ONCE", "w", 1) == b"OK"
    assert table.get([1]).tolist() == [[1, 2]]


def test_a_resend_does_not_undo_a_later_write(table):
    table.mset([1], [[1, 1]], "ONCE", "w", 1)
    table.mset([1], [[2, 2]])
    table.mset([1], [[1, 1]], "ONCE", "w", 1)
    assert table.get([1]).tolist() == [[2, 2]]


def test_a_resend_gets_the_first_reply(table):
    table.get([1, 2])
    assert table.delete([1, 2, 3], "ONCE", "w", 1) == 2
    table.get([1])
    assert table.delete([1, 2, 3], "ONCE", "w", 1) == 2
    assert table.exists([1, 2]) == [1, 0]


def test_a_resend_gets_the_first_reply_though_it_would_now_be_refused(client):
    table = Table.create(client, "t", 1, dtype="i8")
    for _ in range(2):
        assert table.merge([1], [[100]], "ONCE", "w", 1) == b"OK"
    assert table.get([1]).tolist() == [[100]]


def test_another_payload_or_a_lower_seq_is_an_error(raw, table):
    raw.call("EMB.MERGE", "t", 1, "[1,2]", "ONCE", "w", 5)
    for command in [
        "EMB.MERGE t 1 [1,3] ONCE w 5",
        "EMB.MERGE t 2 [1,2] ONCE w 5",
        "EMB.MERGE t 1 [1,2] SCALE 2 ONCE w 5",
        "EMB.MSET t 1 [1,2] ONCE w 5",
        "EMB.DEL t 1 ONCE w 5",
        "EMB.MERGE t 1 [1,2] ONCE w 4",
    ]:
        assert raw.error(*command.split()).startswith("ERR"), command
    assert table.peek([1, 2]).tolist() == [[1, 2], [0, 0]]


def test_each_writer_and_each_table_counts_alone(client, table):
    other = Table.create(client, "other", 2, "INIT", "ZEROS")
    for target, writer, seq in [
        (table, "a", 9),
        (table, "b", 1),
        (other, "a", 1),
        (table, "a", 99),
    ]:
        target.merge([1], [[1, 1]], "ONCE", writer, seq)
    assert table.get([1]).tolist() == [[3, 3]]
    assert other.get([1]).tolist() == [[1, 1]]


def test_a_refused_write_leaves_no_mark(client):
    table = Table.create(client, "t", 1, dtype="i8")
    with pytest.raises(ResponseError):
        table.merge([1, 1], [[100], [100]], "ONCE", "w", 2)
    table.merge([1], [[5]], "ONCE", "w", 1)
    table.merge([1], [[5]], "ONCE", "w", 2)
    assert table.get([1]).tolist() == [[10]]


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_marks_survive_a_restart(server, table, end):
    table.merge([1], [[1, 2]], "ONCE", "w", 1)
    getattr(server, end)()
    table = table.via(server.start().client())
    table.merge([1], [[1, 2]], "ONCE", "w", 1)
    assert table.get([1]).tolist() == [[1, 2]]


def test_the_65_536_most_recent_writers_are_remembered(raw, table):
    def merge_as(writers, seq):
        for start in range(0, len(writers), 4096):
            batch = writers[start : start + 4096]
            raw.send(b"".join(encode("EMB.MERGE", "t", 1, "1,0", "ONCE", w, seq) for w in batch))
            assert {raw.read() for _ in batch} == {"OK"}

    merge_as(range(65_536), 1)
    merge_as([0], 2)  # Now 1 is the least recent writer, so it makes way for the new one.
    merge_as(["new"], 1)
    merge_as([0], 2)
    merge_as(range(2, 65_536), 1)
    assert table.get([1]).tolist() == [[65_538, 0]]


@pytest.mark.concurrent
def test_a_resend_that_races_its_original_is_applied_once(server, table):
    def send_all(connection):
        for writer in range(300):
            connection.merge([1], [[1, 1]], "ONCE", writer, 1)

    together(send_all, [table.via(server.client()) for _ in range(4)])
    assert table.get([1]).tolist() == [[300, 300]]
