"""`embstore bench` measures a server and leaves it as it was. Nothing here depends on speed."""

import signal
import subprocess

import pytest

from support.build import TOOL, environment, run

SMALL = ("--rows", 500, "--batch", 40, "--seconds", 0.02)
COMMANDS = ["peek", "pool", "mset", "merge", "push"]


def bench(address, *words, **options):
    return run(TOOL, "bench", "--url", address, *SMALL, *words, **options)


def figures(result):
    lines = [line.split() for line in result.stdout.splitlines()[3:]]
    return {name: [float(word) for word in words] for name, *words in lines}


def calls(client, command):
    return client.info("commandstats")[f"cmdstat_emb.{command}"]["calls"]


def test_it_reports_what_the_server_saw_and_drops_its_table(server, client):
    result = bench(server.address, "--clients", 3)
    assert result.stdout.startswith("500 rows of 64 f32, uniform ids, batches of 40, 3 clients")
    assert list(figures(result)) == COMMANDS
    for command in ("pool", "merge", "push"):
        rows_rate, rate, *times_us = figures(result)[command]
        assert rows_rate == pytest.approx(40 * rate, rel=0.02)
        assert times_us[0] > 0 and times_us == sorted(times_us)
        # The run lasts its 0.02 s, and then as long as each client's last request.
        assert calls(client, command) / rate > 0.019
    assert client.execute_command("EMB.LIST") == []


@pytest.mark.parametrize(("flags", "sent"), [((), False), (("--socket",), True)])
def test_a_unix_address_is_read_from_shared_memory(server, client, flags, sent):
    heading = bench(server.unix_address, "pool", *flags).stdout.splitlines()[0]
    assert heading.endswith("over the socket" if sent else "from shared memory")
    assert ("cmdstat_emb.pool" in client.info("commandstats")) == sent


@pytest.mark.parametrize(
    ("flags", "commands"),
    [
        ("--dtype f16 --optimizer adam --ids zipf", COMMANDS),
        ("--dtype f64 --dim 65536 --rows 3 --batch 2 --ids strided", COMMANDS),
        ("--dtype q8 --ids sequential", ["peek", "pool", "mset"]),
        ("--dtype i8 --batch 9000", ["peek", "mset", "merge"]),
        ("--dtype bool --rows 1", ["peek", "mset"]),
    ],
)
def test_it_runs_the_commands_that_a_dtype_takes(server, flags, commands):
    assert list(figures(bench(server.address, *flags.split()))) == commands


def test_a_named_table_is_only_read(start_server):
    server = start_server("--requirepass", "all", "--readonlypass", "some")
    client = server.client(password="all")
    client.execute_command("EMB.CREATE", "users", "DIM", 3, "DTYPE", "f16")
    client.execute_command("EMB.GET", "users", *range(100, 170))
    before = client.execute_command("EMB.SCAN", "users", 0, "COUNT", 1000)
    for password in ("all", "some"):
        result = bench(server.address, "--table", "users", env={"EMBSTORE_PASSWORD": password})
        assert result.stdout.startswith("70 rows of 3 f16")
        assert list(figures(result)) == ["peek", "pool"]
    assert client.execute_command("EMB.SCAN", "users", 0, "COUNT", 1000) == before
    assert client.execute_command("EMB.LIST") == [b"users"]

    refused = bench(server.address, env={"EMBSTORE_PASSWORD": "some"}, check=False)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, None])
def test_the_table_goes_on_a_signal_or_a_closed_pipe(server, client, how):
    words = [TOOL, "bench", "--url", server.address, *SMALL, "--seconds", 100 if how else 0.3]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, words)), env=environment(), **pipes) as process:
        process.stdout.readline()
        if how:
            assert client.execute_command("EMB.LIST")[0].startswith(b"embstore:bench:")
            process.send_signal(how)
        else:
            process.stdout.close()
        assert (b"interrupted" if how else b"Broken pipe") in process.stderr.read()
    assert process.returncode == 1
    assert client.execute_command("EMB.LIST") == []


def test_it_will_not_crowd_a_server(start_server):
    server = start_server("--maxmemory", "64mb")
    shape = ("peek", "--rows", 12_000, "--dim", 256)
    bench(server.address, *shape)
    result = bench(server.address, *shape, "--optimizer", "ADAM", check=False)
    assert result.returncode == 1
    assert "more than half of the server's free" in result.stderr
    assert server.client().execute_command("EMB.LIST") == []


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("scan", "expected peek, pool, mset, merge or push, got"),
        ("mset --table t", "mset writes, and a --table is only read"),
        ("--table t --dim 3", "--dim is for a scratch table"),
        ("--table t", "has no rows to read"),
        ("--table other", "other"),
        ("push --dtype i8", "push does not work on a table of i8"),
        ("--optimizer best", "best"),
        ("--batch 0", "--batch: expected"),
        ("--clients 1e3", "--clients: expected"),
        ("--seconds nan", "--seconds: expected"),
        ("--seconds -1", "--seconds: expected more than 0"),
        ("--ids random", "--ids: expected uniform"),
        ("--batch 4000000 --clients 1000", "expected at most 4 GB of rows in flight"),
        ("--fast", "unknown flag"),
    ],
)
def test_bad_input_changes_nothing(server, client, table, words, complaint):
    result = bench(server.address, *words.split(), check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert complaint in result.stderr
    assert client.execute_command("EMB.LIST") == [b"t"]
