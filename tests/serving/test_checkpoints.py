"""EMB.CHECKPOINT."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import redis
from redis import ResponseError
from safetensors.numpy import load_file

from support.disk import FAIL, HOLD, KILL, Disk
from support.folder import everything, flip
from support.resp import encode
from support.table import Table, pack
from support.threads import meanwhile
from support.wait import wait_until


def checkpoint(client, *words):
    return client.execute_command("EMB.CHECKPOINT", *words)


def two_tables(client, value):
    for name in "ab":
        Table.create(client, name, 2).mset(range(value, value + 50), np.full((50, 2), value))
    return everything(client)


def saved_then_changed(client):
    saved = two_tables(client, 1)
    checkpoint(client, "SAVE", "c")
    return saved, two_tables(client, 2)


def train(table, steps):
    for step in steps:
        rng = np.random.default_rng(step)
        gradients = pack(rng.normal(size=(40, table.dim)), "f32")
        table.call("PUSH", "BLOB", pack(rng.integers(0, 200, 40)), gradients)


def test_training_goes_on_from_a_restore_as_if_nothing_had_come_after_the_save(server, client):
    options = "OPTIMIZER", "ADAM", "SEED", 1, "ADMIT", 2, "MAXROWS", 60, "EVICT", "LFU"
    straight, table = (Table.create(client, name, 4, *options, dtype="bf16") for name in "st")
    train(straight, range(20))
    train(table, range(10))
    checkpoint(client, "SAVE", "c", "t")
    table.call("ALTER", "LR", 5)
    train(table, range(100, 110))
    server.kill()
    client = server.start().client()
    table, straight = table.via(client), straight.via(client)
    checkpoint(client, "RESTORE", "c")
    train(table, range(10, 20))
    assert table.contents() == straight.contents()
    assert table.info()["step"] == 20


def test_a_restore_brings_back_dropped_tables_and_leaves_others_alone(client):
    saved, _ = saved_then_changed(client)
    client.execute_command("EMB.DROP", "a")
    Table.create(client, "other", 1).mset([1], [[1]])
    other = everything(client)["other"]
    checkpoint(client, "RESTORE", "c")
    assert everything(client) == saved | {"other": other}


def test_a_checkpoint_is_one_moment_of_all_its_tables(server, client):
    ids, ones = np.arange(20_000), np.ones((20_000, 2))
    for name in "ab":
        Table.create(client, name, 2).mset(ids, ones)
    pipeline = server.client().pipeline()

    def add_to_both():
        for name in "ab":
            Table(pipeline, name, 2).merge(ids, ones)
        pipeline.execute()

    with meanwhile(add_to_both):
        for name in range(5):
            checkpoint(client, "SAVE", name)
    for folder in (server.dir / "checkpoints").iterdir():
        values = [load_file(folder / f"{index}.safetensors")["values"] for index in (0, 1)]
        assert len(np.unique(values)) == 1


def test_checkpoints_stay_until_dropped(server, client):
    two_tables(client, 1)
    for name in "b.tmp", "b", "A-1_":
        checkpoint(client, "SAVE", name, "a", "a")
    client = server.restart().client()
    assert checkpoint(client, "LIST") == [b"A-1_", b"b", b"b.tmp"]
    assert [checkpoint(client, "DROP", "b") for _ in range(2)] == [1, 0]
    assert sorted(path.name for path in (server.dir / "checkpoints").iterdir()) == ["A-1_", "b.tmp"]
    with pytest.raises(ResponseError, match="no checkpoint is named 'b'"):
        checkpoint(client, "RESTORE", "b")


def test_a_name_is_never_overwritten(client):
    saved, _ = saved_then_changed(client)
    with pytest.raises(ResponseError, match="exists"):
        checkpoint(client, "SAVE", "c")
    checkpoint(client, "RESTORE", "c")
    assert everything(client) == saved


def test_a_name_is_never_a_path(client):
    for verb, name in itertools.product(
        ["SAVE", "RESTORE", "DROP"], ["", ".", "..", "../x", "a/b", "a b", "a\0", "é", "x" * 256]
    ):
        with pytest.raises(ResponseError, match="expected a name"):
            checkpoint(client, verb, name)
    assert checkpoint(client, "LIST") == []


def test_a_missing_table_saves_nothing(server, client, table):
    with pytest.raises(ResponseError, match="NOTABLE"):
        checkpoint(client, "SAVE", "c", "t", "absent")
    assert not list((server.dir / "checkpoints").iterdir())


def test_a_read_only_connection_changes_no_checkpoint(start_server):
    client = start_server("--requirepass", "w", "--readonlypass", "r").client(password="r")
    for verb in "SAVE", "RESTORE", "DROP":
        with pytest.raises(redis.exceptions.NoPermissionError):
            checkpoint(client, verb, "c")


@pytest.mark.parametrize("crashes", [False, True])
def test_a_write_resent_from_before_a_restore_is_not_applied(server, client, table, crashes):
    checkpoint(client, "SAVE", "c")
    table.merge([1], [[1, 1]], "ONCE", "writer", 1)
    checkpoint(client, "RESTORE", "c")
    if crashes:
        server.kill()
        table = table.via(server.start().client())
    table.merge([1], [[1, 1]], "ONCE", "writer", 1)
    assert table.count() == 0
    table.merge([1], [[1, 1]], "ONCE", "writer", 2)
    assert table.count() == 1


def test_ifchanged_repeats_a_restore_only_after_a_change(client):
    def restores(name):
        before = client.execute_command("EMB.VERSION", "a")
        checkpoint(client, "RESTORE", name, "IFCHANGED")
        return client.execute_command("EMB.VERSION", "a") != before

    saved, _ = saved_then_changed(client)
    checkpoint(client, "SAVE", "d")
    assert [restores(name) for name in "ccddc"] == [True, False, True, False, True]
    for change in "DEL b 1", "ALTER b LR 1", "DROP b":
        client.execute_command(*f"EMB.{change}".split())
        assert restores("c")
        assert everything(client) == saved
    two_tables(client, 3)
    checkpoint(client, "DROP", "c")
    checkpoint(client, "SAVE", "c")
    checkpoint(client, "RESTORE", "d")
    assert restores("c")


def test_a_damaged_checkpoint_changes_nothing(server, client):
    _, changed = saved_then_changed(client)
    flip(server.dir / "checkpoints/c/1.safetensors", -3)
    with pytest.raises(ResponseError, match=r"1\.safetensors"):
        checkpoint(client, "RESTORE", "c")
    assert everything(client) == changed
    server.kill()
    assert everything(server.start().client()) == changed


def test_a_restore_that_does_not_fit_changes_nothing(start_server):
    client = start_server("--maxmemory", "32mb").client()
    table = Table.create(client, "t", 256)
    for first in range(0, 20_000, 1000):
        table.get(np.arange(first, first + 1000))
    checkpoint(client, "SAVE", "c")
    table.delete([1])
    before = client.info("memory")["used_memory_dataset"]
    with pytest.raises(redis.exceptions.OutOfMemoryError):
        checkpoint(client, "RESTORE", "c")
    assert table.count() == 19_999
    assert client.info("memory")["used_memory_dataset"] < before + 65536


@pytest.mark.parametrize("flags", [(), ("--appendfsync", "no"), ("--appendonly", "no")])
def test_a_restore_outlasts_its_checkpoint_and_a_power_cut(new_server, flags):
    disk = Disk(new_server(*flags), power_cuts=True)
    client = disk.server.start().client()
    saved, _ = saved_then_changed(client)
    checkpoint(client, "SAVE", "kept")
    checkpoint(client, "RESTORE", "c")
    checkpoint(client, "DROP", "c")
    disk.server.kill()
    disk.cut_power()
    client = disk.server.start().client()
    assert everything(client) == saved
    assert checkpoint(client, "LIST") == [b"kept"]


def test_a_crash_at_any_point_of_a_restore_leaves_all_or_none(new_server):
    disk = Disk(new_server("--appendfsync", "always"))
    client = disk.server.start().client()
    saved, changed = saved_then_changed(client)
    for point in itertools.count(1):
        disk.rule(KILL, "write", "sync", only=point)
        try:
            checkpoint(client, "RESTORE", "c")
            break
        except redis.ConnectionError:
            disk.server.wait()
        finally:
            disk.mend()
        client = disk.server.start().client()
        assert everything(client) in (saved, changed)
    assert point > 5
    assert everything(client) == saved


@pytest.mark.parametrize("finishes", [False, True])
def test_a_snapshot_may_fall_in_the_middle_of_a_restore(new_server, finishes):
    disk = Disk(new_server())
    client = disk.server.start().client()
    saved, changed = saved_then_changed(client)
    disk.rule(HOLD, "open", path="checkpoints/c/1.")
    restorer = disk.server.raw()
    restorer.send(encode("EMB.CHECKPOINT", "RESTORE", "c"))
    wait_until(lambda: disk.matched)
    client.save()
    if finishes:
        disk.mend()
        assert restorer.read() == "OK"
    disk.server.kill()
    disk.mend()
    assert everything(disk.server.start().client()) == (saved if finishes else changed)


def test_a_save_that_fails_at_any_point_leaves_nothing_and_stops_no_write(new_server):
    disk = Disk(new_server("--appendfsync", "no"))
    client = disk.server.start().client()
    two_tables(client, 1)
    for point in itertools.count(1):
        disk.rule(FAIL, "write", "sync", "rename", "reserve", path="checkpoints", only=point)
        try:
            checkpoint(client, "SAVE", "c")
            break
        except ResponseError:
            assert not list((disk.server.dir / "checkpoints").iterdir())
        finally:
            disk.mend()
        two_tables(client, 1)
    assert point > 5


def test_a_save_holds_up_no_other_client(new_server):
    disk = Disk(new_server("--threads", 1))
    client = disk.server.start().client()
    saved = two_tables(client, 1)
    disk.rule(HOLD, "sync", path="checkpoints")
    with ThreadPoolExecutor() as pool:
        saving = pool.submit(checkpoint, disk.server.client(), "SAVE", "c")
        try:
            wait_until(lambda: disk.matched)
            two_tables(client, 2)
            client.save()
            assert checkpoint(client, "LIST") == []
            assert not saving.done()
        finally:
            disk.mend()
        saving.result()
    checkpoint(client, "RESTORE", "c")
    assert everything(client) == saved


def test_another_server_starts_from_a_checkpoint(server, client, start_server):
    saved, _ = saved_then_changed(client)
    other = start_server("--load-snapshot", server.dir / "checkpoints/c")
    assert everything(other.client()) == saved


def wait_for_writes(client):
    wait_until(lambda: client.info("persistence")["aof_last_write_status"] == "ok")


def test_a_restore_that_fills_the_disk_keeps_no_memory(new_server):
    disk = Disk(new_server())
    client = disk.server.start().client()
    Table.create(client, "t", 256).get(np.arange(5000))
    checkpoint(client, "SAVE", "c")
    before = client.info("memory")["used_memory_dataset"]
    disk.rule(FAIL, "write", path="log-", only=4)
    with pytest.raises(ResponseError, match="MISCONF"):
        checkpoint(client, "RESTORE", "c")
    assert client.info("memory")["used_memory_dataset"] < before + 65536
    wait_for_writes(client)
    checkpoint(client, "RESTORE", "c")
    restored = everything(client)
    disk.server.kill()
    assert everything(disk.server.start().client()) == restored


def test_a_restore_whose_log_cannot_be_synced_is_saved_by_a_snapshot(new_server):
    disk = Disk(new_server("--appendfsync", "no"), power_cuts=True)
    client = disk.server.start().client()
    saved, _ = saved_then_changed(client)
    disk.rule(FAIL, "sync", path="log-0")
    checkpoint(client, "RESTORE", "c")
    assert disk.matched
    disk.server.kill()
    disk.cut_power()
    assert everything(disk.server.start().client()) == saved


def test_a_restore_that_cannot_be_made_durable_says_so(new_server):
    disk = Disk(new_server("--appendfsync", "no"), power_cuts=True)
    client = disk.server.start().client()
    saved, changed = saved_then_changed(client)
    client.save()
    disk.rule(FAIL, "sync")
    with pytest.raises(ResponseError, match=r"MISCONF.*a crash may undo the restore"):
        checkpoint(client, "RESTORE", "c")
    assert everything(client) == saved
    disk.server.kill()
    disk.cut_power()
    assert everything(disk.server.start().client()) in (saved, changed)


def test_the_programs_are_no_table_to_save_or_swap(client, table):
    client.execute_command("EMB.PREPARE", "p", "t[i]")
    with pytest.raises(ResponseError, match="reserved"):
        checkpoint(client, "SAVE", "c", "t", "\x1fpredictors", "t")
    with pytest.raises(ResponseError, match="reserved"):
        client.execute_command("EMB.SWAPIN", "t", "\x1fpredictors")
    assert client.execute_command("EMB.RUN", "p", "i", 1) == {b"result": b"[0,0]"}


def test_a_checkpoint_of_no_tables_restores_none(server, client):
    checkpoint(client, "SAVE", "c")
    tables = two_tables(client, 1)
    checkpoint(client, "RESTORE", "c")
    server.kill()
    assert everything(server.start().client()) == tables
