"""What import and export promise in every format."""

import os
import pty
import signal
import subprocess
import threading

import numpy as np
import pytest
from redis import ResponseError

from support.build import SANITIZER_REPORT, TOOL, run
from support.folder import everything, flip, open_table
from support.table import Table, as_dict, pack
from support.tool import Tool, by_id
from support.wait import wait_until

MANY_LINES = "".join(f"{i},{i},1\n" for i in range(150_000)).encode()


def msets(client):
    return client.info("commandstats").get("cmdstat_emb.mset", {}).get("calls", 0)


def stored_tables(server):
    """The lines of `inspect` that name a table, staged ones included."""
    listing = run(TOOL, "inspect", server.dir).stdout
    return [line for line in listing.splitlines() if " DIM " in line]


def start_half_an_import(tool, *flags):
    client = tool.client
    before = msets(client)
    words = ("import", "t", "-", "--format", "csv", *flags)
    process = tool.spawn(*words, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdin.write(MANY_LINES)
    process.stdin.flush()
    wait_until(lambda: msets(client) > before + 3)
    return process


def test_an_existing_table_keeps_its_options_and_other_rows(tool):
    table = Table.create(tool.client, "t", 2, "OPTIMIZER", "ADAM", "INIT", "ZEROS")
    table.mset([1, 2], [[1, 1], [2, 2]])
    tool.load(tool.write("a.csv", "2,0,0\n3,7,7\n2,5,5\n"))
    assert "1 duplicate id: the last row of each id wins" in tool.said
    tool.server.kill()
    table = open_table(tool.server.start().client(), "t")
    assert table.contents() == by_id([1, 2, 3], [[1, 1], [5, 5], [7, 7]], np.float32)
    assert table.info()["optimizer"] == b"ADAM"


def test_a_file_must_fit_an_existing_table_unless_it_replaces_it(tool, table):
    np.save(tool.folder / "wide.npy", np.ones((1, 3), np.float32))
    np.save(tool.folder / "f64.npy", np.ones((1, 2)))
    assert "rows of 3 values, but the table has DIM 2" in tool.refuses("import", "t", "wide.npy")
    assert "--dtype f32 converts" in tool.refuses("import", "t", "f64.npy")
    assert tool.load("f64.npy", "--dtype", "f32").peek([0]).tolist() == [[1, 1]]
    assert tool.load("wide.npy", "--replace").peek([0]).tolist() == [[1, 1, 1]]


def test_an_imported_table_has_the_seed_of_its_own_name(tool, other_tool):
    seed = Table.create(other_tool.client, "t", 1).info()["seed"]
    assert tool.load(tool.write("a.csv", "1,2\n")).info()["seed"] == seed


@pytest.mark.parametrize("flags", [[], ["--replace"]])
def test_a_bad_last_line_on_standard_input_changes_nothing(tool, table, flags):
    table.mset([1], [[9, 9]])
    text = MANY_LINES.decode() + "5,1\n"
    message = tool.refuses("import", "t", "-", "--format", "csv", *flags, input=text)
    assert "standard input: line 150001: expected 2 values, got 1" in message


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_tool_that_is_killed_leaves_nothing(tool, table, how):
    table.mset([1], [[9, 9]])
    before = everything(table.client)
    with start_half_an_import(tool) as process:
        assert everything(table.client) == before
        assert table.client.dbsize() == 1
        assert len(stored_tables(tool.server)) == 2
        process.send_signal(how)
        assert not SANITIZER_REPORT.search(process.communicate()[1].decode())
    assert process.returncode != 0
    wait_until(lambda: len(stored_tables(tool.server)) == 1)
    assert everything(table.client) == before


@pytest.mark.parametrize("saves", [False, True])
def test_a_server_that_is_killed_forgets_the_half_import(tool, table, saves):
    before = everything(table.client)
    with start_half_an_import(tool, "--replace") as process:
        if saves:
            table.client.save()
        tool.server.kill()
        process.kill()
    assert everything(tool.server.start().client()) == before
    assert len(stored_tables(tool.server)) == 1


def test_too_little_memory_changes_nothing(start_server, tmp_path):
    tool = Tool(start_server("--maxmemory", "32mb"), tmp_path)
    Table.create(tool.client, "t", 64).mset([1], np.ones((1, 64)))
    np.save(tmp_path / "a.npy", np.zeros((160_000, 64), np.float32))
    assert "maxmemory" in tool.refuses("import", "t", "a.npy")


@pytest.mark.concurrent
def test_readers_see_one_whole_model_or_the_other(tool):
    ids = np.arange(20_000)
    for version in range(4):
        np.save(tool.folder / f"{version}.npy", np.full((len(ids), 8), version, np.float32))
    table = tool.load("0.npy")
    seen, done = [], threading.Event()

    def swap():
        try:
            for version in range(1, 4):
                tool.run("import", "t", f"{version}.npy", "--replace")
        finally:
            done.set()

    thread = threading.Thread(target=swap)
    thread.start()
    while not done.is_set():
        seen.append(np.unique(table.peek(ids[::50])).item())
    thread.join()
    assert seen == sorted(seen)
    assert table.peek([0])[0, 0] == 3


def test_an_export_shows_one_moment_while_writes_and_saves_go_on(tool):
    ids = np.arange(100_000)
    table = Table.create(tool.client, "t", 8)
    table.mset(ids, np.ones((len(ids), 8)))
    with tool.spawn("export", "t", "-", "--format", "tsv", stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        table.mset(ids + 500, np.full((len(ids), 8), 2))
        table.delete(ids[-1000:])
        table.client.save()
        lines = np.loadtxt(process.stdout)
    assert process.returncode == 0
    assert np.array_equal(np.sort(lines[:, 0]), ids)
    assert (lines[:, 1:] == 1).all()


def test_a_failed_export_leaves_the_old_file(tool, table):
    table.mset(range(50_000), np.ones((50_000, 2)))
    for name in ["a.csv", "a.npy", "a.safetensors"]:
        tool.write(name, "old")
        limit = ("prlimit", "--fsize=100000", TOOL, "export", "t", name)
        result = run(*limit, "--url", tool.server.address, cwd=tool.folder, check=False)
        assert f"{name}: cannot write: File too large" in result.stderr
        assert [path.read_text() for path in tool.folder.iterdir()] == ["old"]
        (tool.folder / name).unlink()
    assert "no table is named 'u'" in tool.refuses("export", "u", "a.csv")


def dump(client, name):
    """Every column of a table, by id."""
    client.execute_command("EMB.DUMP", "BEGIN", name)
    rows = {}
    while columns := client.execute_command("EMB.DUMP", "NEXT"):
        count = len(columns[0]) // 8
        split = [np.frombuffer(column, np.uint8).reshape(count, -1) for column in columns]
        rows |= {
            id_.tobytes(): [c.tobytes() for c in rest] for id_, *rest in zip(*split, strict=True)
        }
    return rows


def test_a_snapshot_moves_everything_and_training_goes_on_to_the_same_bits(tool, other_tool, rng):
    options = ("OPTIMIZER", "ADAM", "LR", 0.5, "ADMIT", 2, "MAXROWS", 150, "EVICT", "LFU")
    table = Table.create(tool.client, "t", 4, *options, dtype="f16")
    batches = [(rng.integers(0, 400, 100), rng.normal(size=(100, 4))) for _ in range(20)]

    def train(table, numbers):
        for number in numbers:
            ids, gradients = batches[number]
            table.call("PUSH", "BLOB", pack(ids), pack(gradients, "f32"), "ONCE", "w", number + 1)

    train(table, range(10))
    run(TOOL, "inspect", tool.save("t.snapshot"))
    other_tool.load("t.snapshot", table="moved")
    other_tool.server.kill()
    moved = open_table(other_tool.server.start().client(), "moved")
    assert (moved.info()["step"], moved.info()["lr"]) == (10, 0.5)
    assert dump(moved.client, "moved") == dump(table.client, "t")
    for each in [table, moved]:
        train(each, range(9, 20))
    assert moved.info()["step"] == 20
    assert moved.contents() == table.contents()


def test_a_table_is_picked_from_a_servers_snapshot_and_converted(tool, other_tool):
    table = Table.create(tool.client, "a", 2, "OPTIMIZER", "ADAM")
    rows = table.get([1, 2])
    Table.create(tool.client, "b", 3)
    tool.client.save()
    (folder,) = tool.server.dir.glob("snapshot*")
    assert "one of its tables: 'a', 'b'" in other_tool.refuses("import", "t", folder)
    served = other_tool.load(folder, "--tensor", "a", "--dtype", "f16")
    assert served.contents() == by_id([1, 2], rows, np.float16)
    assert served.info()["seed"] == table.info()["seed"]
    assert "add --replace" in other_tool.refuses("import", "t", folder, "--tensor", "a")


def test_predictors_do_not_count_among_a_snapshots_tables(tool, other_tool):
    rows = Table.create(tool.client, "a", 2).get([1, 2])
    tool.client.execute_command("EMB.PREPARE", "p", "2")
    tool.client.save()
    (folder,) = tool.server.dir.glob("snapshot*")
    assert other_tool.load(folder).contents() == by_id([1, 2], rows)


def test_a_damaged_snapshot_changes_nothing(tool, table):
    table.get(range(100))
    flip(tool.save("t.snapshot") / "0.safetensors", -4)
    assert "damaged" in tool.refuses("import", "t", "t.snapshot", "--replace")


def test_the_server_loads_every_format_at_its_start(tool, table, start_server):
    table.mset(range(3), [[0.5, 1], [2, 3], [4, 5]])
    names = ["a.npy", "a.vec", "a.bin", "a.csv.gz", "a.tsv", "version-3"]
    flags = [word for name in names for word in ["--load", name, tool.save(name)]]
    server = start_server(*flags)
    open_table(server.client(), "a.vec").merge([0], [[0, 0]])
    for name in names:
        assert open_table(server.client(), name).contents() == table.contents()
    assert server.restart().log.count("keeping the table") == len(names)
    server.stop()
    bad = tool.folder / tool.write("bad.csv", "1,2\n3\n")
    assert f"{bad}: line 2: expected 1 values" in server.start_fails("--load", "bad", bad)


def peak_kib(tool, *words):
    """The child's own peak is not to be had from wait4, which counts what it was forked from."""
    measure = ("time", "-f", "%M", TOOL, *words, "--url", tool.server.address)
    quarantine = {"ASAN_OPTIONS": "quarantine_size_mb=0"}
    return int(run(*measure, cwd=tool.folder, env=quarantine).stderr.split()[-1])


@pytest.mark.parametrize("suffix", ["npy", "safetensors", "vec", "bin", "csv", "snapshot"])
def test_memory_stays_flat_for_a_file_ten_times_larger(tool, suffix):
    peaks = []
    for rows in [15_000, 150_000]:
        Table.create(tool.client, f"{rows}", 32, "INIT", "CONSTANT", 0.25).get(range(rows))
        file = f"{rows}.{suffix}"
        peaks.append([peak_kib(tool, "export", rows, file), peak_kib(tool, "import", file, file)])
    assert (np.diff(peaks, axis=0) < 4096).all(), peaks


def test_progress_shows_only_on_a_terminal(tool):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    words = ("import", "t", "-", "--format", "csv")
    with tool.spawn(*words, stdin=subprocess.PIPE, stderr=theirs) as process:

        def has_drawn():
            process.stdin.write(MANY_LINES)
            try:
                return b"MB read" in os.read(ours, 4096)
            except BlockingIOError:
                return False

        wait_until(has_drawn)
    os.close(ours)
    os.close(theirs)
    assert "\r" not in tool.run(*words, input=MANY_LINES, text=False).stderr.decode()


def test_a_mistaken_command_line_says_what_to_change(tool):
    for words, cause in [
        (["a.xyz"], "a.xyz: its name does not tell which format"),
        (["a.csv", "--format", "xls"], "expected a format (redis, snapshot, "),
        (["a.csv", "--shards", 2], "--shards has no meaning when csv is read"),
        (["a.csv", "--bogus"], "unknown flag '--bogus'"),
        (["a.csv", "b.csv"], "expected TABLE and FILE"),
        (["a.csv"], "a.csv: cannot open: No such file"),
        (["a.npy.gz"], "npy cannot be read gzipped"),
    ]:
        assert cause in tool.refuses("import", "t", *words)
    assert "--id-column NAME|N" in run(TOOL, "import", "--help").stdout


def test_staging_commands_check_what_they_are_given(client, table):
    staged = client.execute_command("EMB.STAGE", "CREATE", "u", "DIM 3")
    Table(client, staged, 3).mset([1], [[1, 2, 3]])
    outline = client.execute_command("EMB.DUMP", "BEGIN", "t")
    for words, cause in [
        (["EMB.CREATE", "embstore:staged:x", "DIM", 1], "kept for EMB.STAGE"),
        (["EMB.RENAME", "t", "embstore:staged:x"], "kept for EMB.STAGE"),
        (["EMB.STAGE", "IMAGE", outline[:-1]], "expected a table's outline"),
        (["EMB.STAGE", "ADD", "t", pack([1]), bytes(8)], "expected a staged table"),
        (["EMB.STAGE", "ADD", staged, pack([1])], "expected 2 columns, got 1"),
        (["EMB.STAGE", "ADD", staged, pack([1]), bytes(8)], "expected 12 bytes of 'values'"),
        (["EMB.STAGE", "APPLY", "t", "t"], "expected a staged table"),
        (["EMB.STAGE", "APPLY", staged, "t"], "expected a table of DIM 3, got one of DIM 2"),
        (["EMB.STAGE", "APPLY", staged, "absent"], "no table is named 'absent'"),
        (["EMB.STAGE", "APPLY", staged, staged], "expected another table"),
    ]:
        with pytest.raises(ResponseError, match=cause):
            client.execute_command(*words)
    assert as_dict(table.call("INFO"))["rows"] == 0
    assert Table(client, staged, 3).peek([1]).tolist() == [[1, 2, 3]]
    assert client.execute_command("EMB.DUMP", "NEXT") == []
    with pytest.raises(ResponseError, match="BEGIN first"):
        client.execute_command("EMB.DUMP", "NEXT")
