"""Damaged folders: the server stops and changes nothing; `inspect` and `salvage` help."""

import re
import shutil

import numpy as np
import pytest

from support.build import TOOL, run
from support.disk import KILL
from support.folder import everything, fingerprint, flip, newest, open_table
from support.table import Table

SNAPSHOT_FILES = ["manifest.json", "manifest.copy", "0.safetensors", "1.safetensors"]


@pytest.fixture
def crashed(server, client):
    """A killed server with tables in its snapshot and in its log; `states` is by the log's size."""
    a, b = (Table.create(client, name, 4) for name in "ab")
    a.mset(range(100), np.ones((100, 4)), "ONCE", "w", 1)
    b.get(range(7))
    client.save()
    server.states = {}
    for write in [
        lambda: a.merge([1], [[1, 2, 3, 4]]),
        lambda: b.merge([1], [[1, 2, 3, 4]]),
        lambda: Table.create(client, "c", 1),
        lambda: a.merge([2], [[1, 2, 3, 4]]),
    ]:
        write()
        server.states[(server.dir / "log-1").stat().st_size] = everything(client)
    server.whole = everything(client)
    server.kill()
    return server


def assert_refused(server, *phrases):
    files = fingerprint(server.dir)
    log = server.start_fails()
    inspected = run(TOOL, "inspect", server.dir, check=False)
    assert inspected.returncode == 1
    for phrase in phrases:
        assert str(phrase) in log
        assert str(phrase) in inspected.stdout
    assert fingerprint(server.dir) == files


@pytest.mark.parametrize("name", [*(f"snapshot-1/{name}" for name in SNAPSHOT_FILES), "log-1"])
def test_a_flipped_bit_stops_the_start_names_the_file_and_changes_nothing(crashed, name):
    path = crashed.dir / name
    size = path.stat().st_size
    for offset in [0, 20, size // 2, size - 30, size - 1]:
        flip(path, offset)
        assert_refused(crashed, path)
        flip(path, offset)
    assert everything(crashed.start().client()) == crashed.whole


@pytest.mark.parametrize("name", SNAPSHOT_FILES)
def test_a_short_or_missing_file_stops_the_start(crashed, name):
    path = crashed.dir / "snapshot-1" / name
    path.write_bytes(path.read_bytes()[:-1])
    assert_refused(crashed, path)
    path.unlink()
    assert_refused(crashed, path, "No such file")


def test_a_missing_log_or_snapshot_stops_the_start(crashed):
    (crashed.dir / "log-0").unlink(missing_ok=True)
    log = (crashed.dir / "log-1").rename(crashed.root / "log")
    assert_refused(crashed, crashed.dir / "log-1")
    log.rename(crashed.dir / "log-1")
    shutil.rmtree(crashed.dir / "snapshot-1")
    assert_refused(crashed, f"{crashed.dir}/snapshot-1: missing")


def test_a_newer_format_stops_the_start(crashed):
    log, manifest = crashed.dir / "log-1", crashed.dir / "snapshot-1/manifest.json"
    good = log.read_bytes()
    log.write_bytes(good[:8] + b"\2" + good[9:])
    assert_refused(crashed, log, "format 2, which takes a newer embstore")
    log.write_bytes(good)
    manifest.write_text(manifest.read_text().replace('"format": 1', '"format": 2'))
    assert_refused(crashed, manifest, "format 2, which takes a newer embstore")


def test_a_gap_between_two_logs_stops_the_start(new_disk):
    disk = new_disk("--appendfsync", "always")
    server = disk.server.start()
    table = Table.create(server.client(), "t", 1)
    table.mset([1], [[1]])
    size = (server.dir / "log-0").stat().st_size
    table.mset([2], [[2]])
    disk.rule(KILL, "rename", path="snapshot-")
    table.client.bgsave()
    server.wait()
    disk.mend()
    table.via(server.start().client()).mset([3], [[3]])
    server.kill()
    first = server.dir / "log-0"
    first.write_bytes(first.read_bytes()[:size])
    assert_refused(server, first, "stops short")
    first.unlink()
    assert_refused(server, first)


def test_inspect_lists_the_tables_of_the_snapshot_and_the_log(crashed):
    client = crashed.start().client()
    client.execute_command("EMB.RENAME", "c", "b", "REPLACE")
    crashed.kill()
    files = fingerprint(crashed.dir)
    output = run(TOOL, "inspect", crashed.dir).stdout
    assert re.findall(r"^ +(\d+) +(\d+) +(\S+) +'(\w)' DIM (\d)", output, re.M) == [
        ("100", "2", "0.safetensors", "a", "4"),
        ("0", "1", "-", "b", "1"),
    ]
    assert "All checksums match" in output
    assert fingerprint(crashed.dir) == files
    assert "'b' DIM 4" in run(TOOL, "inspect", newest(crashed.dir, "snapshot")).stdout


def test_the_tool_explains_its_mistakes(tmp_path):
    for words, status, phrase in [
        ([], 2, "inspect"),
        (["inpsect"], 2, "no command is named 'inpsect'"),
        (["serve"], 2, "embstore-server"),
        (["import", "users.csv"], 2, "`embstore import --help` says more"),
        (["inspect"], 2, "Usage: embstore inspect DIR"),
        (["inspect", tmp_path], 1, "holds no snapshot"),
        (["inspect", tmp_path / "absent"], 1, "No such file"),
        (["salvage", tmp_path, tmp_path], 1, "exists already"),
    ]:
        result = run(TOOL, *words, check=False)
        assert (result.returncode, phrase in result.stderr) == (status, True), result.stderr
    assert "NEW-DIR" in run(TOOL, "salvage", "--help").stdout


def salvage(server, start_server):
    """Returns what the tool said, and a client of a server on the new folder."""
    files = fingerprint(server.dir)
    output = run(TOOL, "salvage", server.dir, server.root / "new").stdout
    assert fingerprint(server.dir) == files
    return output, start_server("--dir", server.root / "new").client()


def test_salvage_keeps_the_other_tables_with_their_later_writes(crashed, start_server):
    flip(crashed.dir / "snapshot-1/1.safetensors", -1)
    output, client = salvage(crashed, start_server)
    assert "lost the table 'b'" in output
    assert everything(client) == {name: crashed.whole[name] for name in "ac"}


def test_salvage_does_not_bring_back_a_table_that_a_lost_one_replaced(crashed, start_server):
    crashed.start().client().execute_command("EMB.RENAME", "b", "a", "REPLACE")
    crashed.kill()
    flip(crashed.dir / "snapshot-1/1.safetensors", -1)
    assert list(everything(salvage(crashed, start_server)[1])) == ["c"]


def train_together(client, names):
    loss = " + ".join(f"sum({name}[i])" for name in names)
    client.execute_command("EMB.PREPARE", "both", f"loss = {loss}")
    client.execute_command("EMB.TRAIN", "both", "i", 1)


def test_salvage_keeps_the_other_tables_share_of_a_joint_write(crashed, start_server):
    client = crashed.start().client()
    train_together(client, "ab")
    open_table(client, "a").merge([3], [[1, 2, 3, 4]])
    whole = everything(client)
    crashed.kill()
    flip(crashed.dir / "snapshot-1/1.safetensors", -1)
    assert everything(salvage(crashed, start_server)[1]) == {name: whole[name] for name in "ac"}


@pytest.mark.parametrize(("swap", "left"), [("bcad", "d"), ("ba", "c"), ("cbad", "bd")])
def test_salvage_goes_on_past_a_swap_with_a_lost_table(crashed, start_server, swap, left):
    client = crashed.start().client()
    client.execute_command("EMB.SWAPIN", *swap)
    open_table(client, left[-1]).get([1000])
    whole = everything(client)
    crashed.kill()
    flip(crashed.dir / "snapshot-1/1.safetensors", -1)
    assert everything(salvage(crashed, start_server)[1]) == {name: whole[name] for name in left}


def test_inspect_counts_joint_writes_and_follows_swaps(crashed):
    client = crashed.start().client()
    train_together(client, "ab")
    client.execute_command("EMB.SWAPIN", *"bcad")
    crashed.kill()
    output = run(TOOL, "inspect", crashed.dir).stdout
    assert re.findall(r"^ +\d+ +(\d+) +\S+ +'(\w)' ", output, re.M) == [("3", "d"), ("2", "c")]


def test_salvage_keeps_the_log_up_to_its_first_damage(crashed, start_server):
    size = sorted(crashed.states)[1]
    flip(crashed.dir / "log-1", size + 30)
    output, client = salvage(crashed, start_server)
    assert f"damaged at byte {size}" in output
    assert everything(client) == crashed.states[size]


def test_salvage_loses_nothing_to_a_damaged_manifest(crashed, start_server):
    (crashed.dir / "snapshot-1/manifest.json").write_bytes(bytes(512))
    _, client = salvage(crashed, start_server)
    open_table(client, "a").mset(range(100), np.ones((100, 4)), "ONCE", "w", 1)
    assert everything(client) == crashed.whole
