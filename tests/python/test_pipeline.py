"""Several calls in one round trip."""

import gc
import time

import numpy as np
import pytest

import embstore


@pytest.fixture(params=["address", "unix_address"])
def store(server, request):
    with embstore.connect(getattr(server, request.param)) as connected:
        yield connected


def test_calls_take_effect_in_order_and_give_their_results(store, table):
    wide = store.create("wide", dim=3, init="zeros", optimizer="adagrad")
    results = store.pipeline(
        [
            (table.mset, [1, 2], [[1, 2], [3, 4]]),
            (table.merge, [1], [[1, 1]], {"scale": 10}),
            (wide.mset, [5], [[1, 2, 3]], {"state": [[4, 5, 6]]}),
            (table.get, [1, 3]),
            (wide.peek, [5, 6], {"dtype": "f64"}),
            (table.push, [1, 2], [[1, 2]], {"pool": "sum", "offsets": [0], "lr": 0.5}),
            (table.pool, [[1, 2]], {"weights": [[1, 2]]}),
            (table.delete, [2, 3, 4]),
            (table.exists, [1, 2]),
        ]
    )
    assert [each.tolist() if isinstance(each, np.ndarray) else each for each in results] == [
        *(None, None, None),
        [[11, 12], [0, 0]],
        [[1, 2, 3], [0, 0, 0]],
        1,
        [[15.5, 17]],
        2,
        [True, False],
    ]
    assert next(wide.scan(with_state=True))[2].tolist() == [[4, 5, 6]]
    assert store.pipeline([]) == []


def test_converted_arguments_outlive_their_calls(store, table):
    def calls():
        for i in range(50):
            yield table.push, [[i]], [[1, 1]], {"pool": "sum", "weights": [[i]], "lr": i}
            gc.collect(0)

    assert store.pipeline(calls()) == list(range(1, 51))
    assert table.get(range(50))[:, 0].tolist() == [-i * i for i in range(50)]


def test_a_refused_call_is_raised_and_stops_no_other(store, table):
    rows = [[1, 1]], [[np.nan, 1]], [[3, 3]], [[np.inf, 1]]
    with pytest.raises(embstore.RequestError, match=r"calls \[1, 3\] .*nan"):
        store.pipeline((table.mset, [i], each) for i, each in enumerate(rows))
    assert table.exists(range(4)).tolist() == [True, False, True, False]


def test_a_mistake_in_any_call_sends_none(server, store, table):
    good = table.mset, [1], [[1, 2]]
    with embstore.connect(server.address) as other:
        for error, match, calls in [
            (ValueError, "shape", [(table.mset, [1], [[1]])]),
            (TypeError, "float", [(table.merge, [1], [[1, 2]], {"scale": None})]),
            (TypeError, "a table's method", [(table.info,)]),
            (ValueError, "this store opened", [(other.table("t").get, [1])]),
            (ValueError, "at most 1024", [good] * 1024),
        ]:
            with pytest.raises(error, match=match):
                store.pipeline([good, *calls])
    assert table.info()["rows"] == 0


def test_a_lost_server_is_waited_for_once_and_leaves_the_calls_in_doubt(server, table):
    ids, rows = np.arange(10_000), np.ones((10_000, 2), np.float32)
    with embstore.connect(server.unix_address, timeout=0.5) as store:
        table = store.table("t")
        table.get([1])
        server.kill()
        refused = table.merge, [1], [[1, 1]], {"scale": np.inf}
        began = time.monotonic()
        with pytest.raises(embstore.ConnectionFailedError, match=r"calls \[0, 1, 2, .*, 100\]"):
            store.pipeline([refused, *[(table.mset, ids, rows)] * 100])
        assert time.monotonic() - began < 25  # half of a timeout for each
