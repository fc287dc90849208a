"""Resharding and failover under load. Each merge adds 1 to every row, so the rows count them."""

import re
import signal
from contextlib import contextmanager

import numpy as np
import pytest

import embstore
from support.threads import meanwhile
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


def test_resharding_to_a_fourth_primary_loses_and_repeats_nothing(start_cluster, connect):
    cluster = start_cluster(3, replicated=False)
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
    errors = cluster.primaries[0].client.info("errorstats")
    assert {"errorstat_ASK", "errorstat_MOVED"} <= set(errors)


@pytest.mark.hosts("redis", "valkey")
def test_an_atomic_migration_loses_and_repeats_nothing(start_cluster, connect, kind):
    cluster = start_cluster(2, replicated=False)
    source, target = cluster.primaries
    table = connect(cluster.address).create("t", 2, init="zeros", ttl=3600)
    before = target.client.dbsize()
    with load(table):
        if kind == "valkey":
            source.cluster("MIGRATESLOTS", "SLOTSRANGE", 0, 5000, "NODE", target.cluster("MYID"))
        else:
            target.cluster("MIGRATION", "IMPORT", 0, 5000)
        wait_until(lambda: b" 0-5000 " in target.cluster("NODES"), "the slots to move")
    assert target.client.dbsize() > before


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


def test_a_write_that_cannot_be_confirmed_or_delivered_times_out(start_cluster, connect):
    cluster = start_cluster(2, replicated=False)
    table = connect(cluster.address, timeout=0.3).create("t", 2, init="zeros")
    waiting = connect(f"redis://{cluster.address}?wait=1", timeout=0.3).table("t")
    with pytest.raises(embstore.Error, match="took the write, but WAIT 1 did not confirm"):
        waiting.merge(IDS, np.ones((len(IDS), 2)))
    assert np.unique(table.peek(IDS)).tolist() == [1]
    cluster.primaries[1].kill()
    with pytest.raises(embstore.Error, match=r"partitions \d+, .* of 16 failed, and the others"):
        table.merge(IDS, np.ones((len(IDS), 2)))
