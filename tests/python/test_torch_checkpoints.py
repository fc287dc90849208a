"""A saved model and its tables' checkpoints."""

import copy

import pytest
import safetensors.torch
import torch
import torch.distributed as dist

import embstore
import embstore.torch
from support.ranks import run_in_two_ranks


class Run:
    def __init__(self, store, prefix=""):
        options = {"dim": 4, "optimizer": "adam", "seed": 1, "maxrows": 40, "evict": "lru"}
        torch.manual_seed(0)
        self.model = torch.nn.ModuleList(
            [
                embstore.torch.Embedding(store.create(f"{prefix}users", **options)),
                embstore.torch.EmbeddingBag(store.create(f"{prefix}items", admit=2, **options)),
                torch.nn.Linear(4, 1),
            ]
        )
        dense = torch.optim.Adam(self.model[2].parameters())
        self.optimizers = dense, embstore.torch.Optimizer(self.model)

    def output(self, ids):
        users, items, head = self.model
        return head(users(ids[:, 0]) + items(ids))

    def train(self, steps):
        for step in steps:
            ids = torch.randint(100, (8, 3), generator=torch.Generator().manual_seed(step))
            self.model.zero_grad()
            (self.output(ids) - 1).square().mean().backward()
            for optimizer in self.optimizers:
                optimizer.step()
        return self

    def predictions(self):
        self.model.eval()
        predictions = self.output(torch.arange(100).view(-1, 1)).tolist()
        self.model.train()
        return predictions


def test_a_crash_and_a_load_give_the_bits_of_a_run_that_never_went_past_the_save(
    server, store, tmp_path
):
    expected = Run(store, "straight ").train(range(20)).predictions()
    run = Run(store).train(range(10))
    torch.save([part.state_dict() for part in (run.model, *run.optimizers)], tmp_path / "saved")
    run.train(range(50, 60))
    server.kill()
    server.start()
    run = Run(store)
    states = torch.load(tmp_path / "saved")
    for part, state in zip((run.model, *run.optimizers), states, strict=True):
        part.load_state_dict(state)
    assert run.train(range(10, 20)).predictions() == expected


def test_weights_in_safetensors_bring_their_rows_back(store):
    run = Run(store).train(range(3))
    saved, expected = safetensors.torch.save(run.model.state_dict()), run.predictions()
    for _ in range(2):
        assert run.train(range(3, 6)).predictions() != expected
        run.model.load_state_dict(safetensors.torch.load(saved))
        assert run.predictions() == expected


def test_a_pickled_model_brings_its_rows_back_and_a_copy_takes_no_checkpoint(store, tmp_path):
    run = Run(store).train(range(3))
    copy.deepcopy(run.model)
    assert store.list_checkpoints() == []
    expected = run.predictions()
    torch.save(run.model, tmp_path / "saved")
    run.train(range(3, 6))
    run.model = torch.load(tmp_path / "saved", weights_only=False)
    assert run.predictions() == expected


@pytest.mark.parametrize("strict", [True, False])
def test_weights_without_their_rows_fail_to_load(store, strict):
    run = Run(store).train(range(3))
    state = copy.deepcopy(run.model.state_dict())
    with embstore.torch.live():
        bare = run.model.state_dict()
    with pytest.raises(RuntimeError, match="expected the table 'users'"):
        Run(store, "other ").model.load_state_dict(state, strict)
    run.train([3])
    for name in embstore.torch.checkpoints(state):
        assert store.drop_checkpoint(name)
    with pytest.raises(RuntimeError, match="no checkpoint is named"):
        run.model.load_state_dict(state, strict)
    with pytest.raises(RuntimeError, match="no checkpoint of the table"):
        run.model.load_state_dict(bare, strict)


def test_within_live_a_load_leaves_the_tables_alone(store):
    run = Run(store).train(range(3))
    state = copy.deepcopy(run.model.state_dict())
    run.train([3])
    with embstore.torch.live():
        run.model.load_state_dict(state)
    assert store.table("users").info()["step"] == 4


def test_saves_with_no_write_between_share_their_checkpoints(store):
    model = Run(store).train([0]).model
    model.state_dict()
    assert embstore.torch.checkpoints(model.state_dict()) == set(store.list_checkpoints())
    assert len(store.list_checkpoints()) == 2


def test_a_state_that_training_overtook_fails_to_load(store):
    run = Run(store).train(range(3))
    kept, copied = run.model.state_dict(), copy.deepcopy(run.model.state_dict())
    run.train([3])
    assert not kept["2.weight"].equal(copied["2.weight"])
    with pytest.raises(RuntimeError, match="from a later step"):
        run.model.load_state_dict(safetensors.torch.load(safetensors.torch.save(kept)))
    assert store.table("users").info()["step"] == 4
    run.model.load_state_dict(copied)
    assert store.table("users").info()["step"] == 3
    assert embstore.torch.checkpoints(kept) == set(store.list_checkpoints())


def test_a_load_that_restores_only_some_tables_fails_and_can_be_made_good(store):
    run = Run(store).train(range(3))
    early = copy.deepcopy(run.model.state_dict())
    late, expected = copy.deepcopy(run.train([3]).model.state_dict()), run.predictions()
    (lost,) = embstore.torch.checkpoints({"embstore_checkpoint": early["1.embstore_checkpoint"]})
    store.drop_checkpoint(lost)
    with pytest.raises(RuntimeError, match="cannot restore the table 'items'"):
        run.model.load_state_dict(early, strict=False)
    run.model.load_state_dict(late)
    assert run.predictions() == expected


def save_and_restore(folder, store):
    rank = dist.get_rank()

    def begin(name):
        torch.manual_seed(0)
        table = store.create(name, dim=4, optimizer="adam", seed=1)
        parts = torch.nn.Sequential(embstore.torch.Embedding(table), torch.nn.Linear(4, 1))
        model = torch.nn.parallel.DistributedDataParallel(parts)
        return model, torch.optim.Adam(parts[1].parameters()), embstore.torch.Optimizer(model)

    def train(steps, model, *optimizers):
        for step in steps:
            ids = torch.randint(50, (2, 8), generator=torch.Generator().manual_seed(step))[rank]
            model.zero_grad()
            (model(ids) - 1).square().mean().backward()
            for optimizer in optimizers:
                optimizer.step()
        return model.module[0].table.peek(range(50)).tolist(), model.module[1].weight.tolist()

    expected = train(range(8), *begin("straight"))
    run = begin("t")
    train(range(4), *run)
    torch.save([part.state_dict() for part in run], folder / f"rank-{rank}")
    train(range(50, 54), *run)
    assert len(store.list_checkpoints()) == 1
    run = begin("t")
    for part, state in zip(run, torch.load(folder / "rank-0"), strict=True):
        part.load_state_dict(state)
    stamps = [None, None]
    dist.all_gather_object(stamps, store.model_stamp([store.table("t")]))
    assert stamps[0] == stamps[1], "the ranks share one restore"
    assert train(range(4, 8), *run) == expected


def test_two_ranks_share_a_checkpoint_and_its_restore(store, tmp_path, monkeypatch):
    run_in_two_ranks(monkeypatch, tmp_path, save_and_restore, tmp_path, store)
