"""Training and q8 against PyTorch."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from redis import ResponseError

from support.table import Table, pack
from training.trainer import pool, push, push_pooled, random_offsets

pytestmark = pytest.mark.filterwarnings("ignore:Sparse invariant checks")

ROWS, DIM = 60, 19
OPTIMIZERS = {
    "SGD": torch.optim.SGD,
    "ADAGRAD": torch.optim.Adagrad,
    "ADAM": torch.optim.SparseAdam,
}


def twins(client, optimizer):
    table = Table.create(client, "t", DIM, "OPTIMIZER", optimizer, "LR", 0.01)
    weight = torch.tensor(table.peek(range(ROWS)), requires_grad=True)
    return table, weight, OPTIMIZERS[optimizer]([weight], lr=0.01)


def step(optimizer, output, gradients):
    optimizer.zero_grad()
    output.backward(torch.tensor(gradients))
    optimizer.step()


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_100_steps_with_duplicate_ids_agree(client, rng, name):
    table, weight, optimizer = twins(client, name)
    for _ in range(100):
        ids, gradients = rng.integers(0, ROWS, 40), rng.normal(size=(40, DIM)).astype("f4")
        push(table, ids, gradients)
        step(optimizer, torch.embedding(weight, torch.tensor(ids), sparse=True), gradients)
    assert_allclose(table.peek(range(ROWS)), weight.detach(), rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize(("mode", "weighted"), [("sum", False), ("sum", True), ("mean", False)])
def test_embedding_bag_agrees_forward_and_backward(client, rng, name, mode, weighted):
    table, weight, optimizer = twins(client, name)
    for _ in range(100):
        ids, offsets = rng.integers(0, ROWS, 40), random_offsets(rng, 40, 8)
        weights = rng.normal(size=40).astype("f4") if weighted else None
        output = torch.nn.functional.embedding_bag(
            torch.tensor(ids),
            weight,
            torch.tensor(offsets),
            mode=mode,
            sparse=True,
            per_sample_weights=torch.tensor(weights) if weighted else None,
        )
        assert_allclose(pool(table, mode, ids, offsets, weights), output.detach(), atol=1e-5)
        gradients = rng.normal(size=(8, DIM)).astype("f4")
        push_pooled(table, mode, ids, offsets, gradients, weights)
        step(optimizer, output, gradients)
    assert_allclose(table.peek(range(ROWS)), weight.detach(), rtol=0, atol=1e-5)


def test_max_agrees(client, rng):
    table, weight, _ = twins(client, "SGD")
    ids, offsets = rng.integers(0, ROWS, 200), random_offsets(rng, 200, 30)
    bags = torch.nn.EmbeddingBag.from_pretrained(weight.detach(), mode="max")
    expected = bags(torch.tensor(ids), torch.tensor(offsets))
    assert pool(table, "MAX", ids, offsets).tolist() == expected.tolist()


@pytest.mark.parametrize("dim", [1, 19, 64])
def test_q8_is_pytorchs_byte_for_byte_and_after_a_restart(server, client, rng, dim):
    rows = (rng.normal(size=(500, dim)) * 10.0 ** rng.uniform(-6, 3, (500, 1))).astype("f4")
    rows[0] = 3
    packed = torch.ops.quantized.embedding_bag_byte_prepack(torch.tensor(rows))
    blob, ids = packed.numpy().tobytes(), np.arange(500)
    table = Table.create(client, "t", dim, dtype="q8")
    table.call("MSET", "BLOB", pack(ids[:250]), rows[:250].tobytes())
    table.call("MSET", "BLOB", pack(ids[250:]), blob[len(blob) // 2 :], "AS", "q8")
    with pytest.raises(ResponseError, match="train in a float table"):
        table.merge([0], rows[:1], dtype="f32")
    table = table.via(server.restart().client())
    assert table.call("GET", "BLOB", pack(ids), "AS", "q8") == blob

    size = abs(rows).max(1, keepdims=True)
    read = np.frombuffer(table.call("GET", "BLOB", pack(ids)), "f4").reshape(500, dim)
    unpacked = torch.ops.quantized.embedding_bag_byte_unpack(packed).numpy()
    assert_allclose(read / size, unpacked / size, atol=1e-6)
    offsets = np.arange(0, 500, 5)
    pooled = torch.ops.quantized.embedding_bag_byte_rowwise_offsets(
        packed, torch.tensor(ids), torch.tensor(offsets)
    ).numpy()
    size = size.reshape(100, 5).sum(1, keepdims=True)
    assert_allclose(pool(table, "SUM", ids, offsets) / size, pooled / size, atol=1e-6)
