"""Snapshots: when they are taken, what they hold, and that others can read them."""

import json
import signal
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import redis
from safetensors import deserialize, safe_open
from safetensors.numpy import load_file

from support.disk import HOLD
from support.folder import everything, fingerprint, newest, wait_for_saves
from support.process import status_bytes
from support.table import DTYPES, EDGE_IDS, Table
from support.threads import meanwhile
from support.wait import wait_until

NO_LOG = ("--appendonly", "no")


def saved_rows(snapshot, name):
    """A table's ids and values, read with no code of ours."""
    manifest = json.loads((snapshot / "manifest.json").read_text())
    [entry] = [entry for entry in manifest["tables"] if entry["fields"]["name"] == name]
    with safe_open(snapshot / entry["file"], "numpy") as file:
        return file.get_tensor("ids"), file.get_tensor("values")


def fill_every_dtype(client, rng):
    for dim, dtype in enumerate(DTYPES, 1):
        table = Table.create(client, dtype, dim, dtype=dtype)
        table.mset(EDGE_IDS, rng.integers(0, 2 if dtype == "bool" else 100, (len(EDGE_IDS), dim)))
        table.get(range(100, 200))
        table.delete(range(120, 150))
    Table.create(client, "empty", 3, "INIT", "NORMAL", 1, 2, "SEED", 5, "OPTIMIZER", "ADAM")
    client.execute_command("EMB.ALTER", "empty", "LR", 0.5)


@pytest.mark.parametrize("how", ["SAVE", "BGSAVE", "SHUTDOWN", signal.SIGTERM, signal.SIGINT])
def test_a_snapshot_alone_brings_every_table_back(start_server, rng, how):
    server = start_server(*NO_LOG)
    client = server.client()
    fill_every_dtype(client, rng)
    before = everything(client)
    if how == "SHUTDOWN":
        client.shutdown()
        assert server.wait() == 0
    elif isinstance(how, str):
        client.execute_command(how)
        wait_for_saves(client, 1)
        server.kill()
    else:
        server.stop(how)
    assert everything(server.start().client()) == before


def test_shutdown_nosave_takes_no_snapshot_and_keeps_the_log(server, client, table):
    table.mset([1], [[1, 2]])
    client.shutdown(nosave=True)
    assert server.wait() == 0
    assert not list(server.dir.glob("snapshot-*"))
    assert table.via(server.start().client()).peek([1]).tolist() == [[1, 2]]


def test_the_safetensors_package_reads_a_snapshot(server, client, rng):
    ids, rows = rng.permutation(50_000) - 25_000, rng.standard_normal((50_000, 7), np.float32)
    Table.create(client, "big", 7).mset(ids, rows)
    fill_every_dtype(client, rng)
    client.save()
    snapshot = newest(server.dir, "snapshot")
    saved_ids, saved = saved_rows(snapshot, "big")
    assert np.array_equal(np.sort(saved_ids), np.sort(ids))
    assert np.array_equal(saved[np.argsort(saved_ids)], rows[np.argsort(ids)])
    dtypes = {
        dict(deserialize(path.read_bytes()))["values"]["dtype"]
        for path in snapshot.glob("*.safetensors")
    }
    assert dtypes == {"F32", "F16", "BF16", "F64", "I8", "I16", "I32", "I64", "U8", "BOOL"}


def test_optimizer_state_is_saved_with_its_row(server, client, rng):
    table = Table.create(client, "t", 2, "OPTIMIZER", "ADAGRAD")
    rows = rng.random((1000, 2), np.float32)
    table.mset(range(1000), rows, "STATE", (rows + 1).tobytes())
    server.restart()
    _, _, values, state = table.via(server.client()).call(
        "SCAN", 0, "COUNT", 2000, "BLOB", "WITHSTATE"
    )
    assert len(values) == rows.nbytes
    assert np.array_equal(np.frombuffer(state, np.float32), np.frombuffer(values, np.float32) + 1)


@pytest.mark.concurrent
def test_a_row_is_never_saved_with_the_state_of_another_moment(start_server, rng):
    server = start_server(*NO_LOG)
    client, count = server.client(), 100_000
    table = Table.create(client, "t", 4, "OPTIMIZER", "ADAGRAD")

    def write(ids=None):
        ids = rng.integers(0, count, 4096) if ids is None else ids
        rows = rng.random((len(ids), 4), np.float32)
        table.mset(ids, rows, "STATE", rows.tobytes())

    write(np.arange(count))
    with meanwhile(write):
        for _ in range(5):
            client.save()
            saved = load_file(newest(server.dir, "snapshot") / "0.safetensors")
            assert np.array_equal(saved["values"], saved["state"])


def test_names_never_become_paths(server, client):
    names = ["../../escape", "/etc/x", "a/b", ".", 'quo"te\\', "名前", "x" * 255]
    for name in names:
        Table.create(client, name, 1).get([1])
    before = everything(client)
    server.restart()
    assert everything(server.client()) == before
    files = {path.name for path in newest(server.dir, "snapshot").iterdir()}
    assert files == {"manifest.json", "manifest.copy", *(f"{n}.safetensors" for n in range(7))}


def test_more_tables_than_descriptors_can_be_saved(start_server):
    server = start_server(wrapper=["prlimit", "--nofile=200"])
    client = server.client()
    for number in range(400):
        Table.create(client, f"t{number}", 1).mset([number], [[number]])
    server.restart()
    assert server.client().dbsize() == 400
    assert Table(server.client(), "t399", 1).peek([399]).tolist() == [[399]]


def test_the_folder_and_its_files_are_private(server, client, table):
    client.save()
    for path in [server.dir, newest(server.dir, "log"), *server.dir.glob("snapshot-1/**/*")]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_a_second_server_cannot_use_the_folder(server, new_server, table):
    second = new_server("--dir", server.dir, "--unixsocket", server.root / "second.sock")
    assert "another server is using it" in second.start_fails()
    assert table.mset([1], [[1, 2]])


def test_old_files_are_deleted_and_no_others(server, client, table):
    others = {"log-1.bak", "log-01", "snapshot-old", "notes-0"}
    for name in others:
        (server.dir / name).touch()
    for _ in range(3):
        client.save()
    expected = {"lock", "embstore.sock", "snapshot-3", "log-3", *others}
    wait_until(lambda: {path.name for path in server.dir.iterdir()} == expected)


def test_a_stop_with_nothing_new_leaves_the_snapshot_alone(server, table):
    server.stop()
    before = fingerprint(newest(server.dir, "snapshot"))
    server.start().stop()
    assert fingerprint(newest(server.dir, "snapshot")) == before


def test_the_timer_saves_changes(start_server):
    server = start_server("--save", 1, *NO_LOG)
    client = server.client()
    Table.create(client, "t", 1).mset([1], [[5]])
    wait_until(lambda: client.info()["rdb_changes_since_last_save"] == 0)
    server.kill()
    assert Table(server.start().client(), "t", 1).peek([1]).tolist() == [[5]]


def test_a_log_of_a_gibibyte_starts_a_snapshot(start_server):
    server = start_server("--save", 0)
    client = server.client()
    table = Table.create(client, "t", 1024, dtype="i64")
    ids, rows = np.arange(1024), np.ones((1024, 1024), np.int64)
    for _ in range(127):
        table.mset(ids, rows)
    assert client.info()["rdb_saves"] == 0
    table.mset(ids, rows)
    wait_for_saves(client, 1)
    wait_until(lambda: not (server.dir / "log-0").exists())


@pytest.mark.concurrent
def test_reads_and_writes_go_on_while_a_snapshot_waits_for_the_disk(new_disk):
    disk = new_disk()
    server = disk.server.start()
    client = server.client()
    table = Table.create(client, "t", 1)
    table.mset([1, 2], [[1], [2]])
    disk.rule(HOLD, "write", path="0.safetensors")
    with ThreadPoolExecutor(1) as pool:
        saving = pool.submit(server.client().save)
        try:
            wait_until(lambda: disk.matched)
            table.mset([1, 3], [[10], [30]])
            table.delete([2])
            assert table.peek([1, 3]).tolist() == [[10], [30]]
            with pytest.raises(redis.ResponseError, match="in progress"):
                client.bgsave(schedule=False)
            client.execute_command("EMB.DROP", "t")
        finally:
            disk.mend()
        assert saving.result()
    ids, values = saved_rows(newest(server.dir, "snapshot"), "t")
    assert (ids.tolist(), values.tolist()) == ([1, 2], [[1], [2]])


@pytest.mark.concurrent
def test_a_snapshot_is_one_point_in_time_across_tables(start_server):
    """Each transaction moves units from one table to another, so only a true cut adds up to 0."""
    server = start_server(*NO_LOG)
    client = server.client()
    count, dim = 60_000, 16
    for name in "ab":
        Table.create(client, name, dim, dtype="i32").get(range(count))

    def mover(seed):
        rng, connection = np.random.default_rng(seed), server.client()
        ones = np.ones((2000, dim))

        def move():
            transaction = connection.pipeline()
            ids = rng.integers(0, count + 1000, 2000)
            Table(transaction, "a", dim, "i32").merge(ids, ones)
            Table(transaction, "b", dim, "i32").merge(ids, -ones)
            transaction.execute()

        return move

    totals = set()
    with meanwhile(mover(1), mover(2)):
        while len(totals) < 6:
            client.save()
            snapshot = newest(server.dir, "snapshot")
            (ids_a, a), (ids_b, b) = saved_rows(snapshot, "a"), saved_rows(snapshot, "b")
            assert len(set(ids_a.tolist())) == len(ids_a) >= count
            assert np.array_equal(a[np.argsort(ids_a)], -b[np.argsort(ids_b)])
            assert (a == a[:, :1]).all()
            assert a[:, 0].sum() % 2000 == 0
            totals.add(a.sum())


def test_a_snapshot_under_writes_takes_under_a_tenth_more_memory(start_server, rng):
    server = start_server(*NO_LOG, env={"ASAN_OPTIONS": "quarantine_size_mb=0"})
    client = server.client()
    table = Table.create(client, "t", 64, "INIT", "ZEROS")
    count, ones = 400_000, np.ones((4096, 64), np.float32)
    for first in range(0, count, 4096):
        table.mset(np.arange(first, first + 4096), ones)
    table.merge(rng.integers(0, count, 4096), ones)
    before = status_bytes(server.pid, "VmHWM")
    client.bgsave()
    while client.info("persistence")["rdb_saves"] == 0:
        table.merge(rng.integers(0, count, 4096), ones)
    assert status_bytes(server.pid, "VmHWM") - before < count * 64 * 4 / 10
