"""Small writes whose frames are held, to share one system call, when something else comes."""

import itertools

import pytest

from support.disk import FAIL, HOLD
from support.resp import Error, encode
from support.table import Table
from support.wait import wait_until

ADD = encode("EMB.MERGE", "t", 7, 1)


def total_after_a_start(server):
    return Table(server.start().client(), "t", 1, "i64").peek([7]).item()


@pytest.mark.parametrize(
    ("commands", "total"),
    [
        (["SAVE"], 20),
        (["EMB.CHECKPOINT SAVE c", "EMB.MERGE t 7 100", "EMB.CHECKPOINT RESTORE c"], 20),
        (["EMB.CREATE new DIM 1 DTYPE i64", "EMB.SWAPIN new t"], 10),
    ],
)
def test_held_writes_keep_their_place_around(start_server, commands, total):
    server = start_server("--appendfsync", "no")
    Table.create(server.client(), "t", 1, dtype="i64")
    raw = server.raw()
    raw.send(ADD * 10 + b"".join(encode(*command.split()) for command in commands) + ADD * 10)
    assert {raw.read() for _ in range(20 + len(commands))} == {"OK"}
    server.kill()
    assert total_after_a_start(server) == total


def test_held_writes_outlive_a_stop_and_a_power_cut(new_disk):
    disk = new_disk("--appendfsync", "no", power_cuts=True)
    Table.create(disk.server.start().client(), "t", 1, dtype="i64")
    raw = disk.server.raw()
    raw.send(ADD * 10 + encode("SHUTDOWN", "NOSAVE"))
    assert raw.read_to_end() == b"+OK\r\n" * 10
    assert disk.server.wait() == 0
    disk.cut_power()
    assert total_after_a_start(disk.server) == 10


def test_a_resend_is_not_answered_while_its_original_is_held(new_disk):
    disk = new_disk("--appendfsync", "no")
    client = disk.server.start().client()
    table = Table.create(client, "t", 1, dtype="i64")
    write = "EMB.MERGE", "t", 7, 1, "ONCE", "writer", 1
    disk.rule(HOLD, "sync", path="checkpoints")
    disk.server.raw().send(encode(*write) + encode("EMB.CHECKPOINT", "SAVE", "c"))
    wait_until(lambda: disk.matched)
    assert table.count() == 1
    assert disk.server.raw().call(*write) == "OK"
    disk.server.kill()
    disk.mend()
    assert total_after_a_start(disk.server) == 1


@pytest.mark.concurrent
def test_any_write_to_the_log_may_fail_under_pipelines_and_a_rotation(new_disk):
    disk = new_disk("--appendfsync", "no", "--threads", 2)
    Table.create(disk.server.start().client(), "t", 1, dtype="i64")
    transaction = encode("MULTI") + ADD + encode("EXEC")
    total = 0
    for point in itertools.count(1):
        saver, plain, grouped = (disk.server.raw() for _ in range(3))
        disk.rule(FAIL, "write", path="log-", only=point)
        saver.send(ADD * 5 + encode("SAVE") + ADD * 5)
        plain.send(ADD * 10)
        grouped.send(transaction)
        replies = [saver.read() for _ in range(11)]
        del replies[5]
        replies += [plain.read() for _ in range(10)]
        executed = [grouped.read() for _ in range(3)][-1]
        replies.append(executed if isinstance(executed, Error) else executed[0])
        disk.server.kill()
        was_reached = disk.matched >= point
        disk.mend()

        least = total + replies.count("OK")
        unsure = sum(reply != "OK" and "unconfirmed" in reply.message for reply in replies)
        total = total_after_a_start(disk.server)
        assert least <= total <= least + unsure, replies
        if not was_reached:
            break
    assert point > 3
