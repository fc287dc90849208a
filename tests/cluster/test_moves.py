"""Whole tables on their way into a cluster, out of it, and to another name."""

import re
import signal
import subprocess

import numpy as np
import pytest
from redis import ResponseError

import embstore
from cluster.rig import contents, holder
from support.build import TOOL, run
from support.table import Table, pack
from support.threads import meanwhile, together
from support.wait import wait_until

IDS = np.arange(200)

# Nearly all of this is the client's and the tool's doing.
pytestmark = pytest.mark.hosts("debian")
on_every_host = pytest.mark.hosts("debian", "redis", "valkey")


@pytest.fixture
def move(tmp_path):
    """Copies the table `t` by way of a snapshot. Gives the new one, and what the tool said."""

    def move(source, target, name, *flags):
        path = tmp_path / f"{name}.snapshot"
        said = run(TOOL, "export", "t", path, "--url", source.address).stderr
        said += run(TOOL, "import", name, path, "--url", target.address, *flags).stderr
        return target.table(name), said

    return move


def facts(table):
    info = table.info()
    return contents(table), [info.get(name) for name in ("seed", "step", "maxrows", "rows")]


def filled(store, name, value, **options):
    table = store.create(name, 1, **options)
    table.mset(IDS, np.full((len(IDS), 1), value))
    return table


def key_count(cluster):
    return sum(node.client.dbsize() for node in cluster.nodes)


@pytest.fixture
def forbid(cluster):
    """Changes the rights of all clients on a node, until the test ends."""
    yield lambda node, rule: node.client.execute_command("ACL", "SETUSER", "default", rule)
    for node in cluster.nodes:
        node.client.execute_command("ACL", "SETUSER", "default", "+@all")


@on_every_host
@pytest.mark.parametrize(
    ("partitions", "options"),
    [(1, {"dtype": "q8"}), (5, {"optimizer": "adam", "maxrows": 10**6, "evict": "lfu"})],
)
def test_a_snapshot_goes_into_a_cluster_and_back(spread, single, rng, move, partitions, options):
    table = single.create("t", 100, **options)
    ids = rng.integers(-(2**62), 2**62, 4000)
    table.get(ids)
    if table.state_dim:
        table.push(ids, rng.normal(size=(4000, 100)), step=7)
    moved, _ = move(single, spread, "t", "--partitions", partitions)
    assert moved.info()["partitions"] == partitions
    assert facts(moved) == facts(move(spread, single, "back")[0]) == facts(table)
    assert spread.list() == ["t"]


def test_a_snapshot_goes_into_a_lone_host_and_back_with_its_counts(host, connect, single, move):
    lone = connect(host.address)
    table = filled(single, "t", 1, admit=2)
    table.push([-1], [[1]])
    assert facts(move(single, lone, "t")[0]) == facts(table)
    back, _ = move(lone, single, "back")
    back.push([-1, -2], [[1], [1]])
    assert back.exists([-1, -2]).tolist() == [True, False]
    assert host.client.keys() == [b"t"]


@pytest.mark.parametrize(("evict", "partitions"), [("lru", 1), ("lfu", 5)])
def test_rows_keep_their_ages_there_and_back(spread, single, move, evict, partitions):
    table = filled(single, "t", 1, maxrows=1000, evict=evict)
    table.mset(IDS[::2], np.ones((100, 1)))
    move(single, spread, "t", "--partitions", partitions)
    back, _ = move(spread, single, "back")
    back.alter(maxrows=100)
    assert back.exists(IDS).tolist() == [True, False] * 100


def test_rows_are_no_older_for_another_partition_s_clock(spread, single, cluster, move):
    table = spread.create("t", 1, partitions=2, ttl=3600)
    client = holder(cluster, "{t:1}").client
    outline = client.execute_command("EMB.OUTLINE", "{t:1}")
    later = re.sub(rb"clock_ns\0\d+", b"clock_ns\0%d" % 10**15, outline)
    client.execute_command("EMB.ADOPT", "embstore:new:{t:1}", later)
    client.rename("embstore:new:{t:1}", "{t:1}")
    table.get(IDS)
    back, _ = move(spread, single, "back")
    back.alter(lr=1)  # which removes what has expired before it returns
    assert back.exists(IDS).all()


def test_no_write_is_applied_again_after_a_move(spread, single, move):
    def merge(store, name, ids, writer, seq):
        ones = pack(np.ones(len(ids)), "f32")
        store.command("EMB.MERGE", name, "BLOB", pack(ids), ones, "ONCE", writer, seq)

    single.create("t", 1, init="zeros")
    merge(single, "t", IDS, "early", 5)
    move(single, spread, "t")
    with pytest.raises(embstore.Error, match="ONCE"):
        merge(spread, "t", IDS, "early", 5)
    merge(spread, "t", [-1], "early", 6)
    merge(spread, "t", [-2], "late", 1)
    back, _ = move(spread, single, "back")
    merge(single, "back", [-1], "early", 6)
    merge(single, "back", [-2], "late", 1)
    assert np.unique(back.peek([-2, -1, *IDS])).tolist() == [1]


@pytest.mark.parametrize("partitions", [1, 7, 1024])
def test_ids_keep_their_counts_for_admit_there_and_back(spread, single, rng, move, partitions):
    ids = rng.integers(-(2**62), 2**62, 20_000)
    counts = rng.integers(0, 4, len(ids))

    def push(table, pushed):
        table.push(pushed, np.ones((len(pushed), 1)))
        return table.exists(ids)

    push(single.create("t", 1, admit=4), ids.repeat(counts))
    moved, _ = move(single, spread, "t", "--partitions", partitions)
    np.testing.assert_equal(push(moved, ids), counts == 3)
    moved.delete(ids[counts == 3])  # these start again from 0
    back, _ = move(spread, single, "back")
    np.testing.assert_equal(push(back, ids), counts == 2)
    np.testing.assert_equal(push(back, ids), (counts == 2) | (counts == 1))


@pytest.mark.parametrize("evict", ["none", "lru"])
def test_a_full_table_loses_no_row_to_uneven_partitions(spread, single, move, evict):
    table = filled(single, "t", 1, maxrows=len(IDS), evict=evict)
    moved, said = move(single, spread, "t")
    moved.alter(lr=1)  # which evicts any surplus before it returns
    assert contents(moved) == contents(table)
    assert f"MAXROWS is now {moved.info()['maxrows']}" in said


@on_every_host
def test_a_partition_may_be_larger_than_the_longest_string(spread, single, cluster, rng, move):
    table = single.create("t", 256, optimizer="adagrad")
    table.push(range(3000), rng.normal(size=(3000, 256)))
    try:
        for node in cluster.nodes:
            node.client.config_set("proto-max-bulk-len", 2**20)
        move(single, spread, "t", "--partitions", 2)
        spread.rename("t", "u")
    finally:
        for node in cluster.nodes:
            node.client.config_set("proto-max-bulk-len", 2**29)
    assert facts(spread.table("u")) == facts(table)
    assert key_count(cluster) == 2


@pytest.mark.parametrize("exists", [True, False])
def test_a_rename_that_cannot_copy_changes_nothing(spread, cluster, exists):
    filled(spread, "next", 2)
    if exists:
        filled(spread, "t", 1)
    keys = key_count(cluster)
    for full in cluster.nodes:
        full.client.config_set("maxmemory", 1)
        try:
            with pytest.raises(embstore.Error, match="memory"):
                spread.rename("next", "t", replace=True)
        finally:
            full.client.config_set("maxmemory", 0)
        assert key_count(cluster) == keys
        assert not exists or np.unique(spread.table("t").peek(IDS)).tolist() == [1]


@pytest.mark.parametrize("mishap", ["write", "loss"])
def test_a_rename_whose_copy_lacks_something_changes_nothing(spread, cluster, connect, mishap):
    filled(spread, "t", 1)
    filled(spread, "next", 2)
    other = connect(cluster.address).table("next")
    first = holder(cluster, "{t:0}")
    last, *_ = set(cluster.nodes) - {first, holder(cluster, "{next:0}")}
    last.client.client_pause(10**6, all=False)

    def come_between():
        """Id 9 is in partition 0, which has been copied by the time that `last` holds it up."""
        try:
            wait_until(lambda: last.client.info("clients")["blocked_clients"])
            if mishap == "write":
                other.mset([9], [[3]])
            else:  # as a failover may
                [key] = first.client.keys("embstore:new:*{t:0}")
                assert Table(first.client, key, 1).delete([9]) == 1
        finally:
            last.client.client_unpause()

    def rename():
        with pytest.raises(embstore.Error, match="neither table has changed"):
            spread.rename("next", "t", replace=True)

    together(lambda step: step(), [come_between, rename])
    assert other.peek([9]).tolist() == [[3 if mishap == "write" else 2]]
    assert np.unique(spread.table("t").peek(IDS)).tolist() == [1]
    assert key_count(cluster) == 32


@on_every_host
def test_a_write_just_before_a_rename_drops_its_source_is_kept(spread, cluster, connect):
    late = filled(connect(cluster.address), "next", 2, partitions=1)
    source = holder(cluster, "{next:0}")
    for name in "abcd":
        filled(spread, name, 1, partitions=1)
    name = next(name for name in "abcd" if holder(cluster, f"{{{name}:0}}") is not source)

    def waiting():
        return source.client.info("clients")["blocked_clients"]

    def rename():
        wait_until(waiting)
        with pytest.raises(embstore.Error, match=r"part of 'next' is left.*is kept"):
            spread.rename("next", name, replace=True)

    def let_both_go_on():
        try:
            wait_until(lambda: waiting() == 2)
        finally:
            source.client.client_unpause()

    source.client.client_pause(10**6, all=False)
    together(lambda step: step(), [lambda: late.mset([9], [[3]]), rename, let_both_go_on])
    assert late.peek([9]).tolist() == [[3]]
    assert spread.table(name).peek([9]).tolist() == [[2]]


@pytest.mark.parametrize("partitions", [7, 20])
def test_an_import_that_stops_in_its_swap_can_be_finished_while_readers_wait(
    spread, single, cluster, connect, forbid, tmp_path, partitions
):
    reader = filled(spread, "t", 1)
    expected = contents(filled(single, "t", 2))
    path = tmp_path / "t.snapshot"
    run(TOOL, "export", "t", path, "--url", single.address)
    node = holder(cluster, "{t:3}")
    forbid(node, "-emb.rename")
    flags = "--url", spread.address, "--replace", "--partitions", partitions
    failed = run(TOOL, "import", "t", path, *flags, check=False)
    forbid(node, "+emb.rename")
    [staged] = set(re.findall(r"embstore:new:\w+:t", failed.stderr))

    def tries():
        """Each of the reader's begins by asking the first partition."""
        return first.client.info("commandstats")["cmdstat_EMB.INFO"]["calls"]

    def finish():
        wait_until(lambda: tries() > before + 11, "the reader to go on trying")
        connect(cluster.address).rename(staged, "t", replace=True)

    first = holder(cluster, "{t:0}")
    before = tries()
    _, rows = together(lambda step: step(), [finish, lambda: reader.peek(IDS)])
    assert np.unique(rows).tolist() == [2]
    assert contents(spread.table("t")) == expected
    assert key_count(cluster) == partitions


def test_readers_get_no_error_from_a_swap(spread, cluster, connect):
    filled(spread, "t", 0)
    reader = connect(cluster.address).table("t")

    def read():
        assert reader.peek(IDS, missing="zeros").max() <= 6

    with meanwhile(read):
        for value, partitions in enumerate([3, 30, 30, 2, 16, 1], 1):
            filled(spread, "next", value, partitions=partitions)
            spread.rename("next", "t", replace=True)
    assert np.unique(reader.peek(IDS)).tolist() == [6]


def test_replicas_get_an_imported_table(start_cluster, connect, single, move):
    cluster = start_cluster(1, replicated=True)
    table = filled(single, "t", 1, ttl=3600, optimizer="adam")
    table.push(IDS, np.ones((len(IDS), 1)))
    move(single, connect(f"redis://{cluster.address}?wait=1"), "t", "--partitions", 3)
    [replica] = cluster.replicas
    cluster.primaries[0].kill()
    replica.cluster("FAILOVER", "TAKEOVER")
    assert facts(connect(replica.address).table("t")) == facts(table)


def test_an_interrupted_import_leaves_nothing(spread, cluster):
    words = [TOOL, "import", "t", "-", "--format", "csv", "--url", spread.address]
    with subprocess.Popen([*words, "--partitions", "1024"], stdin=subprocess.PIPE) as tool:
        tool.stdin.write(b"id,x\n" + b"".join(b"%d,1\n" % i for i in range(500_000)))
        tool.stdin.flush()
        wait_until(lambda: key_count(cluster) == 1024)
        tool.send_signal(signal.SIGINT)
    assert tool.returncode
    assert key_count(cluster) == 0


def test_only_a_table_on_its_way_in_can_be_filled(host):
    table = Table.create(host.client, "t", 1, "MAXROWS", 1)
    with pytest.raises(ResponseError, match="embstore:new:"):
        table.call("FILL", pack([1, 2]), pack([1, 2], "f32"))
    assert table.count() == 0


def test_the_steps_of_a_move_can_be_sent_twice(host):
    table = Table.create(host.client, "t", 1, "TTL", 3600)
    table.get([1, 2])
    copy = Table(host.client, "embstore:new:t", 1)
    cursor, *columns = table.call("PIECE", 0)
    for _ in range(2):
        copy.call("ADOPT", table.call("OUTLINE"))
        assert copy.call("FILL", *columns) == 2
    assert (cursor, copy.contents()) == (0, table.contents())


def test_an_import_sets_rows_in_a_table_or_if_bad_leaves_nothing(spread, tmp_path):
    table = spread.create("t", 2, init="zeros")
    table.mset([1, 9], [[5, 5], [6, 6]])
    path = tmp_path / "rows.csv"
    good = "".join(f"{i},{i},2\n" for i in range(-5000, 3))
    path.write_text(f"id,x,y\n{good}3,nan,0\n")
    assert run(TOOL, "import", "t", path, "--url", spread.address, check=False).returncode
    assert (spread.list(), table.info()["rows"]) == (["t"], 2)
    path.write_text(f"id,x,y\n{good}")
    run(TOOL, "import", "t", path, "--url", spread.address)
    assert (spread.list(), table.info()["rows"]) == (["t"], 5004)
    assert table.peek([1, 9, -5000]).tolist() == [[1, 2], [6, 6], [-5000, 2]]
