"""Checkpoints, swaps and the change feed, through libembstore."""

from contextlib import suppress

import numpy as np
import pytest

import embstore
from client.proxy import Cut, Proxy, unchanged
from support.threads import meanwhile
from support.wait import wait_until


def test_an_open_table_follows_a_restore(store, table):
    table.mset([1], [[1, 2]])
    store.save_checkpoint("c", ["t"])
    table.mset([1], [[3, 4]])
    assert table.get([1]).tolist() == [[3, 4]]
    store.restore_checkpoint("c")
    assert table.get([1]).tolist() == [[1, 2]]
    assert store.list_checkpoints() == ["c"]
    assert [store.drop_checkpoint("c"), store.drop_checkpoint("c")] == [True, False]


@pytest.mark.parametrize("then", ["nothing", "kill", "restart"])
def test_a_write_that_was_lost_before_a_restore_is_not_applied_after_it(server, store, table, then):
    store.save_checkpoint("c")

    def lose_it_and_restore(_):
        proxy.requests = unchanged
        server.raw().call("EMB.CHECKPOINT", "RESTORE", "c")
        if then == "kill":
            server.kill()
            server.start()
        elif then == "restart":
            server.restart()
        raise Cut

    def lose_it(_):
        proxy.requests = unchanged
        raise Cut

    def resend_a_later_one():
        """One that is within a round trip of the restore is refused too."""
        proxy.requests = lose_it
        with suppress(embstore.Error):
            remote.merge([1], [[2, 2]])
            return True

    with Proxy(server) as proxy, embstore.connect(proxy.address, shared_memory="off") as trainer:
        remote = trainer.table("t")
        remote.peek([1])  # so that the next request is the write
        proxy.requests = lose_it_and_restore
        with pytest.raises(embstore.Error, match="before the table was restored"):
            remote.merge([1], [[1, 1]])
        wait_until(resend_a_later_one)
    assert table.peek([1]).tolist() == [[2, 2]]


def test_a_read_that_fails_because_of_a_swap_is_repeated(store):
    def swap(model):
        store.create("new", dim=1, init="none").mset([model], [[model]])
        store.swap_in({"new": "t"})
        return model

    models = [swap(1)]
    table = store.table("t")

    def read():
        id_ = models[-1]
        if id_ == 1:
            models.append(swap(2))
        return table.peek(id_).item()

    assert store.from_one_model([table], read) == 2
    with pytest.raises(embstore.RequestError):
        store.from_one_model([table], lambda: table.peek(1))


def test_changes_come_as_arrays_until_a_resync(store, table):
    table.mset([1, 2], [[1, 2], [3, 4]])
    first = table.changes(count=1)
    second = table.changes(first.cursor)
    assert (first.is_copying, second.is_copying, second.is_current) == (True, False, True)
    table.mset([3], [[5, 6]])
    store.command("EMB.DEL", "t", 1)
    last = table.changes(second.cursor, dtype="f16")
    assert (last.ids.tolist(), last.rows.tolist(), last.deleted.tolist()) == ([3], [[5, 6]], [1])
    assert last.rows.dtype == np.float16
    store.create("new", dim=2)
    store.swap_in({"new": "t"})
    with pytest.raises(embstore.ResyncError):
        table.changes(last.cursor)


@pytest.mark.parametrize("shared_memory", ["required", "off"])
def test_a_reader_gets_all_its_tables_from_one_model(server, store, shared_memory):
    def swap(model):
        for name in "ab":
            store.create(f"new {name}", dim=1).mset([1], [[model]])
        store.swap_in({"new a": "a", "new b": "b"})

    swap(0)
    with embstore.connect(server.unix_address, shared_memory=shared_memory) as reader:
        a, b = tables = reader.table("a"), reader.table("b")
        swaps_in_between = [2, 1]

        def read():
            first = a.peek(1).item()
            if swaps_in_between:
                swap(swaps_in_between.pop())
            return first, b.peek(1).item()

        assert reader.from_one_model(tables, read) == (2, 2)
        models, seen = iter(range(3, 2**24)), set()
        with meanwhile(lambda: swap(next(models))):
            while len(seen) < 30:
                seen.add(reader.from_one_model(tables, read))
        assert all(first == second for first, second in seen)


def test_over_shared_memory_a_stamp_needs_no_server(server, store, table):
    from_server = store.model_stamp([table])
    table.peek(1)
    with server.frozen():
        assert store.model_stamp([table]) == from_server
