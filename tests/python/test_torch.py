"""The layers train as torch.nn's do: each test runs one loop on both, and compares the rows."""

import copy
import gc
import io
import weakref

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import embstore
from embstore.torch import Embedding, EmbeddingBag, Optimizer

ROWS, DIM = 20, 4


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def table(store):
    return store.create("t", DIM, init="normal 0 1", lr=0.1)


def ids(*shape):
    return torch.randint(ROWS, shape)


def loss_of(rows):
    return (rows.sin() * torch.arange(1, DIM + 1)).sum()


def rows_of(table):
    return torch.from_numpy(table.peek(range(ROWS)))


def assert_trains_alike(table, loop, ours, theirs, rule=torch.optim.SGD):
    """Runs loop(layers, optimizer) on both. `theirs` come to share one weight, as ours a table."""
    start = rows_of(table)
    weight = nn.Parameter(start.clone())
    for layer in theirs:
        layer.weight = weight
    results = []
    for layers, optimizer in ((ours, Optimizer(ours)), (theirs, rule([weight], lr=0.1))):
        torch.manual_seed(1)
        results.append(loop(*layers, optimizer))
    torch.testing.assert_close(*results)
    torch.testing.assert_close(rows_of(table), weight.detach())
    assert not torch.equal(weight, start)


def used_twice(layer, optimizer):
    for _ in range(3):
        optimizer.zero_grad()
        loss_of(layer(ids(3, 5)) * layer(ids(5)).relu_() + layer(ids())).backward()
        optimizer.step()


def accumulated_in_reused_buffers(layer, optimizer):
    batch, gradient = ids(9), torch.empty(9, DIM)
    for _ in range(3):
        layer(batch.copy_(ids(9))).backward(gradient.normal_())
    batch.zero_(), gradient.zero_()
    optimizer.step()


def zeroed_in_every_way(layer, optimizer):
    for owner in (optimizer, layer):
        for set_to_none in (True, False):
            loss_of(layer(ids(9))).backward()
            loss = loss_of(layer(ids(9)))
            owner.zero_grad(set_to_none)
            loss.backward()
            optimizer.step()
    layer.zero_grad()
    optimizer.step()


def never_zeroed(layer, optimizer):
    for _ in range(3):
        loss_of(layer(ids(9))).backward()
        optimizer.step()


def scheduled_from_zero(layer, optimizer):
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: step / 3)
    for _ in range(4):
        optimizer.zero_grad()
        optimizer.step(lambda: loss_of(layer(ids(9))).backward())
        schedule.step()


def probed_without_accumulating(layer, optimizer):
    loss_of(layer(ids(9))).backward()
    torch.autograd.grad(loss_of(layer(ids(9))), list(layer.parameters()))
    layer(ids(9))
    loss_of(checkpoint(layer, ids(9), use_reentrant=False)).backward()
    optimizer.step()


def frozen_for_a_while(layer, optimizer):
    for trains in (False, True, False):
        optimizer.zero_grad()
        layer.requires_grad_(trains)
        (loss_of(layer(ids(9))) + torch.zeros((), requires_grad=True)).backward()
        optimizer.step()


def with_a_grad_scaler(layer, optimizer):
    scaler = torch.amp.GradScaler("cpu")
    for factor in (1, torch.inf, 1):
        layer.zero_grad()
        scaler.scale(loss_of(layer(ids(9))) * factor).backward()
        scaler.step(optimizer)
        scaler.update()
    return scaler.get_scale()


LOOPS = [used_twice, accumulated_in_reused_buffers, zeroed_in_every_way, never_zeroed]
LOOPS += [scheduled_from_zero, probed_without_accumulating, frozen_for_a_while, with_a_grad_scaler]


@pytest.mark.parametrize("loop", LOOPS)
def test_an_embedding_trains_as_in_pytorch(store, loop):
    # Unlike Adam's, its steps show a wrong scale; unlike SGD's, they show a push split in two.
    table = store.create("t", DIM, init="normal 0 1", optimizer="adagrad", lr=0.1, accumulator=9)

    def adagrad(weights, lr):
        return torch.optim.Adagrad(weights, lr, initial_accumulator_value=9)

    assert_trains_alike(table, loop, [Embedding(table)], [nn.Embedding(ROWS, DIM)], adagrad)


def test_adam_is_sparse_adam_with_a_push_a_step(store):
    table = store.create("t", DIM, optimizer="adam", lr=0.1)
    theirs = [nn.Embedding(ROWS, DIM, sparse=True)]
    assert_trains_alike(table, used_twice, [Embedding(table)], theirs, torch.optim.SparseAdam)
    assert table.info()["step"] == 3


@pytest.mark.parametrize("padding_idx", [None, 3])
@pytest.mark.parametrize("mode", ["sum", "mean", "max", "weights", "learned weights"])
def test_a_bag_trains_as_in_pytorch(table, mode, padding_idx):
    def loop(layer, optimizer):
        seen = []
        for _ in range(3):
            optimizer.zero_grad()
            weights = torch.rand(30, requires_grad="learned" in mode) if "weights" in mode else None
            flat = layer(ids(30).int(), torch.tensor([0, 0, 4, 5, 30, 30]).int(), weights)
            square = layer(ids(5, 6), None, None if weights is None else weights.view(5, 6))
            loss_of(flat + square).backward()
            optimizer.step()
            seen += [flat, square, weights if weights is None else weights.grad]
        return seen

    options = {"mode": "sum" if "weights" in mode else mode, "padding_idx": padding_idx}
    options["include_last_offset"] = True
    theirs = nn.EmbeddingBag(ROWS, DIM, **options)
    assert_trains_alike(table, loop, [EmbeddingBag(table, **options)], [theirs])
    assert table.exists(3) == (padding_idx is None)


def test_layers_that_share_a_table_push_once(store, table):
    def loop(plain, mean, total, optimizer):
        loss_of(plain(ids(2)) * mean(ids(7), torch.tensor([0, 2])) + total(ids(2, 3))).backward()
        optimizer.step()

    ours = [Embedding(table), EmbeddingBag(store.table("t")), EmbeddingBag(table, mode="sum")]
    theirs = [
        nn.Embedding(ROWS, DIM),
        *(nn.EmbeddingBag(ROWS, DIM, mode=m) for m in ("mean", "sum")),
    ]
    assert_trains_alike(table, loop, ours, theirs)
    assert table.info()["step"] == 1


@pytest.mark.parametrize("kinds", [(Embedding, nn.Embedding), (EmbeddingBag, nn.EmbeddingBag)])
def test_a_prefetched_batch_sees_the_steps_since(table, kinds):
    def loop(layer, optimizer):
        batches = list(ids(6, 4, 2))
        for now, later in zip(batches, batches[2:], strict=False):
            getattr(layer, "prefetch", len)(later)
            optimizer.zero_grad()
            loss_of(layer(now)).backward()
            optimizer.step()

    assert_trains_alike(table, loop, [kinds[0](table)], [kinds[1](ROWS, DIM)])


def test_a_prefetch_is_the_lookup(table):
    layer = Embedding(table)
    layer.prefetch(torch.tensor([1, 2]))
    layer(torch.tensor([1, 2]))
    assert table.info()["hits"] + table.info()["misses"] == 2


def test_padding_is_zeros_and_has_no_row(table):
    layer = Embedding(table, padding_idx=-1)
    before = torch.from_numpy(table.peek(5))
    rows = layer(torch.tensor([[-1, 5]]))
    assert torch.equal(rows, torch.stack([torch.zeros(DIM), before])[None])
    rows.sum().backward()
    Optimizer(layer, lr=1).step()
    assert table.exists([-1, 5]).tolist() == [False, True]
    torch.testing.assert_close(torch.from_numpy(table.get(5)), before - 1)
    assert not layer(torch.tensor([-1])).any()


def test_eval_creates_no_rows(table):
    batch = torch.tensor([[2**62, -5]])
    for layer in (Embedding(table), EmbeddingBag(table), EmbeddingBag(table, mode="max")):
        seen = layer.eval()(batch)
        assert table.info()["rows"] == 0
        assert torch.equal(layer.train()(batch), seen)
        assert table.delete(batch) == 2


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_a_layer_takes_the_models_dtype(table, dtype):
    layer = Embedding(table)
    layer(ids(1))
    layer.to(dtype)
    before = rows_of(table)
    rows = layer(torch.arange(ROWS))
    assert torch.equal(rows, before.to(dtype))
    rows.sum().backward()
    Optimizer(layer).step()
    torch.testing.assert_close(rows_of(table), before - 0.1)


def test_results_arrive_on_the_ids_device(table):
    class Elsewhere(torch.Tensor):
        device = torch.device("meta")

    for layer in (Embedding(table), EmbeddingBag(table)):
        assert layer(ids(2, 3).as_subclass(Elsewhere)).is_meta


def test_the_models_own_optimizer_and_clipping_leave_the_rows_alone(table):
    model = nn.Sequential(Embedding(table), nn.Linear(DIM, 1, bias=False))
    expected = rows_of(table) - 0.1 * model[1].weight.detach()
    model(torch.arange(ROWS)).sum().backward()
    dense_norm = model[1].weight.grad.norm()
    assert nn.utils.clip_grad_norm_(model.parameters(), 1e-3) == dense_norm
    torch.optim.AdamW(model.parameters()).step()
    Optimizer(model).step()
    torch.testing.assert_close(rows_of(table), expected)


@pytest.mark.filterwarnings("error")
def test_training_without_the_stores_optimizer_is_warned_of(table):
    layer = Embedding(table)

    def train():
        for _ in range(2):
            layer.zero_grad()
            layer(ids(3)).sum().backward()

    with pytest.warns(UserWarning, match="'t' are not being trained"):
        train()
    Optimizer(layer)
    train()


def test_a_saved_or_copied_model_trains_and_holds_no_password(monkeypatch):
    with embstore.serve(password="open-sesame") as store:
        table = store.create("t", DIM, init="zeros", lr=1)
        layer = Embedding(table)
        layer(torch.tensor(1)).sum().backward()
        layer.prefetch(ids(1))
        file = io.BytesIO()
        torch.save(layer, file)
        assert b"open-sesame" not in file.getvalue() + repr(layer).encode()
        monkeypatch.setenv("EMBSTORE_PASSWORD", "open-sesame")
        file.seek(0)
        for other in (torch.load(file, weights_only=False), copy.deepcopy(layer)):
            other(torch.tensor(2)).sum().backward()
            Optimizer(other).step()
        assert table.get([1, 2]).tolist() == [[0] * DIM, [-2] * DIM]


def test_a_layer_trains_after_its_parameter_is_replaced(table):
    layer = Embedding(table)
    expected = rows_of(table) - 0.1
    layer(ids(1))
    for _ in range(2):
        layer.register_parameter("anchor", nn.Parameter(torch.zeros(1)))
    layer(torch.arange(ROWS)).sum().backward()
    Optimizer(layer).step()
    torch.testing.assert_close(rows_of(table), expected)


def test_a_dropped_layer_is_freed_with_its_gradients(table):
    layer = Embedding(table)
    layer(ids(1)).sum().backward()
    alive = weakref.ref(layer)
    del layer
    gc.collect()
    assert alive() is None


def test_mistakes_are_named(table):
    with pytest.raises(TypeError, match="got torch.float32"):
        Embedding(table)(torch.ones(2))
    with pytest.raises(TypeError, match="expected a table"):
        Embedding(1000)
    with pytest.raises(TypeError, match="expected a model or its layers, got Parameter"):
        Optimizer(Embedding(table).parameters())
    for offsets in ([], [1], [0, 4], [0, 2, 1], [0, -1]):
        with pytest.raises(ValueError, match="expected offsets that rise"):
            EmbeddingBag(table, padding_idx=0)(ids(3), torch.tensor(offsets, dtype=torch.int64))
    layer, before = Embedding(table), rows_of(table)
    (layer(ids(3)).sum() * torch.nan).backward()
    with pytest.raises(embstore.RequestError):
        Optimizer(layer).step()
    assert torch.equal(rows_of(table), before)
