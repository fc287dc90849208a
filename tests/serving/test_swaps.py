"""EMB.SWAPIN, and whole models through `embstore export` and `embstore import`."""

import numpy as np
import pytest
from redis import ResponseError

from support.build import TOOL, run
from support.disk import FAIL, Disk
from support.folder import everything, flip, open_table
from support.table import Table
from support.tool import Tool
from support.wait import wait_until


@pytest.fixture
def trainer(server, client, tmp_path):
    """Has the checkpoint "c", of rows that are 1, and has since changed them."""
    limits = "OPTIMIZER", "ADAM", "TTL", 1000, "MAXROWS", 500, "EVICT", "LRU"
    tables = Table.create(client, "a", 2, *limits), Table.create(client, "n", 2, dtype="i64")
    for table in tables:
        table.mset(range(100), np.ones((100, 2)))
    client.execute_command("EMB.CHECKPOINT", "SAVE", "c")
    tool = Tool(server, tmp_path)
    tool.saved = everything(client)
    for table in tables:
        table.mset([1, 1000], np.zeros((2, 2)))
    tool.run("export", "--checkpoint", "c", "model")
    return tool


@pytest.fixture
def serving(start_server, tmp_path):
    tool = Tool(start_server(), tmp_path)
    Table.create(tool.client, "a", 2).mset([-1], [[5, 5]])
    return tool


def test_a_swap_is_all_or_none_also_after_a_crash(server, client):
    for value, name in enumerate(["a", "b", "a2", "b2"]):
        Table.create(client, name, 1).mset([1], [[value]])
    before = everything(client)
    for words in "a2 a absent b", "a2 a b2 a", "a2 a a b", "a2 a b2", "a2 embstore:staged:1":
        with pytest.raises(ResponseError):
            client.execute_command("EMB.SWAPIN", *words.split())
    assert everything(client) == before
    client.execute_command("EMB.SWAPIN", "a2", "a", "b2", "b")
    server.kill()
    assert "'a2'" not in run(TOOL, "inspect", server.dir).stdout
    assert everything(server.start().client()) == {"a": before["a2"], "b": before["b2"]}


def test_a_refused_swap_hands_over_no_marks(new_server):
    disk = Disk(new_server())
    client = disk.server.start().client()
    old, new = (Table.create(client, name, 1, "INIT", "ZEROS") for name in ("old", "new"))
    old.merge([1], [[1]], "ONCE", "writer", 1)
    disk.rule(FAIL, "write", path="log-", only=1)
    with pytest.raises(ResponseError, match="MISCONF"):
        client.execute_command("EMB.SWAPIN", "new", "old")
    wait_until(lambda: client.info("persistence")["aof_last_write_status"] == "ok")
    new.merge([1], [[1]], "ONCE", "writer", 1)
    assert new.peek([1]).item() == 1


def test_a_snapshot_with_programs_is_swapped_in_without_them(server, client, table, serving):
    for each, program in (client, "1 + x"), (serving.client, "2 + x"):
        each.execute_command("EMB.PREPARE", "p", program)
    client.save()
    serving.run("import", "--replace", server.dir / "snapshot-1")
    assert serving.client.execute_command("EMB.LIST") == [b"a", b"t"]
    assert float(serving.client.execute_command("EMB.RUN", "p", "x", 1)[b"result"]) == 3


def test_an_exported_checkpoint_is_swapped_in_whole(trainer, serving):
    serving.run("import", "--replace", "model")
    assert everything(serving.client) == trainer.saved
    assert open_table(serving.client, "a").info()["ttl"] == 1000


def test_a_serving_copy_has_no_state_or_limits(trainer, serving):
    serving.run("import", "--replace", "--serving", "--dtype", "f16", "model")
    floats, integers = (open_table(serving.client, name) for name in "an")
    assert (floats.dtype, integers.dtype) == ("f16", "i64")
    assert floats.contents() == dict.fromkeys(range(100), np.float16([1, 1]).tobytes())
    serving.run("import", "--replace", "--serving", "model")
    info = floats.info()
    assert info["optimizer"].lower() == b"sgd"
    assert not {"ttl", "evict", "maxrows"} & info.keys()
    assert info["seed"] == open_table(trainer.client, "a").info()["seed"]


def test_damage_to_the_last_table_swaps_in_none(trainer, serving):
    flip(trainer.folder / "model/1.safetensors", -3)
    assert "1.safetensors" in serving.refuses("import", "--replace", "model")


def test_a_model_that_does_not_fit_is_refused_before_any_is_sent(server, start_server, tmp_path):
    Table.create(server.client(), "a", 256).get(np.arange(20_000))
    server.client().execute_command("EMB.CHECKPOINT", "SAVE", "c")
    small = Tool(start_server("--maxmemory", "16mb"), tmp_path)
    assert "both copies must fit" in small.refuses(
        "import", "--replace", server.dir / "checkpoints/c"
    )
    small.run("import", "--replace", "--dtype", "f16", server.dir / "checkpoints/c")


def test_one_table_of_a_checkpoint_is_exported_in_any_format(trainer, serving):
    assert np.array_equal(
        np.load(trainer.save("a.npy", "--checkpoint", "c", table="a")), np.ones((100, 2))
    )
    for file in "a.snapshot", "a.safetensors", "a.csv":
        trainer.save(file, "--checkpoint", "c", table="a")
        assert serving.load(file, "--replace").contents() == trainer.saved["a"][1]


def test_a_failed_export_leaves_nothing(trainer):
    assert "no checkpoint" in trainer.refuses("export", "--checkpoint", "absent", "out")
    assert "no table" in trainer.refuses("export", "x", "x.npy", "--checkpoint", "c")
    assert "left alone" in trainer.refuses("export", "--checkpoint", "c", "model")
    flip(trainer.server.dir / "checkpoints/c/0.safetensors", -3)
    assert "damaged" in trainer.refuses("export", "--checkpoint", "c", "out")
    assert "damaged" in trainer.refuses("export", "a", "a.csv", "--checkpoint", "c")
