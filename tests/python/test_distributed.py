"""Two ranks on one server, against DistributedDataParallel on torch.nn.Embedding."""

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook
from torch.nn.parallel import DistributedDataParallel

import embstore
from embstore.torch import Embedding, Optimizer
from support.ranks import run_in_two_ranks

ROWS, DIM, STEPS = 30, 4, 6


def train(layer, sparse_optimizer):
    torch.manual_seed(0)
    head = nn.Linear(DIM, 1)
    model = DistributedDataParallel(nn.Sequential(layer, head))
    optimizers = [sparse_optimizer, torch.optim.SGD(head.parameters(), 0.1)]
    torch.manual_seed(dist.get_rank())
    batches = torch.randint(ROWS, (STEPS + 1, 5 + dist.get_rank()))
    losses = []
    for step in range(STEPS):
        getattr(layer, "prefetch", len)(batches[step + 1])
        model.zero_grad()
        losses.append((model(batches[step]) - 1).square().mean())
        losses[-1].backward()
        for optimizer in optimizers:
            optimizer.step()
    return losses


def matches_ddp(table):
    theirs = nn.Embedding.from_pretrained(torch.from_numpy(table.peek(range(ROWS))), freeze=False)
    ours = Embedding(table)
    expected = train(theirs, torch.optim.Adagrad([theirs.weight], 0.1, initial_accumulator_value=1))
    torch.testing.assert_close(train(ours, Optimizer(ours)), expected)
    torch.testing.assert_close(torch.from_numpy(table.peek(range(ROWS))), theirs.weight.detach())
    assert table.info()["step"] == STEPS


def counts_an_idle_rank_and_shares_errors(table):
    layer = Embedding(table)
    optimizer = Optimizer(layer)
    if dist.get_rank() == 1:
        layer(torch.tensor(1)).sum().backward()
    optimizer.step()
    assert table.get(1) == [-0.5]
    if dist.get_rank() == 1:
        (layer(torch.tensor(1)).sum() * torch.nan).backward()
    with pytest.raises(embstore.RequestError):
        optimizer.step()


def pushes_alone_if_asynchronous(table):
    layer = Embedding(table)
    model = DistributedDataParallel(layer)
    model.register_comm_hook(None, fp16_compress_hook)
    model(torch.tensor([2])).sum().backward()
    for _ in range(1 + dist.get_rank()):
        Optimizer(model, asynchronous=True).step()
    dist.barrier()
    assert table.get(2) == [-3]


def run_rank(adagrad_table, sgd_table):
    matches_ddp(adagrad_table)
    counts_an_idle_rank_and_shares_errors(sgd_table)
    pushes_alone_if_asynchronous(sgd_table)


def test_two_ranks_train_as_with_ddp(store, tmp_path, monkeypatch):
    adagrad = store.create("a", DIM, init="normal 0 1", optimizer="adagrad", lr=0.1, accumulator=1)
    sgd = store.create("s", 1, init="zeros", lr=1)
    run_in_two_ranks(monkeypatch, tmp_path, run_rank, adagrad, sgd)
