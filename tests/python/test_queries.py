"""Searches, expressions and predictors through libembstore, on shared memory and over TCP."""

import sys

import numpy as np
import pytest

import embstore
from support.build import BUILD, SOURCE, run

SCORE = "score = sigmoid(dot(users[u], items[i])); miss = score - r; loss = mean(miss * miss)"


@pytest.fixture(params=["unix_address", "address"])
def any_store(request, server):
    with embstore.connect(getattr(server, request.param)) as connected:
        yield connected


@pytest.fixture
def model(store):
    for name in ("users", "items"):
        store.create(name, dim=24, init=("normal", 0, 1), lr=0.5)
    return store.prepare("model", SCORE)


def expected_scores(store, user, items):
    return 1 / (1 + np.exp(-store.table("items").peek(items) @ store.table("users").peek(user)))


def calls(client, command):
    return client.info("commandstats").get(f"cmdstat_{command}", {"calls": 0})["calls"]


def test_topk_takes_a_vector_a_batch_or_an_id(table):
    table.mset([1, 2, 3], [[1, 0], [3, 4], [-2, 0]])
    ids, scores = table.topk(5, [2, 0])
    assert (ids.tolist(), scores.tolist()) == ([1, 2, 3], [1, np.float32(0.6), -1])
    ids, scores = table.topk(2, [[1, 0], [3, 3]], metric="l2")
    assert (ids.tolist(), scores.tolist()) == ([[1, 3], [2, 1]], [[0, 9], [1, 13]])
    ids, scores = table.topk(5, id=1, metric="dot")
    assert (ids.tolist(), scores.tolist()) == ([2, 3], [3, -2])
    with pytest.raises(ValueError, match="shape"):
        table.topk(1, [1, 2, 3])


def test_eval_keeps_shapes_and_dtypes(any_store):
    x = np.arange(6, dtype=np.float16).reshape(2, 3)
    for program, inputs, expected in [
        ("transpose(x)", {"x": x}, x.T),
        ("x", {"x": x.T}, x.T),
        ("x + 1", {"x": 2}, np.int64(3)),
        ("x", {"x": [2**64 - 1, -1]}, np.array([-1, -1])),
        ("x * 2", {"x": [0.5]}, np.array([1], np.float32)),
        ("x", {"x": np.empty((0, 2))}, np.empty((0, 2))),
        ("cast(1.5, bf16)", {}, np.float32(1.5)),
    ]:
        np.testing.assert_array_equal(any_store.eval(program, **inputs), expected, strict=True)
    with pytest.raises(embstore.RequestError, match=r"cannot broadcast \[2,3\] with \[2\]"):
        any_store.eval("x + [1, 2]", x=x)
    with pytest.raises(embstore.NoTableError):
        any_store.eval("absent[1]")


def test_a_predictor_fills_the_callers_buffers_from_run_to_run(any_store, model):
    predictor, items, scores = any_store.predictor("model"), np.arange(4), np.zeros(4, np.float16)
    assert (predictor.inputs, predictor.outputs) == (["u", "i", "r"], ["loss"])
    rank = predictor.bind({"score": scores}, u=np.array(7), i=items)
    for _ in range(2):
        items += 10
        rank()
        np.testing.assert_allclose(scores, expected_scores(any_store, 7, items), 2e-3)
    with pytest.raises(embstore.RequestError, match=r"at most 4 values, got the shape \[5\]"):
        predictor.bind({"score": scores}, u=np.array(7), i=np.arange(5))()
    with pytest.raises(ValueError, match=r"shape \(3,\), got \(4,\)"):
        predictor.bind({"score": scores}, u=np.array(7), i=np.arange(3))()
    with pytest.raises(ValueError, match="C-contiguous"):
        predictor.bind({"score": scores}, u=np.array(7), i=np.arange(8)[::2])


def test_shared_memory_gives_the_servers_bits_without_asking_it(server, client, model):
    inputs = {"u": 7, "i": np.arange(1000), "r": 0.5}
    local = model.run(["score", "loss"], **inputs)
    assert calls(client, "emb.run") == 0
    with embstore.connect(server.address) as remote:
        asked = remote.predictor("model").run(["score", "loss"], **inputs)
    assert calls(client, "emb.run") == 1
    assert all(local[name].tobytes() == asked[name].tobytes() for name in ("score", "loss"))


def test_a_predictor_follows_its_own_name_and_its_tables(any_store):
    any_store.create("t", dim=1, init=("constant", 1))
    predictor = any_store.prepare("p", "y = t[0]")
    assert predictor.run()["y"].tolist() == [1]
    any_store.create("next", dim=2, init=("constant", 2))
    any_store.rename("next", "t", replace=True)
    assert predictor.run()["y"].tolist() == [2, 2]
    any_store.prepare("p", "y = -t[0]")
    assert predictor.run()["y"].tolist() == [-2, -2]
    assert (any_store.predictors(), predictor.drop()) == (["p"], True)
    with pytest.raises(embstore.RequestError, match="no predictor"):
        predictor.run()


def test_training_gives_the_loss_before_the_step_and_lowers_it(model):
    batch = {"u": [1, 2], "i": [3, 4], "r": [1.0, 0.0]}
    before = model.run(**batch)["loss"]
    assert np.float32(model.train(**batch)) == before
    assert model.run(**batch)["loss"] < before


def test_the_query_benchmark_runs_and_its_contenders_agree(tmp_path_factory):
    command = (sys.executable, "-m", "harness", "query", "--build", BUILD, "--quick")
    sizes = f"--rows 3000 --dim 64 --seconds 0.01 --dir {tmp_path_factory.mktemp('b')}"
    output = run(*command, *sizes.split(), env={"PYTHONPATH": str(SOURCE / "bench")}).stdout
    assert output.count("| 64 | us |") == 8
