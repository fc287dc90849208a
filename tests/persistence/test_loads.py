"""The `load` and `load-snapshot` settings."""

import json
import os
import shutil
import struct

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from safetensors.numpy import save_file

from support.build import BUILD, run
from support.disk import HOLD
from support.folder import everything, fingerprint, flip, newest, open_table
from support.table import DTYPES, EDGE_IDS, Table
from support.wait import wait_until

ROWS = np.arange(12, dtype=np.float32).reshape(4, 3)


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "model.safetensors"
    save_file({"weight": ROWS, "bias": np.zeros(3, np.float32)}, path)
    return path


def rows_of(server, name="t", ids=range(4)):
    return open_table(server.client(), name).peek(ids)


def test_minilm_loads_bit_for_bit_takes_a_merge_and_survives_a_restart(start_server):
    path = hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    tensor = "embeddings.word_embeddings.weight"
    with safe_open(path, "numpy") as file:
        expected = file.get_tensor(tensor)
    server = start_server("--load", "tokens", path, tensor)

    def read_by_hiredis():
        program = BUILD / "tests/persistence/hiredis_get"
        return run(program, server.port, "tokens", 30522, text=False).stdout

    assert read_by_hiredis() == expected.tobytes()

    change = np.linspace(-1, 1, 384, dtype=np.float32)
    open_table(server.client(), "tokens").merge([2023], [change])
    expected[2023] += change
    server.kill()
    for start_again in [server.start, server.restart]:
        start_again()
        assert read_by_hiredis() == expected.tobytes()


def test_every_dtype_loads_with_row_numbers_as_ids(start_server, tmp_path, rng):
    tensors = {name: rng.integers(0, 2, (9, 5)).astype(dtype) for name, dtype in DTYPES.items()}
    path = tmp_path / "all.safetensors"
    save_file(tensors, path)
    server = start_server(*(word for name in DTYPES for word in ["--load", name, path, name]))
    for name, expected in tensors.items():
        table = open_table(server.client(), name)
        assert (table.dtype, table.count()) == (name, 9)
        assert table.peek(range(9)).tobytes() == expected.tobytes()


def test_the_only_matrix_needs_no_name_and_no_vector_is_invented(start_server, model):
    server = start_server("--load", "t", model)
    assert np.array_equal(rows_of(server), ROWS)
    assert server.raw().call("EMB.EXISTS", "t", 4) == [0]
    assert open_table(server.client(), "t").info()["init"].upper() == b"NONE"


def test_ids_come_from_an_ids_tensor(start_server, tmp_path):
    path = tmp_path / "ids.safetensors"
    save_file({"ids": np.array(EDGE_IDS[:4]), "values": ROWS, "state": ROWS + 1}, path)
    assert np.array_equal(rows_of(start_server("--load", "t", path), ids=EDGE_IDS[:4]), ROWS)


def test_a_file_of_a_snapshot_brings_its_ids_initializer_and_seed(server, client, start_server):
    table = Table.create(client, "old", 3, "INIT", "NORMAL", 0, 1, "OPTIMIZER", "ADAM")
    table.mset([-5, 99], ROWS[:2], "ONCE", "w", 1)
    client.save()
    other = start_server("--load", "t", newest(server.dir, "snapshot") / "0.safetensors")
    assert np.array_equal(rows_of(other, ids=[-5, 99]), ROWS[:2])
    assert np.array_equal(rows_of(other, ids=[1, 2]), table.peek([1, 2]))


def test_a_load_is_safe_on_disk_before_it_is_served(new_server, model):
    server = new_server().start("--load", "t", model)
    server.kill()
    model.unlink()
    assert np.array_equal(rows_of(server.start()), ROWS)


@pytest.mark.parametrize("policy", [[], ["--load-existing", "replace"]])
def test_the_same_content_under_any_path_keeps_what_was_trained(new_server, model, policy):
    server = new_server(*policy).start("--load", "t", model)
    open_table(server.client(), "t").merge(range(4), np.ones((4, 3)))
    moved = model.with_name("moved.safetensors")
    save_file({"renamed": ROWS}, moved)
    assert np.array_equal(rows_of(server.restart("--load", "t", moved)), ROWS + 1)


@pytest.mark.parametrize("origin", ["command", "other values", "other shape"])
def test_a_table_from_elsewhere_stops_the_start_unless_told(new_server, model, origin):
    server = new_server()
    if origin == "command":
        Table.create(server.start().client(), "t", 3).mset([0], [[9, 9, 9]])
    else:
        save_file({"weight": ROWS + 1 if origin == "other values" else ROWS.reshape(3, 4)}, model)
        server.start("--load", "t", model)
        save_file({"weight": ROWS}, model)
    old = everything(server.client())
    server.stop()
    files = fingerprint(server.dir)
    assert "load-existing" in server.start_fails("--load", "t", model)
    assert fingerprint(server.dir) == files
    assert everything(server.start("--load", "t", model, "--load-existing", "keep").client()) == old
    server.restart("--load", "t", model, "--load-existing", "replace").kill()
    assert np.array_equal(rows_of(server.start("--load", "t", model)), ROWS)


def test_two_loads_of_one_name_stop_the_start(new_server, model):
    log = new_server("--load", "t", model, "--load", "t", model).start_fails()
    assert "another load already gives the table 't'" in log


def raw_file(header, data=b""):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def one_tensor(dtype="F32", shape=(1, 2), offsets=(0, 8), data=bytes(8)):
    return raw_file({"w": {"dtype": dtype, "shape": shape, "data_offsets": offsets}}, data)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "expected 8 bytes or more, got 0"),
        (b"version 1 of some text file\n", "not a safetensors file"),
        (one_tensor()[:20], "truncated"),
        (one_tensor()[:-1], "truncated"),
        (one_tensor() + b"x", "too long"),
        (struct.pack("<Q", 2) + b"{x", "JSON"),
        (one_tensor(shape=[2, 2]), "expected 16 bytes for its shape, got 8"),
        (one_tensor(shape=[2**62, 2**62]), "impossible length"),
        (one_tensor(shape=[-1, -2]), "impossible length"),
        (one_tensor(offsets=[8, 0]), "offsets in order"),
        (one_tensor(offsets=[4, 12], data=bytes(12)), "expected tensor 'w' at byte"),
        (one_tensor("U32"), "cannot hold its dtype, 'U32'"),
        (one_tensor(shape=[2]), "2-D tensors are: none"),
        (one_tensor(shape=[5, 0], offsets=[0, 0], data=b""), "1 to 65536 values in a row"),
        (one_tensor(data=struct.pack("<2f", 1, np.nan)), "nan"),
        ({"a": ROWS, "b": ROWS[:2]}, "'a' [4, 3], 'b' [2, 3]"),
        ({"ids": np.arange(3), "values": ROWS}, "expected 'ids' to be I64 of shape [4]"),
        ({"ids": np.arange(4, dtype=np.int32), "w": ROWS}, "expected 'ids' to be I64"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_stops_the_start_with_its_name_and_the_cause(
    new_server, tmp_path, content, cause
):
    path = tmp_path / "bad.safetensors"
    if isinstance(content, dict):
        save_file(content, path)
    elif content is not None:
        path.write_bytes(content)
    server = new_server("--load", "t", path)
    log = server.start_fails()
    assert str(path) in log
    assert cause.lower() in log.lower()
    assert {path.name for path in fingerprint(server.dir)} <= {"lock"}


def test_a_folder_or_a_pipe_is_refused_at_once(new_server, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "got a pipe" in new_server().start_fails("--load", "t", tmp_path / "pipe")
    assert "got a folder" in new_server().start_fails("--load", "t", tmp_path)


def test_a_long_load_reports_its_progress(new_disk):
    disk = new_disk()
    server = disk.server.start()
    Table.create(server.client(), "t", 64).get(range(100_000))
    server.stop()
    disk.rule(HOLD, "read", path="0.safetensors", only=30)
    client = server.start(until="listening").client()
    wait_until(lambda: disk.matched == 30 and client.info()["uptime_in_seconds"] >= 3)
    disk.mend()
    assert 0 < int(server.wait_for_log(r"loading: (\d+) of 25 MiB")[1]) < 25


def test_a_wrong_tensor_name_lists_the_right_ones(new_server, model):
    log = new_server().start_fails("--load", "t", model, "wieght")
    assert "no tensor is named 'wieght'; its 2-D tensors are: 'weight' [4, 3]" in log
    assert "expected 2 axes, got 1" in new_server().start_fails("--load", "t", model, "bias")


@pytest.fixture
def exported(start_server, tmp_path):
    """A snapshot folder of two tables, and all that they hold."""
    source = start_server()
    client = source.client()
    Table.create(client, "a", 2, "OPTIMIZER", "ADAGRAD", "LR", 0.25).get(range(100))
    Table.create(client, "b", 3, dtype="i8").mset([7], [[1, 2, 3]])
    expected = everything(client)
    source.stop()
    return shutil.copytree(newest(source.dir, "snapshot"), tmp_path / "exported"), expected


def test_a_snapshot_starts_another_server_beside_its_own_tables(server, table, exported):
    path, expected = exported
    expected |= everything(table.client)
    server.restart("--load-snapshot", path)
    assert everything(server.client()) == expected
    for name in ["a", "t"]:
        open_table(server.client(), name).mset([1], [[ord(name), 0]])
    trained = everything(server.client())
    server.kill()
    assert everything(server.start("--load-snapshot", path).client()) == trained


def test_a_damaged_or_missing_snapshot_stops_the_start(new_server, exported):
    path, _ = exported
    flip(path / "1.safetensors", -1)
    assert f"{path}/1.safetensors: damaged" in new_server().start_fails("--load-snapshot", path)
    assert "nowhere/manifest.json" in new_server().start_fails("--load-snapshot", "nowhere")


def test_a_stop_during_recovery_changes_nothing(new_disk):
    disk = new_disk()
    server = disk.server.start()
    Table.create(server.client(), "t", 64).get(range(100_000))
    server.stop()
    files = fingerprint(server.dir)
    disk.rule(HOLD, "read", path="0.safetensors", only=5)
    server.start(until="listening")
    wait_until(lambda: disk.matched == 5)
    server.process.terminate()
    disk.mend()
    assert server.wait() == 0
    assert fingerprint(server.dir).keys() == files.keys()
    assert open_table(server.start().client(), "t").count() == 100_000
