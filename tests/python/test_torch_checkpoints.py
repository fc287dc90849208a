"""A saved model and its tables' checkpoints."""

import copy

import pytest
import safetensors.torch
import torch

import embstore
import embstore.torch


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
    state = run.model.state_dict()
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
    state = run.model.state_dict()
    run.train([3])
    with embstore.torch.live():
        run.model.load_state_dict(state)
    assert store.table("users").info()["step"] == 4


def test_saves_with_no_write_between_share_their_checkpoints(store):
    model = Run(store).train([0]).model
    model.state_dict()
    assert embstore.torch.checkpoints(model.state_dict()) == set(store.list_checkpoints())
    assert len(store.list_checkpoints()) == 2
