"""The log: what it brings back, and when a write is acknowledged."""

import os
import select
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.disk import COUNT, HOLD
from support.folder import everything, newest
from support.resp import encode
from support.table import Table
from support.threads import together
from support.wait import wait_until


@pytest.mark.parametrize("policy", ["always", "everysec", "no"])
def test_a_kill_loses_no_acknowledged_write(start_server, rng, policy):
    server = start_server("--appendfsync", policy)
    client = server.client()
    table = Table.create(client, "t", 4, "INIT", "NORMAL", 0, 1, dtype="bf16")
    table.get(range(100))
    table.merge(rng.integers(0, 200, 500), rng.standard_normal((500, 4)), "SCALE", 0.01)
    table.mset([5, 5], rng.standard_normal((2, 4)), dtype="f64")
    table.delete(range(50, 60))
    table.call("ALTER", "LR", 0.125)
    for name in ["dropped", "replaced"]:
        Table.create(client, name, 1).get([1])
    client.execute_command("EMB.DROP", "dropped")
    table.call("RENAME", "replaced", "REPLACE")
    before = everything(client)
    server.kill()
    assert everything(server.start().client()) == before


@pytest.mark.concurrent
@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_recovery_gives_the_same_bits_after_concurrent_writers(server, client, dtype):
    """Float sums depend on their order, so the log must hold the order that really happened."""
    table = Table.create(client, "t", 8, dtype=dtype)

    def write(seed):
        rng, mine = np.random.default_rng(seed), table.via(server.client())
        for turn in range(150):
            mine.merge(rng.integers(0, 300, 200), rng.standard_normal((200, 8)))
            mine.get(rng.integers(0, 400, 20))
            mine.delete(rng.integers(0, 400, 3))
            if seed == 0 and turn == 75:
                mine.client.save()

    together(write, range(4))
    before = everything(client)
    server.kill()
    assert everything(server.start().client()) == before


def test_a_log_cut_anywhere_loads_up_to_its_last_whole_request_and_says_so(server, client, table):
    log = newest(server.dir, "log")
    states = [(log.stat().st_size, everything(client))]
    for in_transaction in [False, True]:
        pipeline = client.pipeline(transaction=in_transaction)
        table.via(pipeline).merge([1, 2, 3], np.ones((3, 2)))
        if in_transaction:
            Table.create(pipeline, "u", 1).mset([1], [[1]])
        pipeline.execute()
        states.append((log.stat().st_size, everything(client)))
    server.kill()
    whole = log.read_bytes()
    for size in [*range(states[0][0] + 1, len(whole), 41), len(whole) - 24, len(whole) - 1]:
        log.write_bytes(whole[:size])
        end, expected = [state for state in states if state[0] <= size][-1]
        assert everything(server.start().client()) == expected
        assert end == size or f"{log} was cut short" in server.log
        server.kill()


def test_writes_after_a_cut_survive_the_next_crash(server, table):
    table.mset([1], [[1, 1]])
    table.mset(range(2, 100), np.ones((98, 2)))
    server.kill()
    log = newest(server.dir, "log")
    os.truncate(log, log.stat().st_size - 3)
    table.via(server.start().client()).mset([3], [[3, 3]])
    server.kill()
    assert table.via(server.start().client()).exists([1, 2, 3]) == [1, 0, 1]
    assert "cut short" not in server.log


def test_switching_appendonly_between_starts_loses_nothing(server, table):
    table.merge([1], [[1, 0]])
    server.kill()
    server.start("--appendonly", "no").kill()
    table.via(server.start("--appendonly", "no").client()).merge([1], [[10, 0]])
    table.via(server.restart("--appendonly", "yes").client()).merge([1], [[100, 0]])
    server.kill()
    assert table.via(server.start("--appendonly", "no").client()).get([1]).tolist() == [[111, 0]]


def test_lookups_of_existing_rows_do_not_touch_the_disk(new_disk):
    disk = new_disk("--appendfsync", "always")
    table = Table.create(disk.server.start().client(), "t", 2)
    table.mset(range(100), np.ones((100, 2)))
    disk.rule(COUNT)
    table.get(range(100))
    table.peek(range(200))
    assert disk.matched == 0


@pytest.mark.concurrent
def test_always_holds_replies_until_a_sync_that_the_waiters_share(new_disk):
    disk = new_disk("--appendfsync", "always", "--threads", 4)
    server = disk.server.start()
    table = Table.create(server.client(), "t", 1, "INIT", "ZEROS")
    disk.rule(HOLD, "sync")

    def merge(writer):
        return table.via(server.client()).merge([1], [[1]], "ONCE", writer, 1)

    with ThreadPoolExecutor(5) as pool:
        try:
            replies = [pool.submit(merge, writer) for writer in ["a", "a", "b", "c", "d"]]
            wait_until(lambda: disk.matched and table.peek([1]).tolist() == [[4]])
            assert not any(reply.done() for reply in replies)
        finally:
            disk.control.action = COUNT
        assert all(reply.result() for reply in replies)
    assert disk.matched <= 2


@pytest.mark.concurrent
def test_a_write_that_waits_for_disk_space_holds_up_no_reader(new_disk):
    disk = new_disk("--threads", 1)
    server = disk.server.start()
    table = Table.create(server.client(), "t", 1, dtype="i64")
    server.client().save()  # a new log has no space reserved
    disk.rule(HOLD, "reserve")
    writer = server.raw()
    try:
        writer.send(encode("EMB.MERGE", "t", 1, "[5]"))
        wait_until(lambda: disk.matched)
        assert table.peek([1]).tolist() == [[0]]
    finally:
        disk.mend()
    assert writer.read() == "OK"
    assert table.peek([1]).tolist() == [[5]]


@pytest.mark.concurrent
def test_everysec_makes_writers_wait_once_syncing_falls_behind(new_disk):
    disk = new_disk()
    server = disk.server.start()
    table = Table.create(server.client(), "t", 1, dtype="i64")
    disk.rule(HOLD, "sync")
    writer = server.raw()
    sent = 0

    def a_reply_is_withheld():
        nonlocal sent
        sent += 1
        writer.send(encode("EMB.MERGE", "t", 1, "[1]"))
        wait_until(lambda: table.peek([1]).tolist() == [[sent]])
        return not select.select([writer.socket], [], [], 0.5)[0] or not writer.read()

    wait_until(a_reply_is_withheld)
    disk.mend()
    assert writer.read() == "OK"


@pytest.mark.parametrize("policy", ["always", "everysec", "no"])
def test_pipelined_writes_share_system_calls_and_outlive_a_kill(new_disk, policy):
    disk = new_disk("--appendfsync", policy)
    server = disk.server.start()
    table = Table.create(server.client(), "t", 1, dtype="i64")
    raw = server.raw()
    disk.rule(COUNT, "write", path="log-0")
    raw.send(encode("EMB.MERGE", "t", 7, 1) * 3000)
    assert {raw.read() for _ in range(3000)} == {"OK"}
    server.kill()
    assert disk.matched < 300
    assert table.via(server.start().client()).peek([7]).tolist() == [[3000]]


@pytest.mark.concurrent
def test_writes_of_many_clients_at_once_are_all_answered_and_outlive_a_kill(start_server):
    server = start_server("--threads", 2)
    table = Table.create(server.client(), "t", 1, dtype="i64")
    clients = [server.raw() for _ in range(50)]
    for _ in range(40):
        for raw in clients:
            raw.send(encode("EMB.MERGE", "t", 7, 1))
        assert {raw.read() for raw in clients} == {"OK"}
    server.kill()
    assert table.via(server.start().client()).peek([7]).tolist() == [[2000]]
