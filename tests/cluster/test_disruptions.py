"""Resharding and failover under load. Each merge adds 1 to every row, so the rows count them."""

import itertools
import re
import signal
from contextlib import contextmanager, nullcontext, suppress
from functools import partial

import numpy as np
import pytest
import redis

import embstore
from cluster.rig import contents, holder, restart, wait_for_child
from support.table import Table
from support.threads import meanwhile, together
from support.wait import wait_until

IDS = np.arange(400)


@contextmanager
def load(table):
    """Yields a function that waits for more merges. In the end each must have counted once."""
    acknowledged = []

    def merge():
        table.merge(IDS, np.ones((len(IDS), 2)))
        acknowledged.append(1)

    def read():
        least = len(acknowledged)
        assert table.peek(IDS).min() >= least

    def go_on():
        target = len(acknowledged) + 3
        wait_until(lambda: len(acknowledged) >= target, "more merges")

    with meanwhile(merge, merge, read):
        go_on()
        yield go_on
        go_on()
    assert np.unique(table.peek(IDS)).tolist() == [len(acknowledged)]
    assert table.info()["rows"] == len(IDS)


def epoch(node):
    return re.search(rb"cluster_current_epoch:(\d+)", node.cluster("INFO"))[1]


def ask_to_take_over(replica):
    def agrees():
        # It refuses while its link to the primary on the cluster's bus is being made anew.
        with suppress(redis.ResponseError):
            return replica.cluster("FAILOVER")

    wait_until(agrees, "the replica to reach its primary")


def migrate_atomically(source, target, kind):
    if kind == "valkey":
        source.cluster("MIGRATESLOTS", "SLOTSRANGE", 0, 5000, "NODE", target.cluster("MYID"))
    else:
        target.cluster("MIGRATION", "IMPORT", 0, 5000)
    wait_until(lambda: b" 0-5000 " in target.cluster("NODES"), "the slots to move")


def test_adam_gives_the_bits_of_one_server_though_the_replicas_take_over(
    start_cluster, connect, single, rng
):
    cluster = start_cluster(3, replicated=True)
    tables = [
        store.create("t", 8, optimizer="adam") for store in (connect(cluster.address), single)
    ]

    def train():
        ids = rng.integers(0, 5000, rng.choice([1, 3, 200]))
        noise = rng.normal(size=(len(ids), 8))
        ours, theirs = (table.push(ids, table.get(ids) - noise) for table in tables)
        assert ours == theirs

    def has_taken_over(replica):
        train()
        if replica.client.role()[0] == b"master":
            return True
        # A handover that takes over five seconds is given up.
        if replica.log.count("Manual failover timed out") > len(retries):
            retries.append(ask_to_take_over(replica))
        return False

    for replica in cluster.replicas:
        retries = []
        for _ in range(10):
            train()
        # A candidate with an old epoch is refused, and may not ask again for a minute.
        wait_until(lambda: len({epoch(node) for node in cluster.nodes}) == 1)
        ask_to_take_over(replica)
        wait_until(partial(has_taken_over, replica), "the handover")
    assert contents(tables[0]) == contents(tables[1])


def test_resharding_to_a_fourth_primary_loses_and_repeats_nothing(start_cluster, connect):
    cluster = start_cluster(3, replicated=True)
    table = connect(cluster.address).create("t", 2, init="zeros")
    with load(table) as go_on:
        target = cluster.add_node()
        cluster.settle()
        for source in cluster.primaries:
            for key in source.client.keys()[:2]:
                slot = source.cluster("KEYSLOT", key)
                target.cluster("SETSLOT", slot, "IMPORTING", source.cluster("MYID"))
                source.cluster("SETSLOT", slot, "MIGRATING", target.cluster("MYID"))
                source.client.migrate("127.0.0.1", target.port, key, 0, 60_000)
                go_on()  # by way of ASK
                for node in (target, source):
                    node.cluster("SETSLOT", slot, "NODE", target.cluster("MYID"))
                go_on()
    assert target.client.dbsize() == 6
    wait_until(lambda: sum(node.client.dbsize() for node in cluster.replicas) == 16 - 6)
    errors = cluster.primaries[0].client.info("errorstats")
    assert {"errorstat_ASK", "errorstat_MOVED"} <= set(errors)


@pytest.mark.hosts("redis", "valkey")
def test_an_atomic_migration_loses_and_repeats_nothing(start_cluster, connect, kind):
    cluster = start_cluster(2, replicated=False)
    source, target = cluster.primaries
    table = connect(cluster.address).create("t", 2, init="zeros", ttl=3600)
    # Unlike MIGRATE, it takes partitions that are longer than any string may be.
    large = connect(cluster.address).create("large", 256)
    large.get(range(24_000))
    for node in cluster.nodes:
        node.client.config_set("proto-max-bulk-len", 2**20)
    before = len(target.client.keys("{large:*"))
    with load(table):
        migrate_atomically(source, target, kind)
    assert len(target.client.keys("{large:*")) > before
    assert large.info()["rows"] == 24_000


@pytest.mark.hosts("debian")
@pytest.mark.parametrize("is_written", [False, True])
def test_a_swap_waits_for_a_slot_on_the_move_and_drops_no_late_write(
    start_cluster, connect, is_written
):
    cluster = start_cluster(2, replicated=False)
    store = connect(cluster.address)
    store.create("t", 1, partitions=1)
    store.create("next", 1, partitions=1).mset([1], [[2]])
    source = holder(cluster, "{t:0}")
    [target] = set(cluster.nodes) - {source}
    slot = source.cluster("KEYSLOT", "{t:0}")
    target.cluster("SETSLOT", slot, "IMPORTING", source.cluster("MYID"))
    source.cluster("SETSLOT", slot, "MIGRATING", target.cluster("MYID"))

    def finish_moving():
        wait_until(lambda: "errorstat_TRYAGAIN" in source.client.info("errorstats"))
        if is_written:
            store.table("next").mset([1], [[3]])
        source.client.migrate("127.0.0.1", target.port, "{t:0}", 0, 60_000)
        for node in (target, source):
            node.cluster("SETSLOT", slot, "NODE", target.cluster("MYID"))

    def rename():
        with pytest.raises(embstore.Error, match="is kept") if is_written else nullcontext():
            connect(cluster.address).rename("next", "t", replace=True)

    together(lambda step: step(), [finish_moving, rename])
    assert store.table("t").peek([1]).tolist() == [[2]]
    assert store.list() == (["next", "t"] if is_written else ["t"])


@pytest.mark.parametrize("fate", ["killed", "frozen"])
def test_losing_a_primary_with_wait_loses_and_repeats_nothing(start_cluster, connect, fate):
    cluster = start_cluster(3, replicated=True)
    primary, replica = cluster.primaries[0], cluster.replicas[0]
    store = connect(f"redis://{primary.address}?wait=1", timeout=100, connect_timeout=2)
    table = store.create("t", 2, init="zeros")
    assert primary.client.dbsize() > 0
    with load(table):
        for node in cluster.nodes:
            node.client.config_set("cluster-node-timeout", 1000)
        if fate == "killed":
            primary.kill()
        else:
            primary.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: replica.client.role()[0] == b"master", "the failover")
        for node in set(cluster.nodes) - {primary}:
            node.client.config_set("cluster-node-timeout", 15_000)
        # WAIT needs the new primary to have a replica in its turn.
        if fate == "killed":
            primary.start()
        else:
            cluster.nodes.remove(primary)
            spare = cluster.add_node()
            name = replica.cluster("MYID")
            wait_until(lambda: re.search(name + rb" \S+ master", spare.cluster("NODES")))
            spare.cluster("REPLICATE", name)


def open_hastily(store):
    """On a busy machine, a short timeout can end any step, so those that use one try again."""
    with suppress(embstore.TimedOutError):
        table = store.table("t")
        table.peek(IDS)
        return table


def failure(table):
    with pytest.raises(embstore.TimedOutError) as caught:
        table.mset(IDS, np.ones((len(IDS), 1), np.float32))
    return str(caught.value)


def test_a_write_that_cannot_be_confirmed_or_delivered_times_out(start_cluster, connect):
    cluster = start_cluster(2, replicated=False)
    table = connect(cluster.address).create("t", 1, init="zeros")
    waiting, hasty = (
        wait_until(partial(open_hastily, connect(f"redis://{cluster.address}{query}", timeout=0.3)))
        for query in ("?wait=1", "")
    )
    wait_until(lambda: "took the write, but WAIT 1 did not confirm" in failure(waiting))
    wait_until(lambda: np.unique(table.peek(IDS)).tolist() == [1])
    cluster.primaries[1].kill()
    wait_until(lambda: re.match(r"partitions \d+, .* of 16 failed, and the others", failure(hasty)))


@pytest.mark.hosts("debian")
def test_a_frozen_primary_is_left_for_a_replica_that_the_client_never_heard_of(
    start_cluster, connect
):
    cluster = start_cluster(2, replicated=False)
    table = connect(cluster.address).create("t", 2, init="zeros")
    # The client waits for the first partition first, with the other node's replies unread.
    primary = holder(cluster, "{t:0}")
    replica = cluster.add_node()
    cluster.settle()
    replica.cluster("REPLICATE", primary.cluster("MYID"))
    wait_until(replica.follows_primary)
    primary.process.send_signal(signal.SIGSTOP)
    replica.cluster("FAILOVER", "TAKEOVER")
    table.merge(IDS, np.ones((len(IDS), 2)))
    assert np.unique(table.peek(IDS)).tolist() == [1]


@pytest.mark.hosts("redis", "valkey")
def test_rows_expire_while_their_slots_migrate(start_cluster, connect, kind):
    cluster = start_cluster(2, replicated=True)
    source, target = cluster.primaries
    table = connect(cluster.address).create("t", 2, ttl=1)
    fresh = itertools.count()
    source.client.config_set("rdb-key-save-delay", 300_000)
    with meanwhile(lambda: table.get([next(fresh)])):
        wait_until(lambda: table.info()["evictions"])
        migrate_atomically(source, target, kind)
    wait_until(lambda: table.info()["rows"] == 0)


def test_bgsave_under_writes_reloads_with_each_partition_at_one_moment(start_cluster, connect):
    cluster = start_cluster(3, replicated=True)
    ids, ones = np.arange(20_000), np.ones((20_000, 32), np.float32)
    table = connect(cluster.address).create("t", 32, init="zeros")
    table.merge(ids, ones)
    with meanwhile(lambda: table.merge(ids, ones)):
        for node in cluster.primaries:
            wait_for_child(node)
            node.client.config_set("rdb-key-save-delay", 30_000)
            node.client.bgsave()
        for node in cluster.primaries:
            wait_for_child(node)
    table.merge(ids, ones)
    last = table.peek(ids).min()
    for node in cluster.replicas:
        node.kill()
    for node in cluster.primaries:
        restart(node)
    assert table.info()["rows"] == len(ids)
    for node in cluster.primaries:
        for key in node.client.scan_iter():
            [saved] = np.unique([rows for _, rows in Table(node.client, key, 32).pages(len(ids))])
            assert 1 <= saved < last
