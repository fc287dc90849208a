"""redis-cli, redis-py and node-redis, as they come."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import redis

from support.build import PEERS, run
from support.resp import encode
from support.table import Table, pack


def cli(server, *args, **options):
    return run("redis-cli", "-h", server.host, "-p", server.port, *args, **options).stdout


@pytest.mark.parametrize("protocol", ["-2", "-3"])
def test_redis_cli_takes_an_unquoted_vector(server, protocol):
    session = "EMB.CREATE t DIM 3\nEMB.MSET t 7 [1, 2.5, 3]\nEMB.GET t 7\n"
    assert cli(server, protocol, input=session).split() == ["OK", "OK", "[1,2.5,3]"]


def test_redis_cli_reaches_the_unix_socket(server):
    assert run("redis-cli", "-s", server.unix_path, "PING").stdout == "PONG\n"


def test_redis_cli_pipe_loads_in_bulk(server, table):
    commands = b"".join(encode("EMB.MSET", "t", id_, f"[{id_},1]") for id_ in range(10_000))
    assert b"errors: 0, replies: 10000" in cli(server, "--pipe", input=commands, text=False)
    assert table.get([9999]).tolist() == [[9999, 1]]


@pytest.mark.parametrize("program", ["redis-cli", *sorted(PEERS.glob("*/bin/redis-cli"))])
def test_redis_cli_stat_shows_tables_memory_and_clients(server, table, program):
    command = ["stdbuf", "-oL", program, "-h", server.host, "-p", str(server.port), "--stat"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as stat:
        lines = [stat.stdout.readline() for _ in range(3)]
        stat.kill()
    assert re.match(r"1 +[\d.]+[KMG]? +2 +0 +\d+ \(\+0\) +2 ", lines[2]), lines


def test_redis_cli_builds_its_help_from_command_docs(server):
    """It reads COMMAND DOCS only when its input is a terminal, which `script` provides."""
    command = f"redis-cli -h {server.host} -p {server.port}"
    typed = "help EMB.MERGE\nquit\n"
    env = {"TERM": "dumb", "REDISCLI_HISTFILE": "/dev/null"}
    shown = run("script", "-qec", command, "/dev/null", input=typed, env=env).stdout
    assert re.search(r"table .*BLOB .*\[SCALE \w+\] \[ONCE \w+ \w+\]", shown), shown


def test_redis_py_works_with_its_default_settings(server):
    with redis.Redis(server.host, server.port) as client:
        assert client.ping()
        table = Table.create(client, "t", 2, "INIT", "ZEROS")
        pipeline = client.pipeline()
        pipeline.execute_command("EMB.MERGE", "t", 1, "[1,2]")
        pipeline.execute_command("EMB.GET", "t", "BLOB", pack([1]))
        assert pipeline.execute() == [b"OK", pack([1, 2], "f32")]
        assert table.count() == 1


@pytest.mark.parametrize("protocol", [2, 3])
def test_redis_py_parses_our_replies_in_both_protocols(server, table, protocol):
    client = server.client(protocol=protocol, client_name="py")
    assert table.via(client).info()["dim"] == 2
    assert client.info()["db0"]["keys"] == client.dbsize() == 1
    assert "py" in [entry["name"] for entry in client.client_list()]
    assert client.config_get("appendonly") == {"appendonly": "yes"}
    assert client.command()["emb.peek"]["first_key_pos"] == 1


def test_node_redis_logs_in_and_moves_text_and_blobs(start_server):
    server = start_server("--requirepass", "secret")
    script = Path(__file__).with_name("node_client.js")
    url = f"redis://:secret@{server.address}"
    got = json.loads(run("node", script, url, env={"NODE_PATH": "/usr/share/nodejs"}).stdout)
    assert got["transaction"] == ["OK", ["[1.5,2.5]"]]
    assert got["values"] == [1.5, 2.5, 3, 4]
    assert got["error"].startswith("NOTABLE")
