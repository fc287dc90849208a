"""ADMIT, MAXROWS, EVICT and TTL."""

import json
import time
from itertools import count

import numpy as np
import pytest
from redis import ResponseError

from support.table import Table
from support.wait import wait_until
from training.trainer import dump, pool, push, states_of


def create(client, *options, name="t"):
    return Table.create(client, name, 1, "INIT", "CONSTANT", 5, "LR", 1, *options)


def ones(ids):
    return np.ones((len(ids), 1))


def nudge(table, ids):
    return push(table, ids, ones(ids))


def stored(table):
    return sorted(table.contents())


def test_an_id_is_admitted_by_its_kth_occurrence_in_pushes(client):
    table = create(client, "ADMIT", 3)
    nudge(table, [1, 2, 2, 3, 3, 3])
    assert table.get([1, 2, 3, 4]).tolist() == [[5], [5], [2], [5]]
    assert pool(table, "SUM", [1, 1, 1, 4], [0]).tolist() == [[20]]
    nudge(table, [1, 2])
    table.mset([8], [[0]])
    table.merge([9], [[1]])
    assert table.get([1, 2]).tolist() == [[5], [4]]
    assert stored(table) == [2, 3, 8, 9]
    assert table.info()["skipped"] == 0


def test_many_waiting_ids_are_each_counted_exactly(client):
    table = create(client, "ADMIT", 3)
    for expected in (0, 0, 200_000):
        for ids in np.split(np.arange(200_000), 20):
            nudge(table, ids)
        assert table.count() == expected


def test_an_endless_stream_of_new_ids_admits_none_and_takes_bounded_memory(start_server):
    table = create(start_server("--appendonly", "no").client(), "ADMIT", 2)
    for ids in np.split(np.arange(5_000_000), 25):
        nudge(table, ids)
    assert table.count() == 0
    assert table.info()["bytes"] < 33 * 2**20
    for _ in range(2):
        nudge(table, np.arange(-1000, 0))
    assert table.count() > 990
    table.call("ALTER", "ADMIT", 0)
    assert table.info()["bytes"] < 2**20


def test_maxrows_alone_refuses_writes_and_lookups_store_nothing(client):
    table = create(client, "MAXROWS", 3)
    nudge(table, [1, 2, 3])
    before = dump(table)
    with pytest.raises(ResponseError, match="MAXROWS 3"):
        nudge(table, [1, 4])
    assert table.get([1, 4]).tolist() == [[4], [5]]
    assert dump(table) == before
    assert table.info()["skipped"] == 1
    table.delete([3])
    nudge(table, [1, 4])
    assert stored(table) == [1, 2, 4]


def test_a_batch_larger_than_maxrows_is_refused(client):
    table = create(client, "MAXROWS", 2, "EVICT", "LRU")
    nudge(table, [1, 2, 1, 2])
    with pytest.raises(ResponseError, match="at most 2 distinct ids"):
        nudge(table, [3, 4, 5])
    assert table.get([3, 4, 5]).tolist() == [[5]] * 3
    assert stored(table) == [1, 2]


@pytest.mark.parametrize("policy", ["LRU", "LFU"])
def test_eviction_follows_a_plain_model_through_restarts(server, rng, policy):
    table = create(server.client(), "MAXROWS", 600, "EVICT", policy)
    model, clock, evictions = {}, count(), 0  # by id: its writes, and when the last was
    for turn in range(300):
        ids = rng.integers(0, 1500, rng.integers(1, 100)).tolist()
        action = rng.choice(["push", "merge", "get", "pool", "delete"])
        if action == "delete":
            table.delete(ids[:10])
            model = {id_: key for id_, key in model.items() if id_ not in ids[:10]}
            continue
        if action in ("get", "pool"):
            table.get(ids) if action == "get" else pool(table, "SUM", ids, [0])
        else:
            nudge(table, ids) if action == "push" else table.merge(ids, ones(ids))
        for id_ in dict.fromkeys(ids):
            if id_ not in model or action in ("push", "merge"):
                writes = model.get(id_, (0, 0))[0] + (policy == "LFU")
                model[id_] = writes, next(clock)
        for id_ in sorted(set(model) - set(ids), key=model.get)[: max(len(model) - 600, 0)]:
            del model[id_]
            evictions += 1
        if turn % 50 == 49:
            server.kill() if turn % 100 == 49 else server.stop()
            table = table.via(server.start().client())
        assert stored(table) == sorted(model)
    assert evictions > 1000


def test_a_batch_may_replace_every_row(client):
    for size in (30, 100, 5000):
        table = create(client, "MAXROWS", size, "EVICT", "LRU", name=f"t{size}")
        for ids in np.split(np.arange(3 * size), 3):
            nudge(table, ids)
            assert stored(table) == ids.tolist()


def test_an_evicted_id_comes_back_fresh(client):
    table = create(client, "OPTIMIZER", "ADAGRAD", "MAXROWS", 1, "EVICT", "LRU")
    nudge(table, [1])
    nudge(table, [2])
    assert table.get([1]).tolist() == [[5]]
    assert states_of(table, [1]).tolist() == [[0]]
    assert table.info()["evictions"] == 2


def test_a_write_refused_for_memory_leaves_the_line_as_it_was(start_server):
    client = start_server("--maxmemory", "64mb").client()
    table = Table.create(client, "t", 8192, "MAXROWS", 5000, "EVICT", "LRU")
    table.get([1, 2, 3, 4])
    table.call("POOL", "SUM", str([1, *range(10, 5008)]))
    assert table.info()["skipped"] == 4998
    table.call("ALTER", "MAXROWS", 2)
    assert stored(table) == [3, 4]


@pytest.mark.parametrize("policy", ["LRU", "LFU"])
def test_alter_evicts_down_to_a_new_limit_and_old_rows_go_by_id(client, rng, policy):
    table = create(client)
    table.get(rng.permutation(20_000))
    plain_bytes = table.info()["bytes"]
    table.call("ALTER", "MAXROWS", 20_000, "EVICT", policy)
    nudge(table, [0])
    table.call("ALTER", "MAXROWS", 100)
    assert stored(table) == [0, *range(19_901, 20_000)]
    table.call("ALTER", "MAXROWS", 0, "EVICT", "NONE")
    assert table.info()["bytes"] == plain_bytes
    assert "maxrows" not in table.info()


@pytest.mark.parametrize(
    "options", [("EVICT", "LRU"), ("MAXROWS", 5, "EVICT", "FIFO"), ("TTL", -1), ("ADMIT", 65536)]
)
def test_bad_limits_are_refused(client, options):
    with pytest.raises(ResponseError, match="expected"):
        create(client, *options)


def test_create_compares_limits(client):
    create(client, "MAXROWS", 5)
    for other in (("MAXROWS", 0), ("TTL", 9)):
        with pytest.raises(ResponseError, match="the table exists with"):
            create(client, *other)


def test_rows_expire_unless_written_and_stay_gone_after_a_crash(server, client):
    table = create(client, "TTL", 1, "MAXROWS", 10**6, "EVICT", "LFU")
    lasting = create(client, "TTL", 3600, name="lasting")
    lasting.get([1])
    began = time.monotonic()
    table.get(range(20_000))

    def only_the_written_row_is_left():
        nudge(table, [7])
        table.peek([8])
        return table.count() == 1

    wait_until(only_the_written_row_is_left)
    assert time.monotonic() - began >= 1
    server.kill()
    client = server.start().client()
    assert set(stored(table.via(client))) <= {7}
    assert stored(lasting.via(client)) == [1]


def saved_clock_ns(server):
    (manifest,) = server.dir.glob("*/manifest.json")
    return int(json.loads(manifest.read_text())["tables"][0]["fields"]["clock_ns"])


def test_the_clock_goes_on_at_once_after_a_log_is_replayed(server, client):
    table = create(client, "TTL", 3600)
    timer = create(client, "TTL", 1, name="timer")
    table.get([1])
    timer.get([1])
    client.save()
    wait_until(lambda: timer.count() == 0)
    nudge(table, [1])
    server.kill()
    client = server.start().client()

    def outline():
        """Nothing in it changes here but the table's time."""
        return client.execute_command("EMB.DUMP", "BEGIN", "t")

    assert b"clock_ns" in outline()
    assert outline() != outline()


def test_the_clock_runs_only_while_the_server_does(server, client):
    create(client, "TTL", 3600).get([1])
    timer = create(client, "TTL", 1, name="timer")
    timer.get([1])
    wait_until(lambda: timer.count() == 0)
    server.stop()
    before = saved_clock_ns(server)
    assert before >= 1e9
    began = time.monotonic_ns()
    server.start().stop()
    assert before <= saved_clock_ns(server) <= before + time.monotonic_ns() - began
