"""The in-process peers PyTorch and FBGEMM, on one thread."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from in_process import BAG_IDS, Ids, Operation, main

Prepare = Callable[[Ids], Callable[[], object]]


def index_select(options: Namespace) -> Operation:
    table = torch.rand(options.rows, options.dim)
    out = torch.empty(options.batch, options.dim)

    def prepare(ids: Ids) -> Callable[[], torch.Tensor]:
        return partial(torch.index_select, table, 0, torch.from_numpy(ids), out=out)

    return Operation(prepare, lambda ids: bool(torch.equal(prepare(ids)(), table[ids])))


def pooling(table: torch.Tensor, prepare: Callable[[Ids], Callable[[], Any]]) -> Operation:
    def verify(ids: Ids) -> bool:
        sums = torch.stack([bag.sum(0) for bag in table[ids].split(BAG_IDS)])
        return bool(torch.allclose(prepare(ids)(), sums, atol=1e-3))

    return Operation(prepare, verify)


def pushing(table: torch.Tensor, prepare: Prepare) -> Operation:
    def verify(ids: Ids) -> bool:
        before = table[ids]
        prepare(ids)()
        return bool((table[ids] < before).float().mean() > 0.5)

    return Operation(prepare, verify)


def pool(options: Namespace) -> Operation:
    table = torch.rand(options.rows, options.dim)
    offsets = torch.arange(0, options.batch, BAG_IDS)
    bag = partial(torch.nn.functional.embedding_bag, weight=table, offsets=offsets, mode="sum")
    return pooling(table, lambda ids: partial(bag, torch.from_numpy(ids)))


def push(options: Namespace) -> Operation:
    """The optimizer's step alone, with the sparse gradient made beforehand."""
    table = torch.rand(options.rows, options.dim, requires_grad=True)
    kind = torch.optim.Adagrad if options.optimizer == "ADAGRAD" else torch.optim.SparseAdam
    optimizer = kind([table])
    gradients = torch.ones(options.batch, options.dim)

    def step(gradient: torch.Tensor) -> None:
        table.grad = gradient
        optimizer.step()

    def prepare(ids: Ids) -> Callable[[], None]:
        places = torch.from_numpy(ids)[None]
        return partial(step, torch.sparse_coo_tensor(places, gradients, table.shape))

    return pushing(table.detach(), prepare)


def fbgemm_table(options: Namespace) -> tuple[Any, torch.Tensor]:
    from fbgemm_gpu import split_table_batched_embeddings_ops_training as tbe

    spec = options.rows, options.dim, tbe.EmbeddingLocation.HOST, tbe.ComputeDevice.CPU
    module = tbe.SplitTableBatchedEmbeddingBagsCodegen(
        [spec], optimizer=tbe.OptimType.EXACT_ADAGRAD
    )
    return module, module.split_embedding_weights()[0].uniform_()


def fbgemm_pool(options: Namespace) -> Operation:
    module, table = fbgemm_table(options)
    offsets = torch.tensor([*range(0, options.batch, BAG_IDS), options.batch])
    torch.set_grad_enabled(False)
    return pooling(table, lambda ids: partial(module, torch.from_numpy(ids), offsets))


def fbgemm_push(options: Namespace) -> Operation:
    """The fused backward pass of bags of one, with Adagrad. It has no Adam on a CPU."""
    module, table = fbgemm_table(options)
    offsets = torch.arange(options.batch + 1)
    gradients = torch.ones(options.batch, options.dim)
    return pushing(
        table, lambda ids: partial(module(torch.from_numpy(ids), offsets).backward, gradients)
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.sparse.check_sparse_tensor_invariants.disable()
    operations = index_select, pool, push, fbgemm_pool, fbgemm_push
    main(f"PyTorch {torch.__version__}", {each.__name__: each for each in operations})
