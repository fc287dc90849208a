"""Each call does what its command does, and each error has its exception."""

import numpy as np
import pytest

import embstore


@pytest.fixture(params=["address", "unix_address"])
def store(server, request):
    with embstore.connect(getattr(server, request.param)) as connected:
        assert connected.is_mapped == (request.param == "unix_address")
        yield connected


def test_tables_are_made_changed_renamed_and_dropped(store):
    table = store.create("dense/é:0", 3, dtype=np.float16, init=("constant", 2), optimizer="adam")
    table.alter(lr=0.25)
    assert table.get(5).tolist() == [2, 2, 2]
    wanted = {"dim": 3, "dtype": "f16", "optimizer": "ADAM", "lr": 0.25, "eps": 1e-8, "rows": 1}
    assert wanted.items() <= table.info().items()
    assert store.create("dense/é:0", 3).dtype == np.float16
    store.create("b", 1, init="normal 0 1")
    assert store.list() == ["b", "dense/é:0"]
    with pytest.raises(embstore.RequestError):
        store.rename("dense/é:0", "b")
    store.rename("dense/é:0", "b", replace=True)
    assert store.table("b").dim == 3
    assert (store.drop("b"), store.drop("b")) == (True, False)


def test_only_get_creates_rows(store):
    table = store.create("t", 1, init=("constant", 3))
    assert table.peek([1]).tolist() == [[3]]
    assert table.peek([1], missing="zeros").tolist() == [[0]]
    assert table.pool([[1, 1]], peek=True).tolist() == [[6]]
    table.get([2])
    assert table.exists([1, 2]).tolist() == [False, True]
    assert table.delete([1, 2]) == 1


def test_a_scan_moves_rows_with_their_state(store, rng):
    source, copy = (store.create(name, 3, optimizer="adagrad") for name in "ab")
    gradients = rng.normal(size=(100, 3)).astype(np.float32)
    source.push(range(100), gradients)
    for ids, rows, state in source.scan(count=7, with_state=True):
        assert len(ids) <= 7
        np.testing.assert_array_equal(state, gradients[ids] ** 2)
        copy.mset(ids, rows, state=state)
    for table in (source, copy):
        table.push(range(100), gradients)
    assert sorted(np.concatenate([ids for ids, _ in copy.scan()])) == list(range(100))
    np.testing.assert_array_equal(copy.get(range(100)), source.get(range(100)))


def test_bags_come_from_offsets_or_the_last_axis(table):
    table.mset([1, 2, 3], [[1, 8], [2, 4], [6, 0]])
    assert table.pool([1, 2, 3], [0, 2, 2]).tolist() == [[3, 12], [0, 0], [6, 0]]
    assert table.pool([[[1, 2]], [[2, 3]]], mode="mean").tolist() == [[[1.5, 6]], [[4, 2]]]
    assert table.pool([[1, 3]], mode="max").tolist() == [[6, 8]]
    assert table.pool([[1, 2]], weights=[[2, -1]]).tolist() == [[0, 12]]
    with pytest.raises(ValueError, match=r"\(max, mean, sqrtn, sum\), got 'median'"):
        table.pool([[1]], mode="median")
    with pytest.raises(embstore.RequestError):
        table.pool([1, 2], [0, 3])


def test_a_push_takes_its_options(table):
    assert table.push([1, 1], [[1, 0], [1, 2]], lr=0.5) == 1
    assert table.push([2, 3], [[4, 8]], pool="mean", offsets=[0], lr=1, scale=0.5, step=9) == 9
    assert table.push([[4]], [[1, 1]], pool="sum", weights=[[3]], lr=1) == 10
    assert table.get([1, 2, 3, 4]).tolist() == [[-1, -1], [-1, -2], [-1, -2], [-3, -3]]


def test_a_transaction_runs_whole_and_leaves_the_store_usable(store, table):
    replies = store.transaction([["EMB.MSET", "t", 1, "[1,2]"], ["EMB.GET", "none", 1]])
    assert replies[0] == b"OK" and isinstance(replies[1], embstore.NoTableError)
    with pytest.raises(embstore.RequestError):
        store.transaction([["EMB.DEL", "t", 1], ["NONSENSE"]])
    with pytest.raises(ValueError, match="store.transaction"):
        store.command("multi")
    assert table.get(1).tolist() == [1, 2]


def test_wrong_requests_have_their_exceptions(store, table):
    with pytest.raises(embstore.NoTableError, match="absent"):
        store.table("absent")
    with pytest.raises(embstore.RequestError, match="(?i)colour"):
        store.create("u", 2, colour="red")
    with pytest.raises(TypeError, match="expected init as a name or a number"):
        store.create("u", 2, init=np.zeros)
    with pytest.raises(ValueError, match="NUL"):
        store.drop("t\0other")
    assert store.list() == ["t"]
    store.close()
    with pytest.raises(embstore.ConnectionFailedError, match="closed"):
        table.get(1)


def test_refusals_have_their_exceptions(start_server):
    server = start_server("--requirepass", "full", "--readonlypass", "read", "--maxmemory", "16mb")
    with pytest.raises(embstore.AuthenticationError):
        embstore.connect(server.address, password="wrong")
    table = embstore.connect(f"redis://:full@{server.address}").create("t", 1024)
    with pytest.raises(embstore.OutOfMemoryError):
        table.mset(range(5000), np.zeros((5000, 1024), np.int8))
    with pytest.raises(embstore.ReadOnlyError):
        embstore.connect(server.address, password="read").drop("t")
    server.stop()
    with pytest.raises(ConnectionError):
        embstore.connect(server.unix_address, connect_timeout=0.05)
