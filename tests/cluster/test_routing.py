"""The same calls give the same results on a cluster as on one server."""

import os

import numpy as np
import pytest

import embstore
from client.rig import cases_of, run_case
from cluster.rig import contents, holder
from support.table import EDGE_IDS, Table, pack
from support.threads import together


def bags(rng, count=300):
    ids = rng.integers(0, 200, count)
    return ids, np.sort([0, 0, *rng.integers(0, count + 1, 30)]), rng.uniform(0.5, 2, count)


# By `(xxh3_64(id as 8 little-endian bytes) >> 32) * partitions >> 32`, with the xxhash package.
GOLDEN = {
    3: [2, 0, 1, 1, 1, 1, 1],
    16: [12, 5, 7, 8, 10, 9, 6],
    1024: [797, 324, 479, 522, 648, 623, 407],
}


@pytest.mark.parametrize("partitions", GOLDEN)
def test_the_partition_of_an_id_is_frozen(spread, cluster, partitions):
    spread.create("t", 1, partitions=partitions).get(EDGE_IDS)
    for id_, partition in zip(EDGE_IDS, GOLDEN[partitions], strict=True):
        key = f"{{t:{partition}}}"
        assert Table(holder(cluster, key).client, key, 1).exists([id_]) == [1]


def test_rows_are_read_and_written_as_on_one_server(spread, single, rng):
    ids = rng.integers(-500, 500, 2000)
    rows = rng.normal(size=(2000, 5)).astype(np.float32)

    def results(store):
        table = store.create("dense/kernel:0", 5, init=("normal", 0, 1))
        yield table.get(ids[:300])
        yield table.get([])
        table.mset([], rows[:0])
        table.mset(ids[200:900], rows[200:900])
        table.merge(ids[:1200], rows[:1200], scale=0.5)
        yield table.delete(ids[::7])
        yield table.exists(ids)
        yield table.peek(ids, missing="zeros", dtype="float16")
        yield table.peek(ids[:1])
        yield store.command("EMB.PEEK", table.name, "BLOB", pack(ids))
        yield contents(table)
        table.alter(lr=0.25)
        yield [table.info()[name] for name in ("rows", "seed", "lr", "deletions", "init")]

    np.testing.assert_equal(list(results(spread)), list(results(single)))


@pytest.mark.parametrize("odd_one", [0, 2])
def test_partitions_of_two_dtypes_read_as_one_table(spread, cluster, odd_one):
    """As in the middle of a swap. Only the f16 ones send their rows as they are stored."""
    table = spread.create("t", 8, dtype="float16", partitions=3)
    key = f"{{t:{odd_one}}}"
    node = holder(cluster, key).client
    node.delete(key)
    Table.create(node, key, 8, "PARTITIONS", 3)
    rows = np.arange(800, dtype=np.float32).reshape(100, 8)
    table.mset(range(100), rows)
    np.testing.assert_equal(table.get(range(100), dtype="float32"), rows)


@pytest.mark.parametrize("partitions", [1, 7, 64])
def test_adam_gives_the_bits_of_one_server(spread, single, partitions):
    def train(table):
        rng = np.random.default_rng(1)
        for step in range(1, 41):
            # Most partitions have no id in the small batches.
            ids = rng.integers(0, 300, rng.choice([0, 1, 3, 500]))
            assert table.push(ids, table.get(ids) - rng.normal(size=(len(ids), 8))) == step
        return contents(table), table.info()["step"]

    options = {"optimizer": "adam", "partitions": partitions}
    assert train(spread.create("t", 8, **options)) == train(single.create("t", 8, **options))


@pytest.mark.parametrize("mode", ["sum", "mean", "sqrtn", "max"])
def test_pooling_differs_only_by_the_order_of_its_sums(spread, single, rng, mode):
    ids, offsets, weights = bags(rng)
    tables = [store.create("t", 6, optimizer="adagrad") for store in (spread, single)]
    gradients = rng.normal(size=(len(offsets), 6))
    for given in [None] if mode == "max" else [None, weights]:
        ours, theirs = (table.pool(ids, offsets, mode=mode, weights=given) for table in tables)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=0 if mode == "max" else 1e-6)
        for table in tables if mode != "max" else []:
            table.push(ids, gradients, pool=mode, offsets=offsets, weights=given)
        assert contents(tables[0]) == contents(tables[1])
    assert tables[0].pool([], [0, 0], mode=mode, dtype="float16").tolist() == [[0] * 6] * 2


def test_pytorch_trains_unchanged(spread, single):
    import torch  # here, so that the sanitized run need not load it

    from embstore.torch import EmbeddingBag, Optimizer

    def train(store):
        layer = EmbeddingBag(store.create("t", 4, optimizer="adam", lr=0.05))
        optimizer = Optimizer(layer)
        ids = torch.arange(60).reshape(20, 3)
        for _ in range(20):
            optimizer.zero_grad()
            (layer(ids) - 1).square().mean().backward()
            optimizer.step()
        return layer.table.peek(np.arange(60))

    trained = train(spread)
    assert trained.min() > 0.5
    np.testing.assert_allclose(trained, train(single), atol=1e-4)


def test_pytorch_says_how_to_save_a_model_without_checkpoints(spread):
    from embstore.torch import Embedding, live

    layer = Embedding(spread.create("t", 4))
    with pytest.raises(embstore.Error, match=r"a cluster does not have .* embstore.torch.live\(\)"):
        layer.state_dict()
    with live():
        assert not layer.load_state_dict(layer.state_dict()).missing_keys


def test_other_clients_discover_tables_and_their_partitions(spread, cluster, connect):
    spread.create("b", 2, partitions=5, maxrows=100).mset([1, 2, 3], np.ones((3, 2)))
    spread.create("a{:0", 1)
    with pytest.raises(embstore.Error, match="without '}'"):
        spread.create("a}", 1)  # all its partitions would share a slot
    other = connect(cluster.nodes[2].address)
    assert other.list() == ["a{:0", "b"]
    info = other.create("b", 2, maxrows=100).info()
    assert (info["partitions"], info["rows"], info["maxrows"]) == (5, 3, 100)
    with pytest.raises(embstore.Error, match="exists with PARTITIONS 5, not 6"):
        other.create("b", 2, partitions=6, maxrows=120)
    assert [other.drop("b"), other.drop("b"), other.drop("a{:0")] == [True, False, True]
    assert not any(node.client.dbsize() for node in cluster.nodes)
    with pytest.raises(embstore.Error, match="no table is named .b."):
        spread.table("b")


def test_workers_can_create_one_table_at_once(spread, cluster):
    together(lambda i: spread.create("t", 2, init="zeros").merge([i], [[1, 1]]), range(6))
    assert spread.table("t").peek(range(6)).tolist() == [[1, 1]] * 6


def test_creating_again_completes_a_table_with_its_first_options(spread, cluster):
    expected = spread.create("t", 2, seed=9, init=("normal", 1, 2)).peek(range(200))
    holder(cluster, "{t:3}").client.delete("{t:3}")
    with pytest.raises(embstore.Error, match="partition 3 of 16 failed"):
        spread.table("t")
    np.testing.assert_equal(spread.create("t", 2).peek(range(200)), expected)


def test_the_remains_of_a_table_join_no_new_one_and_can_be_dropped(spread, cluster):
    spread.create("t", 2, partitions=20).mset(range(100), np.ones((100, 2)))
    holder(cluster, "{t:0}").client.delete("{t:0}")
    with pytest.raises(embstore.Error, match="drop it first"):
        spread.create("t", 2)
    assert spread.drop("t")
    assert not any(node.client.dbsize() for node in cluster.nodes)


@pytest.mark.parametrize("partitions", [2, 9])
def test_a_handle_follows_a_swap_to_other_partitions(spread, cluster, connect, partitions):
    ids = np.arange(100)
    handles = [connect(cluster.address).create("t", 1, partitions=4) for _ in range(2)]
    spread.create("next", 1, partitions=partitions).mset(ids, ids[:, None])
    with pytest.raises(embstore.Error, match="add REPLACE"):
        spread.rename("next", "t")
    spread.rename("next", "t", replace=True)
    assert sum(node.client.dbsize() for node in cluster.nodes) == partitions
    handles[0].merge(ids, np.ones((100, 1)))
    assert handles[1].peek(ids).ravel().tolist() == list(ids + 1)


def test_a_batch_is_atomic_by_partition_and_the_error_says_which(spread):
    table = spread.create("t", 1, dtype="u8", partitions=3)
    ids = np.array(EDGE_IDS)
    homes = np.array(GOLDEN[3])
    table.mset(ids[:1], [[255]])
    message = f"partition {homes[0]} of 3 failed, and the others were written: .*overflow"
    with pytest.raises(embstore.Error, match=message):
        table.merge(ids, np.ones((len(ids), 1), np.uint8))
    assert table.peek(ids).ravel().tolist() == [255, *(homes[1:] != homes[0])]


@pytest.mark.parametrize("step", [None, 7])
def test_a_push_that_fails_in_part_is_a_step_for_every_partition(spread, cluster, step):
    table = spread.create("t", 1, init="none", optimizer="adam", partitions=3)
    with pytest.raises(embstore.Error, match="partition 2 of 3 failed"):
        table.push([0], [[1]], step=step)
    keys = [f"{{t:{partition}}}" for partition in range(3)]
    steps = [Table(holder(cluster, key).client, key, 1).info()["step"] for key in keys]
    assert steps == [step or 1] * 3


def test_a_nan_changes_no_partition(spread):
    table = spread.create("t", 1)
    gradients = np.ones((100, 1), np.float32)
    gradients[57] = np.nan
    with pytest.raises(embstore.Error, match="row 57"):
        table.push(range(100), gradients)
    assert (table.info()["rows"], table.info()["step"]) == (0, 0)


def test_what_a_cluster_cannot_do_is_refused(spread):
    spread.create("t", 2)
    for words, message in {
        "EMB.GET t 1 2": "expected the BLOB form",
        "EMB.GET t BLOB 1234567": "no batch of ids",
        "EMB.MSET t BLOB 1234567887654321 123": "expected 2 rows",
        "EMB.POOL t SUM BLOB 12345678": "expected OFFSETS",
        "EMB.SCAN t 9000000000000000000": "start again at 0",
        "EMB.INFO": "expected 2 to",
        "EMB.EVAL 1+1": "a cluster does not have",
    }.items():
        with pytest.raises(embstore.Error, match=message):
            spread.command(*words.split())
    with pytest.raises(embstore.Error, match="a cluster does not have"):
        spread.transaction([["PING"]])
    assert spread.command("SET", "plain", "key") == b"OK"


def test_a_forked_child_gets_connections_of_its_own(spread):
    table = spread.create("t", 1, init="zeros")
    ids, ones = np.arange(50), np.ones((50, 1))
    table.merge(ids, ones)
    child = os.fork()
    status = 1
    try:
        for _ in range(30):
            table.merge(ids, ones)
        status = 0
    finally:
        if child == 0:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert np.unique(table.peek(ids)).tolist() == [61]


def test_every_node_gets_the_password(cluster, connect):
    try:
        for node in cluster.nodes:
            node.client.config_set("requirepass", "word")
        assert connect(f"redis://:word@{cluster.address}").create("t", 1).info()["rows"] == 0
        with pytest.raises(embstore.Error, match="(?i)auth"):
            connect(cluster.address)
    finally:
        for node in cluster.nodes:
            node.client.config_set("requirepass", "")


def test_every_node_gets_the_user(spread, cluster, connect):
    rights = "on >word ~{mine:*} +@connection +cluster|slots +emb.info +emb.peek".split()
    for node in cluster.nodes:
        node.client.execute_command("ACL", "SETUSER", "a@b", *rights)
    expected = spread.create("mine", 1).peek(range(100))
    spread.create("theirs", 1)
    store = connect(f"redis://a%40b:word@{cluster.address}")
    np.testing.assert_equal(store.table("mine").peek(range(100)), expected)
    with pytest.raises(embstore.ReadOnlyError, match="permission"):
        store.table("theirs")
    with pytest.raises(embstore.AuthenticationError):
        connect(f"redis://a%40b:other@{cluster.address}")


def test_a_host_outside_a_cluster_is_a_single_server(host, connect):
    connect(host.address).create("t", 1).mset([1], [[2]])
    assert host.client.execute_command("EMB.PEEK", "t", 1) == [b"[2]"]
    with pytest.raises(embstore.Error, match="needs a cluster"):
        connect(f"redis://{host.address}?wait=1")


@pytest.mark.parametrize("metric", ["cosine", "dot", "l2"])
def test_the_nearest_rows_are_those_of_one_server(spread, single, rng, metric):
    rows = rng.integers(-2, 3, (500, 3)) / 7  # with many ties
    queries = rng.normal(size=(4, 3))

    def results(store):
        table = store.create("t", 3, dtype="f16")
        table.mset(range(500), rows)
        for k in (0, 20, 600):
            yield store.command("EMB.TOPK", "t", k, "BLOB", pack(queries, "f32"), "METRIC", metric)
            yield store.command("EMB.TOPK", "t", k, "VECTOR", "[1,2,3]", "METRIC", metric)
            for id_ in (7, -1):
                yield store.command("EMB.TOPK", "t", k, "ID", id_, "METRIC", metric)

    assert list(results(spread)) == list(results(single))


# These need MULTI, or expect a scan's first page to hold the table's only row.
SINGLE_SERVER_CASES = {
    "any_command_can_be_run",
    "a_table_of_another_dim_never_overruns_the_array",
    "a_table_of_another_dtype_is_converted",
}


@pytest.mark.hosts("debian")
@pytest.mark.parametrize("case", [c for c in cases_of("calls") if c not in SINGLE_SERVER_CASES])
def test_the_c_calls_keep_their_promises(cluster, case):
    run_case("calls", case, cluster.address)
