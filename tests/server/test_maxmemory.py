"""At maxmemory, writes that need memory are refused and nothing is dropped."""

import itertools
from contextlib import suppress

import numpy as np
import pytest
from redis.exceptions import OutOfMemoryError

from support.resp import Error, encode
from support.table import Table, pack
from support.wait import wait_until

LIMIT_BYTES = 64 << 20
DIM, BATCH = 256, 256


@pytest.fixture
def server(start_server):
    return start_server("--maxmemory", LIMIT_BYTES, "--appendonly", "no")


def fill(table):
    """Stores ones under the ids from 0 up until a batch is refused. Returns how many fit."""
    for start in range(0, 2 * LIMIT_BYTES // (4 * DIM), BATCH):
        try:
            table.mset(np.arange(start, start + BATCH), np.ones((BATCH, DIM), np.float32))
        except OutOfMemoryError:
            return start
    raise AssertionError("the limit was never reached")


@pytest.fixture
def table(client):
    return Table.create(client, "t", DIM, "INIT", "CONSTANT", 7)


def test_rows_fill_most_of_the_limit_and_no_more(client, table):
    stored = fill(table)
    assert 0.7 * LIMIT_BYTES < stored * 4 * DIM < LIMIT_BYTES
    assert stored * 4 * DIM < client.info()["used_memory"] < 1.1 * LIMIT_BYTES
    assert table.count() == stored


def test_optimizer_state_counts(client):
    table = Table.create(client, "t", DIM, "OPTIMIZER", "ADAM")
    assert fill(table) * 3 * 4 * DIM < LIMIT_BYTES


def test_a_batch_refused_for_memory_changes_none_of_its_rows(table):
    stored = fill(table)
    ids = np.arange(stored - 5, stored + BATCH)
    for write in [table.mset, table.merge]:
        with pytest.raises(OutOfMemoryError, match="maxmemory"):
            write(ids, np.full((len(ids), DIM), 2))
    assert table.count() == stored
    assert (table.peek(ids[:5]) == 1).all()


def test_a_lookup_at_the_limit_returns_initial_values_and_counts_the_skip(table):
    stored = fill(table)
    assert (table.get(np.arange(-4096, 0)) == 7).all()
    assert table.info()["skipped"] == 4096 - (table.count() - stored) > 0


def test_reads_updates_deletes_and_saves_work_at_the_limit(server, client, table):
    stored = fill(table)
    assert (table.get(range(4096)) == 1).all()
    table.merge([0], np.ones((1, DIM)))
    assert client.save()
    assert table.delete(range(1, 4097)) == 4096
    table.mset(range(-BATCH, 0), np.ones((BATCH, DIM)))

    table = table.via(server.restart().client())
    assert table.count() == stored - 4096 + BATCH
    assert (table.get([0]) == 2).all()


@pytest.mark.parametrize("saved_share", [0.6, 1])
def test_a_full_server_starts_again_within_the_same_limit(start_server, saved_share):
    """With narrow rows the index counts, and it comes back in another size than it grew to."""
    server = start_server("--maxmemory", 24 << 20)
    client = server.client()
    table, step = Table.create(client, "t", 1), 10_000
    with suppress(OutOfMemoryError):
        for start in itertools.count(0, step):
            table.mset(np.arange(start, start + step), np.ones((step, 1), np.float32))
            if start == int(saved_share * 100) * step and saved_share < 1:
                client.save()
    if saved_share == 1:
        client.save()
    server.kill()
    table = table.via(server.start().client())
    assert table.count() == start
    assert (table.peek(range(100_000)) == 1).all()


def test_a_save_needs_none_of_the_memory_that_clients_can_fill(start_server):
    """Every writer's name is remembered, until even the margins past the limit are full."""
    server = start_server("--maxmemory", 16 << 20, "--appendonly", "no")
    raw = server.raw()
    for name in range(30):
        raw.call("EMB.CREATE", name, "DIM", 1)
    marks = b"".join(b"EMB.DEL ? 1 ONCE %d 1\r\n" % writer for writer in range(65_536))
    for name in range(30):
        raw.send(marks.replace(b"?", b"%d" % name) + encode("ECHO", "end"))
        if any(line.startswith(b"-OOM") for line in list(iter(raw.stream.readline, b"end\r\n"))):
            break
    # The pipeline's own buffers have left a little room.
    replies = (raw.call("EMB.DEL", 29, 1, "ONCE", f"late {i}", 1) for i in range(65_536))
    assert next(reply for reply in replies if reply != 0).message.startswith("OOM")
    assert raw.call("SAVE") == "OK"
    assert raw.call("EMB.DROP", 0) == 1
    server.kill()
    assert server.start().client().dbsize() == 30
    server.kill()


def test_dropping_a_table_gives_its_memory_back(client, table):
    stored = fill(table)
    table.call("DROP")
    wait_until(lambda: client.info()["used_memory"] < LIMIT_BYTES / 4)
    assert fill(Table.create(client, "next", DIM)) > 0.9 * stored


def test_client_buffers_count_until_the_client_leaves(raw, client):
    def used_bytes():
        return client.info()["used_memory"]

    idle_bytes = used_bytes()
    raw.send(encode("ECHO", bytes(24 << 20))[:-10])
    wait_until(lambda: used_bytes() > idle_bytes + (20 << 20))
    raw.close()
    wait_until(lambda: used_bytes() < idle_bytes + (8 << 20))


def test_a_request_or_reply_far_beyond_the_limit_is_refused(raw, table):
    assert raw.error("EMB.PEEK", "t", "BLOB", pack(range(500_000))).startswith("OOM")
    with suppress(ConnectionError):
        raw.send(encode("ECHO", bytes(4 * LIMIT_BYTES)))
    assert raw.read().code == "OOM"
    assert table.count() == 0


def test_a_transaction_cannot_queue_without_end(raw, table):
    raw.call("MULTI")
    replies = (raw.call("ECHO", bytes(1 << 20)) for _ in range(4 * LIMIT_BYTES >> 20))
    assert any(isinstance(reply, Error) for reply in replies)
