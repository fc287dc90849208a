"""MULTI and EXEC."""

import numpy as np
import pytest

from support.resp import Error, encode
from support.table import Table, pack
from support.threads import meanwhile, together


def transact(raw, *commands):
    assert raw.call("MULTI") == "OK"
    for command in commands:
        assert raw.call(*(command.split() if isinstance(command, str) else command)) == "QUEUED"
    return raw.call("EXEC")


def test_exec_runs_the_commands_in_order(raw):
    replies = transact(
        raw, "EMB.CREATE t DIM 1", "EMB.MSET t 1 [1]", "EMB.MERGE t 1 [2]", "EMB.GET t 1", "PING"
    )
    assert replies == ["OK", "OK", "OK", [b"[3]"], "PONG"]
    assert transact(raw) == []


def test_large_commands_can_be_queued(raw, table, rng):
    ids, rows = pack(range(200_000)), pack(rng.random(400_000), "f32")
    replies = transact(raw, ["EMB.MSET", "t", "BLOB", ids, rows], ["EMB.GET", "t", "BLOB", ids])
    assert replies == ["OK", rows]


def test_nothing_runs_before_exec_or_after_discard(raw, table):
    raw.call("MULTI")
    raw.call("EMB.MSET", "t", 1, "[1,2]")
    assert table.count() == 0
    assert raw.call("DISCARD") == "OK"
    assert raw.error("EXEC") == "ERR EXEC without MULTI"
    assert raw.error("DISCARD") == "ERR DISCARD without MULTI"
    assert table.count() == 0


def test_an_open_transaction_holds_nobody_up(raw, table):
    raw.call("MULTI")
    raw.call("EMB.MERGE", "t", 1, "[1,1]")
    assert "nested" in raw.error("MULTI")
    table.mset([1], [[5, 5]])
    assert raw.call("EXEC") == ["OK"]
    assert table.get([1]).tolist() == [[6, 6]]


def test_a_failing_command_does_not_roll_the_others_back(raw, table):
    first, failed, last = transact(raw, "EMB.MSET t 1 1,1", "EMB.MSET t 2 2", "EMB.MSET t 3 3,3")
    assert (first, last) == ("OK", "OK") and isinstance(failed, Error)
    assert table.exists([1, 2, 3]) == [1, 0, 1]


def test_a_command_that_cannot_be_queued_aborts_the_transaction(raw, table):
    for command in ["NONSENSE", "EMB.GET", "SAVE", "BGSAVE"]:
        raw.call("MULTI")
        raw.call("EMB.MSET", "t", 1, "[1,2]")
        assert raw.error(command).startswith("ERR")
        assert raw.error("EXEC").startswith("EXECABORT")
    assert table.count() == 0


@pytest.mark.concurrent
def test_no_other_write_runs_between_a_transactions_commands(server, raw, table):
    other = table.via(server.client())
    with meanwhile(lambda: other.merge([1], [[1, 1]])):
        for _ in range(200):
            replies = transact(
                raw, "EMB.MSET t 1 0,0", ["EMB.PEEK", "t", "BLOB", bytes(40_000)], "EMB.GET t 1"
            )
            assert replies[-1] == [b"[0,0]"]


@pytest.mark.concurrent
def test_a_stream_of_transactions_does_not_starve_other_writers(server, client):
    table, crowd, each = Table.create(client, "t", 1024), 6, 100
    slow = encode("EMB.POOL", "t", "SUM", str(list(range(1000, 2000))), "PEEK")
    transaction = encode("MULTI") + encode("EMB.PUSH", "t", "BLOB", "", "") + slow + encode("EXEC")

    def work(role):
        if role == "transactions":
            mine = server.raw()
            mine.send(transaction * each)
            return [mine.read() for _ in range(4 * each)]
        steps = [0]
        while steps[-1] < crowd * each:
            table.delete([0])
            steps.append(table.info()["step"])
        return max(np.diff(steps))

    most_overtaking, *_ = together(work, ["single writes"] + ["transactions"] * crowd)
    assert most_overtaking < each


@pytest.mark.concurrent
def test_a_transactions_renames_become_visible_together(server, raw, client):
    for name in ["users", "items"]:
        Table.create(client, name, 1, "INIT", "ZEROS")
    reader = server.client()

    def read():
        users, items = (Table(reader, name, 1).peek([1]).item() for name in ["users", "items"])
        assert items >= users

    with meanwhile(read):
        for version in range(1, 101):
            for name in "ui":
                Table.create(client, name, 1, "INIT", "CONSTANT", version)
            delay = ["EMB.PEEK", "i", "BLOB", pack(np.arange(20_000))]
            replies = transact(
                raw, "EMB.RENAME u users REPLACE", delay, "EMB.RENAME i items REPLACE"
            )
            assert replies[::2] == ["OK", "OK"]
