"""Writes behave as if run one after another, and readers see whole rows."""

import numpy as np
import pytest

from support.resp import encode
from support.table import Table
from support.threads import meanwhile, together

pytestmark = pytest.mark.concurrent


@pytest.fixture
def server(start_server):
    return start_server("--threads", 4)


def test_16_clients_adding_1_ten_thousand_times_each_give_160_000(server, table):
    def add(raw):
        for _ in range(100):
            raw.send(encode("EMB.MERGE", "t", 7, "[1,-1]") * 100)
            assert raw.stream.read(500) == b"+OK\r\n" * 100

    together(add, [server.raw(unix=i % 2) for i in range(16)])
    assert table.get([7]).tolist() == [[160_000, -160_000]]


def test_racing_lookups_and_merges_of_new_rows_lose_nothing(server, client):
    table = Table.create(client, "t", 4, "INIT", "CONSTANT", 100)
    batches = np.split(np.arange(60_000), [10, 100, 200, 1000, 2000, 5000, 20_000])

    def work(worker):
        mine = table.via(server.client())
        for ids in batches:
            if worker % 2:
                mine.merge(ids, np.ones((len(ids), 4)))
            else:
                assert np.isin(mine.get(ids), [100, 101, 102, 103]).all()

    together(work, range(6))
    assert table.count() == 60_000
    assert (table.get(np.arange(60_000)) == 103).all()


def test_a_reader_sees_each_row_whole_and_every_acknowledged_write(server, client):
    table = Table.create(client, "t", 512, "INIT", "ZEROS")
    ids, acknowledged = np.arange(16), 0

    def read(reader):
        floor = acknowledged
        rows = reader.get(ids)
        assert (rows == rows[:, :1]).all()
        assert rows.min() >= floor

    first, second = table.via(server.client()), table.via(server.client())
    with meanwhile(lambda: read(first), lambda: read(second)):
        for version in range(1, 501):
            table.mset(ids, np.full((16, 512), version))
            acknowledged = version


def test_readers_find_their_rows_while_others_come_and_go(server, client):
    table = Table.create(client, "t", 1, "INIT", "NONE", dtype="i64")
    stable = np.arange(-2000, 0)
    table.mset(stable, stable)
    reader, scanner = table.via(server.client()), table.via(server.client())

    def read():
        assert np.array_equal(reader.peek(stable).ravel(), stable)
        passing = np.arange(0, 100_000, 50)
        rows = reader.peek(passing, "MISSING", "ZEROS").ravel()
        assert ((rows == passing) | (rows == 0)).all()

    def scan():
        ids, rows = map(np.concatenate, zip(*scanner.pages(5000), strict=True))
        assert np.array_equal(ids, rows.ravel())
        assert np.isin(stable, ids).all()

    with meanwhile(read, scan):
        for ids in np.arange(100_000).reshape(50, -1):
            table.mset(ids, ids)
            table.delete(ids[::2])


def test_a_model_is_swapped_under_readers_without_a_gap(server, client):
    Table.create(client, "live", 8, "INIT", "CONSTANT", 0)
    reader, creator = (Table(server.client(), "live", 8) for _ in range(2))

    def assert_one_model(rows):
        assert (rows == rows[0, 0]).all()

    with meanwhile(
        lambda: assert_one_model(reader.peek(range(500))),
        lambda: assert_one_model(creator.get(range(500))),
    ):
        for version in range(1, 101):
            model = Table.create(client, "next", 8, "INIT", "CONSTANT", version)
            model.get(range(250))
            model.call("RENAME", "live", "REPLACE")
    assert (reader.get(range(500)) == 100).all()


def test_a_table_can_be_dropped_under_its_writers(server, client):
    def write(raw):
        reply = raw.call("EMB.MERGE", "t", "BLOB", np.arange(3000).tobytes(), bytes(3000 * 32))
        assert reply == "OK" or reply.code == "NOTABLE"

    first, second = server.raw(), server.raw()
    with meanwhile(lambda: write(first), lambda: write(second)):
        for _ in range(100):
            table = Table.create(client, "t", 8, "INIT", "CONSTANT", 3)
            assert (table.get(range(100)) == 3).all()
            assert table.call("DROP") == 1


def test_every_worker_may_create_the_same_table(server, client):
    def work(worker):
        for name in range(30):
            Table.create(worker, name, 1, "INIT", "ZEROS").merge([1], [[1]])

    together(work, [server.client() for _ in range(6)])
    assert [Table(client, name, 1).get([1]).item() for name in range(30)] == [6] * 30
