"""The housekeeping commands that we share with Redis give Redis's replies."""

import pytest

from support.resp import encode
from support.table import as_dict, pack
from support.wait import wait_until


def test_ping_echo_and_select(raw):
    assert raw.call("PING") == "PONG"
    assert raw.call("PING", "hi") == raw.call("ECHO", "hi") == b"hi"
    assert raw.call("SELECT", 0) == "OK"
    assert raw.error("SELECT", 1).startswith("ERR")


def test_a_mistaken_command_is_named_and_the_connection_goes_on(raw):
    assert raw.error("HGETALL", "k").startswith("ERR unknown command 'HGETALL'")
    assert "EMB.LIST" in raw.error("KEYS", "*")
    assert "frob" in raw.error("CLIENT", "frob").lower()
    for command in ["ECHO", "ECHO a b", "EMB.GET", "EMB.DROP", "CLIENT", "CONFIG GET"]:
        assert command.split()[0] in raw.error(*command.split()).upper()
    assert raw.call("PING") == "PONG"


def test_quit_answers_and_ignores_what_follows(raw, client):
    raw.send(encode("QUIT") + encode("EMB.CREATE", "t", "DIM", 1))
    assert raw.read_to_end() == b"+OK\r\n"
    assert client.dbsize() == 0


def test_reset_forgets_the_protocol_name_and_transaction(raw, table):
    raw.call("HELLO", 3, "SETNAME", "trainer")
    raw.call("MULTI")
    raw.call("EMB.DROP", "t")
    assert raw.call("RESET") == "RESET"
    assert raw.call("CLIENT", "GETNAME") is None
    assert isinstance(raw.call("EMB.INFO", "t"), list)


def test_client_list_shows_each_connection(raw, client):
    assert raw.call("CLIENT", "SETNAME", "trainer-3") == "OK"
    assert raw.call("CLIENT", "SETINFO", "LIB-NAME", "mylib") == "OK"
    listed = {int(entry["id"]): entry for entry in client.client_list()}
    assert listed.keys() == {raw.call("CLIENT", "ID"), client.client_id()}
    entry = listed[raw.call("CLIENT", "ID")]
    assert (entry["name"], entry["lib-name"]) == ("trainer-3", "mylib")
    assert entry["addr"] == "{}:{}".format(*raw.socket.getsockname())


def test_a_client_name_cannot_forge_a_field_or_line(raw):
    for name in ["a b", "a\nid=9"]:
        assert raw.error("CLIENT", "SETNAME", name).startswith("ERR")
        assert raw.error("CLIENT", "SETINFO", "LIB-NAME", name).startswith("ERR")
        assert raw.error("HELLO", 2, "SETNAME", name).startswith("ERR")


def test_command_describes_every_command(raw):
    described = {entry[0].lower(): entry for entry in raw.call("COMMAND")}
    assert len(described) == raw.call("COMMAND", "COUNT")
    assert described[b"echo"][1] == 2
    assert described[b"emb.mset"][1] < 0 and "write" in described[b"emb.mset"][2]
    assert "readonly" in described[b"emb.peek"][2]
    assert raw.call("COMMAND", "INFO", "EMB.PEEK", "absent") == [described[b"emb.peek"], None]

    docs = as_dict(raw.call("COMMAND", "DOCS"))
    assert {name.lower().encode() for name in docs} == described.keys()
    assert all(as_dict(doc)["summary"] for doc in docs.values())


def test_info_counts_clients_commands_and_tables(server, raw, client, table):
    raw.call("PING")
    before = client.info()
    assert (before["connected_clients"], before["db0"]["keys"]) == (2, 1)
    assert (before["process_id"], before["tcp_port"]) == (server.pid, server.port)
    assert (before["role"], before["loading"]) == ("master", 0)
    for _ in range(10):
        raw.call("PING")
    assert client.info()["total_commands_processed"] == before["total_commands_processed"] + 11
    assert "used_memory" in client.info("memory")
    assert "connected_clients" not in client.info("memory")


def test_config_get_matches_patterns_and_nothing_can_be_set(start_server):
    server = start_server("--save", 77)
    client = server.client()
    assert client.config_get("append*") == {"appendonly": "yes", "appendfsync": "everysec"}
    assert client.config_get("SAVE", "absent") == {"save": "77"}
    assert server.raw().error("CONFIG", "SET", "dir", server.root).startswith("ERR")


def test_slowlog_keeps_slow_commands_without_their_bulk(start_server):
    client = start_server("--slowlog-log-slower-than", 0).client()
    client.execute_command("EMB.CREATE", "t", "DIM", 1)
    client.execute_command("EMB.GET", "t", "BLOB", pack(range(100_000)))
    [entry] = client.slowlog_get(1)
    assert entry["command"].startswith(b"EMB.GET t BLOB")
    assert len(entry["command"]) < 1000
    before = client.slowlog_len()
    assert client.slowlog_reset()
    assert client.slowlog_len() <= 1 < before


def test_saves_give_rediss_replies(raw, client, table):
    assert raw.call("SAVE") == "OK"
    assert raw.call("LASTSAVE") == client.info()["rdb_last_save_time"] > 0
    table.get([1])
    assert client.info()["rdb_changes_since_last_save"] > 0
    assert raw.call("BGSAVE") == "Background saving started"
    wait_until(lambda: client.info()["rdb_changes_since_last_save"] == 0)


@pytest.mark.parametrize(("options", "tables"), [([], 1), (["NOSAVE"], 0)])
def test_shutdown_saves_unless_told_not_to(start_server, options, tables):
    server = start_server("--appendonly", "no")
    raw = server.raw()
    raw.call("EMB.CREATE", "t", "DIM", 1)
    raw.send(encode("SHUTDOWN", *options))
    assert raw.read_to_end() == b""
    assert server.wait() == 0
    assert server.start().client().dbsize() == tables
