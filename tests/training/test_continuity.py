"""A run that is saved, killed or restarted ends with the same bits as an unbroken one."""

import numpy as np
import pytest

from support.table import Table
from training.trainer import DEFAULTS, dump, push, push_pooled, random_offsets

KINDS = [(dtype, "OPTIMIZER", name) for name in DEFAULTS for dtype in ("f32", "bf16")]
KINDS += [
    ("f16", "OPTIMIZER", "ADAM", "ADMIT", 3, "MAXROWS", 120, "EVICT", "LFU", "TTL", 3600),
    ("f64", "OPTIMIZER", "ROWADAGRAD", "MAXROWS", 150, "EVICT", "LRU"),
]


def train(table, turn):
    rng = np.random.default_rng(turn)
    ids = rng.integers(0, 400, 80)
    table.get(ids)
    push(table, ids, rng.normal(size=(80, 5)), "LR", 0.1 / (1 + turn))
    push_pooled(table, "MEAN", ids[:30], random_offsets(rng, 30, 6), rng.normal(size=(6, 5)))
    if turn == 12:
        table.call("ALTER", "LR", 0.5, "STEP", 100, "MAXROWS", 110, "EVICT", "LFU")


def run(server, interrupt):
    client = server.client()
    tables = [
        Table.create(client, f"t{i}", 5, *options, dtype=dtype)
        for i, (dtype, *options) in enumerate(KINDS)
    ]
    for turn in range(20):
        for table in tables:
            train(table.via(client), turn)
        if turn % 5 == 3:
            interrupt(server, client)
            client = server.client()
    return [dump(table.via(client)) for table in tables]


def restart(server, _):
    server.restart()


def crash(server, _):
    server.kill()
    server.start()


def save_meanwhile_or_crash(server, client):
    info = client.info()
    if info["rdb_saves"] or info["rdb_bgsave_in_progress"]:
        crash(server, client)
    else:
        client.execute_command("BGSAVE")


@pytest.mark.parametrize("interrupt", [restart, crash, save_meanwhile_or_crash])
def test_training_goes_on_with_the_same_bits(start_server, interrupt):
    assert run(start_server(), interrupt) == run(start_server(), lambda *_: None)


@pytest.mark.parametrize("optimizer", DEFAULTS)
def test_a_copy_by_withstate_and_state_trains_on_alike(client, optimizer):
    source, copy = (
        Table.create(client, name, 5, "OPTIMIZER", optimizer, "SEED", 1) for name in "ab"
    )
    train(source, 0)
    _, ids, rows, state = source.call("SCAN", 0, "COUNT", 1000, "BLOB", "WITHSTATE")
    copy.call("MSET", "BLOB", ids, rows, "STATE", state)
    copy.call("ALTER", "STEP", source.info()["step"])
    for table in (source, copy):
        train(table, 1)
    assert dump(copy) == dump(source)
