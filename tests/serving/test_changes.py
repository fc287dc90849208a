"""EMB.CHANGES."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from redis import ResponseError

from support.table import Table
from support.threads import meanwhile
from support.wait import wait_until


class Follower:
    """Keeps the rows by id, as Table.contents gives them."""

    def __init__(self, table):
        self.table, self.cursor, self.rows = table, 0, {}

    def page(self, count=65536):
        self.cursor, ids, rows, deleted = self.table.call("CHANGES", self.cursor, "COUNT", count)
        ids, deleted = (np.frombuffer(blob, np.int64).tolist() for blob in (ids, deleted))
        assert len({*ids, *deleted}) == len(ids) + len(deleted) <= count
        size = len(rows) // max(len(ids), 1)
        self.rows |= {id_: rows[i * size : (i + 1) * size] for i, id_ in enumerate(ids)}
        for id_ in deleted:
            self.rows.pop(id_, None)
        return ids, deleted

    def catch_up(self, count=65536):
        """Gives all the ids written, and all those deleted, sorted."""
        pages = [self.page(count)]
        while not self.cursor.endswith(b"0"):
            pages.append(self.page(count))
        return tuple(sorted(id_ for page in pages for id_ in page[part]) for part in (0, 1))


@pytest.fixture
def follower(table):
    made = Follower(table)
    made.catch_up()
    return made


def fill(table, ids, value=1):
    table.mset(ids, np.full((len(ids), table.dim), value))


def test_from_zero_every_row_comes_once(table):
    fill(table, range(100))
    assert Follower(table).catch_up(7) == (list(range(100)), [])


def test_every_kind_of_write_shows_and_reads_do_not(table, follower):
    fill(table, [1, 2, 3, 4, 5])
    follower.catch_up()
    table.merge([1], [[1, 1]])
    table.call("PUSH", 2, "[1,1]")
    table.get([3, 6])
    table.peek([7])
    table.delete([4, 8])
    assert follower.catch_up() == ([1, 2, 6], [4])
    assert follower.rows == table.contents()
    assert follower.catch_up() == ([], [])


def test_an_id_written_often_comes_once_however_small_the_pages(table, follower):
    for value in range(3):
        fill(table, range(5000), value)
    assert follower.catch_up(999) == (list(range(5000)), [])
    assert set(follower.rows.values()) == {np.float32([2, 2]).tobytes()}


def test_a_cursor_can_be_used_again(table, follower):
    fill(table, [1, 2])
    cursor = follower.cursor
    assert table.call("CHANGES", cursor) == table.call("CHANGES", cursor)


def test_evicted_and_expired_ids_come_as_deleted(client):
    table = Table.create(client, "t", 2, "MAXROWS", 3, "EVICT", "LRU")
    follower = Follower(table)
    for id_ in range(3):
        fill(table, [id_])
    follower.catch_up()
    fill(table, [3])
    assert follower.catch_up() == ([3], [0])
    table.call("ALTER", "TTL", 1)
    wait_until(lambda: table.count() == 0)
    assert follower.catch_up() == ([], [1, 2, 3])


def test_following_is_no_lookup(table, follower):
    fill(table, [1])
    follower.catch_up()
    assert table.info()["hits"] == 0


@pytest.mark.parametrize("event", ["restore", "swap", "recreation", "restart"])
def test_a_cursor_of_another_table_gets_resync(server, client, table, follower, event):
    if event == "restore":
        client.execute_command("EMB.CHECKPOINT", "SAVE", "c")
        client.execute_command("EMB.CHECKPOINT", "RESTORE", "c")
    elif event == "swap":
        Table.create(client, "new", 2).call("RENAME", "t", "REPLACE")
    elif event == "recreation":
        table.call("DROP")
        Table.create(client, "t", 2)
    else:
        follower.table = table.via(server.restart().client())
    Follower(follower.table).catch_up()
    with pytest.raises(ResponseError, match=r"^RESYNC"):
        follower.page()


def test_a_table_forgets_a_follower_that_left_and_then_pays_nothing(table):
    ids = np.arange(100_000)
    fill(table, ids)
    alone = table.info()["bytes"]
    follower = Follower(table)
    follower.catch_up()
    fill(table, ids)
    assert table.info()["bytes"] > alone
    for _ in range(11):
        fill(table, ids)
    assert table.info()["bytes"] == alone
    Follower(table).page()
    with pytest.raises(ResponseError, match=r"^RESYNC"):
        follower.page()


def test_a_follower_that_keeps_up_outlasts_the_history(table, follower):
    ids = np.arange(1000)
    for value in range(12):
        fill(table, np.arange(100_000), value)
        while not (cursor := table.call("CHANGES", follower.cursor)[0]).endswith(b"0"):
            follower.cursor = cursor
        follower.cursor = cursor
    fill(table, ids)
    assert follower.catch_up() == (ids.tolist(), [])


@pytest.mark.parametrize("cursor", ["", "1", "-1", "x" * 82, "1" + "0" * 81])
def test_a_malformed_cursor_is_refused(table, cursor):
    with pytest.raises(ResponseError, match="expected 0 or a cursor"):
        table.call("CHANGES", cursor)


IDS = st.lists(st.integers(0, 30), max_size=12)


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from(["set", "get", "delete", 0, 1]), IDS), max_size=30))
def test_followers_at_any_pace_end_with_the_table(client, steps):
    client.execute_command("EMB.DROP", "t")
    table = Table.create(client, "t", 2, "MAXROWS", 16, "EVICT", "LRU")
    followers = [Follower(table), Follower(table)]
    for number, (step, ids) in enumerate(steps):
        if step == "set":
            fill(table, ids, number)
        elif isinstance(step, str):
            getattr(table, step)(ids)
        else:
            followers[step].page(len(ids) + 1)
    for follower in followers:
        follower.catch_up(3)
        assert follower.rows == table.contents()


def test_followers_end_with_the_table_after_concurrent_writers(server, client):
    table = Table.create(client, "t", 4, "MAXROWS", 3000, "EVICT", "LFU")

    def writer(seed):
        own, rng = table.via(server.client()), np.random.default_rng(seed)
        return lambda: (
            own.merge(rng.integers(0, 5000, 200), rng.random((200, 4))),
            own.delete(rng.integers(0, 5000, 20)),
        )

    first, second = (Follower(table.via(server.client())) for _ in range(2))
    with meanwhile(writer(1), writer(2), lambda: second.page(5000)):
        for _ in range(200):
            first.page(300)
    for follower in first, second:
        follower.catch_up()
        assert follower.rows == table.contents()
