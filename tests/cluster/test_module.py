"""The module on one host, beside the host's own commands."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from redis import ResponseError, WatchError
from redis.exceptions import NoPermissionError, OutOfMemoryError, ReadOnlyError

from cluster.rig import MODULE, restart, wait_for_child
from support.build import run
from support.table import Table, as_dict, pack
from support.wait import wait_until

IDS = np.arange(3000) * 7919


def everything(table):
    """Options, rows and optimizer state, bit for bit."""
    info = table.info()
    options = dict(list(info.items())[: list(info).index("rows") + 1])
    _, ids, rows, state = table.call("SCAN", 0, "COUNT", 10**6, "BLOB", "WITHSTATE")
    order = np.frombuffer(ids, np.int64).argsort()
    columns = (np.frombuffer(blob, np.uint8).reshape(len(order), -1) for blob in (ids, rows, state))
    return options, [column[order].tobytes() for column in columns]


def push(table, seq):
    gradients = np.random.default_rng(seq).normal(size=(len(IDS), table.dim))
    return table.call("PUSH", "BLOB", pack(IDS + seq), pack(gradients, "f32"), "ONCE", "w", seq)


def trained(client, name="t"):
    """Its rounding is stochastic, and it has created, evicted and deleted rows."""
    options = "OPTIMIZER ADAM MAXROWS 7000 EVICT LFU SEED 5".split()
    table = Table.create(client, name, 40, *options, dtype="f16")
    table.get(IDS - 1)
    assert [push(table, seq) for seq in (1, 2)] == [1, 2]
    table.call("ALTER", "LR", 0.5)
    assert table.delete(IDS[:10] + 2) == 10
    return table


def assert_carries_on_like_a_server(table, client):
    twin = trained(client)
    assert everything(table) == everything(twin)
    assert push(table, 2) == 2  # a resend
    assert push(table, 3) == push(twin, 3) == 3
    assert everything(table) == everything(twin)


@pytest.fixture
def client(server):
    return server.client(protocol=2)


@pytest.fixture
def replica(host, start_host):
    replica = start_host("--replicaof", "127.0.0.1", host.port, "--appendonly", "yes")
    wait_until(replica.follows_primary)
    return replica


def catch_up(host):
    host.client.set("mark", "")
    assert host.client.wait(1, 0) == 1


def test_it_exports_its_entry_point_alone_and_needs_no_server_library():
    exported = run("nm", "-D", "--defined-only", "--format=just-symbols", MODULE).stdout.split()
    assert [name for name in exported if not name.startswith("__")] == ["RedisModule_OnLoad"]
    assert not re.search("libjemalloc|libevent", run("ldd", MODULE).stdout)


@pytest.mark.parametrize("protocol", [2, 3])
def test_it_answers_as_the_server_does(host, server, protocol):
    script = """
        CREATE t DIM 2 OPTIMIZER MOMENTUM, CREATE t DIM 3, GET t 1 2, PEEK t 3 MISSING ZEROS,
        EXISTS t 1 3, MSET t 1 [1 2] 4 [3 4], MSET t 1 [nan 2], MERGE t 1 [1 1] SCALE 2,
        POOL t MEAN [1 4] [], PUSH t 1 [1 1], ALTER t LR 0.3, DEL t 2 9, SCAN t 0, GET nothing 1,
        CREATE u DIM 1 INIT NONE, GET u 5, RENAME t u, RENAME t u REPLACE, RENAME u u REPLACE,
        GET u 1, TOPK u 2 ID 1, CREATE a DIM 1, LIST, DROP a, DROP a, LIST"""

    def answers(connection):
        for line in script.split(","):
            try:
                yield connection.execute_command(*f"EMB.{line.strip()}".split())
            except ResponseError as error:
                yield str(error)
        yield list(as_dict(connection.execute_command("EMB.INFO", "u")).items())[:9]

    expected = list(answers(server.client(protocol=protocol)))
    assert list(answers(host.connect(protocol=protocol))) == expected


def test_a_table_is_a_key_like_any_other(host):
    client = host.client
    table = Table.create(client, "t", 2)
    table.mset([1], [[1, 2]])
    assert client.type("t") == b"emb-table"
    client.rename("t", "u")
    assert Table(client, "u", 2).peek([1]).tolist() == [[1, 2]]
    assert client.move("u", 1)
    assert client.execute_command("EMB.LIST") == []
    other = host.connect(db=1)
    assert other.execute_command("EMB.LIST") == [b"u"]
    assert other.delete("u") == 1
    with pytest.raises(ResponseError, match="NOTABLE"):
        Table(other, "u", 2).peek([1])


@pytest.mark.parametrize("words", ["CREATE s DIM 2", "DROP s", "RENAME t s REPLACE", "GET s 1"])
def test_a_key_of_another_type_is_left_alone(host, words):
    Table.create(host.client, "t", 2)
    host.client.set("s", "text")
    with pytest.raises(ResponseError, match="expected a table at the key"):
        host.client.execute_command(*f"EMB.{words}".split())
    assert host.client.mget("s") == [b"text"]
    assert host.client.exists("t")


def test_watch_sees_writes_and_no_reads(host):
    table = Table.create(host.client, "t", 2)
    with host.connect().pipeline() as watcher:
        watcher.watch("t")
        table.peek([1])
        watcher.multi()
        assert watcher.ping().execute() == [True]
        watcher.watch("t")
        table.get([1])
        watcher.multi()
        with pytest.raises(WatchError):
            watcher.ping().execute()


@pytest.mark.parametrize("removal", ["EMB.DROP t", "DEL t", "FLUSHALL ASYNC"])
def test_the_host_counts_its_memory_and_gets_it_back(host, removal):
    def used():
        return host.client.info("memory")["used_memory"]

    before = used()
    table = Table.create(host.client, "t", 64)
    for first in range(0, 100_000, 2000):
        table.get(np.arange(first, first + 2000))
    values_bytes = 100_000 * 64 * 4
    assert values_bytes < host.client.memory_usage("t") < 1.3 * values_bytes
    assert values_bytes < used() - before < 1.5 * values_bytes
    host.client.execute_command(*removal.split())
    wait_until(lambda: used() - before < values_bytes / 5)


def test_a_large_command_s_memory_is_kept_briefly_and_never_near_maxmemory(host):
    def extra():
        return host.client.info("memory")["used_memory"] - before

    def read():
        assert table.peek([1] * 4000).tobytes() == row.tobytes() * 4000

    table, row = Table.create(host.client, "t", 1000), np.arange(1000, dtype=np.float32)
    table.mset([1], [row])
    before = host.client.info("memory")["used_memory"]
    read()
    read()
    wait_until(lambda: extra() < 4e6)
    host.client.config_set("maxmemory", before + 8_000_000)
    read()
    table.mset([2], [row])
    assert extra() < 4e6


def test_past_maxmemory_writes_are_refused_and_lookups_store_nothing(host):
    table = Table.create(host.client, "t", 2, "INIT", "CONSTANT", 3)
    host.client.config_set("maxmemory", 1)
    with pytest.raises(OutOfMemoryError):
        table.mset([1], [[1, 2]])
    assert table.get([1]).tolist() == [[3, 3]]
    assert (table.count(), table.info()["skipped"]) == (0, 1)


def test_a_snapshot_keeps_state_step_and_marks(host, client):
    table = trained(host.client)
    host.client.save()
    restart(host)
    host.client.save()  # of a table that nothing has used since it was loaded
    restart(host)
    assert_carries_on_like_a_server(table, client)


@pytest.mark.parametrize("rewrite", ["never", "as-rdb", "as-commands"])
def test_the_aof_keeps_them_too(start_host, client, rewrite):
    preamble = "yes" if rewrite == "as-rdb" else "no"
    host = start_host("--appendonly", "yes", "--aof-use-rdb-preamble", preamble)
    trained(host.client, "draft")
    Table.create(host.client, "gone", 1).call("DROP")
    if rewrite != "never":
        host.client.bgrewriteaof()
        wait_for_child(host)
    host.client.execute_command("EMB.RENAME", "draft", "t")
    host.client.shutdown()
    host.process.wait()
    restart(host)
    assert host.client.keys() == [b"t"]
    assert_carries_on_like_a_server(Table(host.client, "t", 40, "f16"), client)


def test_migrate_moves_them_too(host, start_host, client):
    target = start_host()
    table = trained(host.client)
    host.client.migrate("127.0.0.1", target.port, "t", 0, 60_000)
    assert not host.client.exists("t")
    assert_carries_on_like_a_server(table.via(target.client), client)


def test_a_damaged_dump_is_refused_or_whole(host):
    host.client.config_set("rdbcompression", "no")
    table = Table.create(host.client, "t", 2, "OPTIMIZER", "ADAGRAD")
    table.mset([1, 2], [[1, 2], [3, 4]], "ONCE", "w", 1)
    dump = host.client.dump("t")
    host.client.execute_command("DEBUG", "SET-SKIP-CHECKSUM-VALIDATION", 1)
    body, footer = dump[:-10], dump[-10:]
    for size in range(11, len(body) - 1, 3):
        with pytest.raises(ResponseError):
            host.client.restore("u", 0, body[:size] + footer)
    # The low ten bits of the type's id are the format.
    newer = body[:9] + bytes([body[9] + 1]) + body[10:]
    with pytest.raises(ResponseError):
        host.client.restore("u", 0, newer + footer)
    assert "expected format 1, got 2" in host.log
    host.client.restore("u", 0, dump)
    assert everything(Table(host.client, "u", 2)) == everything(table)


@pytest.mark.parametrize("claimed", [2, 4, 2**26])
def test_a_dump_with_a_wrong_count_of_rows_is_refused_in_little_memory(host, claimed):
    host.client.config_set("rdbcompression", "no")
    Table.create(host.client, "t", 2).get([1, 2, 3])
    dump = host.client.dump("t")
    assert dump.count(pack([3, 0])) == dump.count(pack([3, 2])) == 1
    for dim in 0, 2:
        dump = dump.replace(pack([3, dim]), pack([claimed, dim]))
    host.client.execute_command("DEBUG", "SET-SKIP-CHECKSUM-VALIDATION", 1)
    with pytest.raises(ResponseError):
        host.client.restore("u", 0, dump)
    assert f"expected {claimed} rows, got 3" in host.log
    status = Path(f"/proc/{host.process.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) < 300_000


def test_a_rewritten_aof_keeps_a_table_under_any_key(start_host):
    host = start_host("--appendonly", "yes", "--aof-use-rdb-preamble", "no")
    expected = everything(trained(host.client))
    host.client.rename("t", b"\xff" * 300)
    host.client.bgrewriteaof()
    wait_for_child(host)
    restart(host)
    host.client.rename(b"\xff" * 300, "t")
    assert everything(Table(host.client, "t", 40, "f16")) == expected


def test_loading_it_again_is_refused_and_does_no_harm(start_host):
    host = start_host("--enable-module-command", "yes")
    Table.create(host.client, "t", 1).mset([1], [[2]])
    with pytest.raises(ResponseError):
        host.client.module_load(str(MODULE))
    assert Table(host.client, "t", 1).peek([1]).tolist() == [[2]]


def test_a_replica_gets_the_same_bits_and_can_take_over(host, replica, client):
    table = trained(host.client, "draft")
    host.client.execute_command("EMB.RENAME", "draft", "t")
    catch_up(host)
    table = Table(replica.client, "t", 40, "f16")
    with pytest.raises(ReadOnlyError):
        push(table, 3)
    table.get([123])
    assert table.exists([123]) == [0]
    replica.client.replicaof("no", "one")
    assert_carries_on_like_a_server(table, client)


def test_replicas_keep_the_same_bits_whenever_they_join(host, replica, start_host, rng):
    options = "OPTIMIZER ADAGRAD ADMIT 2 MAXROWS 60 EVICT LRU".split()
    table = Table.create(host.client, "t", 3, *options, dtype="bf16")
    changes = ["EVICT LFU", "EVICT LRU", "EVICT NONE", "MAXROWS 30", "MAXROWS 90", "TTL 1000"]
    changes += ["TTL 0", "ADMIT 0", "ADMIT 3"]

    def write(seq):
        ids = rng.integers(0, 200, rng.integers(0, 40))
        rows, once = rng.normal(size=(len(ids), 3)), ("ONCE", f"w{rng.integers(5)}", seq)
        writes = [
            lambda: table.get(ids),
            lambda: table.mset(ids, rows),
            lambda: table.merge(ids, rows, *once),
            lambda: table.call("PUSH", "BLOB", pack(ids), pack(rows, "f32"), *once),
            lambda: table.delete(ids, *once),
            lambda: table.call("ALTER", *rng.choice(changes).split()),
        ]
        with suppress(ResponseError):  # past MAXROWS
            writes[rng.integers(len(writes))]()

    def bits(node):
        """The outline but for its number and clock, and every column, ages included."""
        outline = re.sub(rb"(number|clock_ns)\0\d+\0", b"", table.via(node.client).call("OUTLINE"))
        _, ids, *columns = table.via(node.client).call("PIECE", 0)
        order = np.frombuffer(ids, np.int64).argsort()
        split = (np.array_split(bytearray(blob), len(order) or 1) for blob in (ids, *columns))
        return outline, [[bytes(items[i]) for i in order] for items in split]

    replicas = [replica]
    for seq in range(1, 901):
        write(seq)
        if seq == 300:
            replicas.append(start_host("--replicaof", "127.0.0.1", host.port))
            wait_until(replicas[-1].follows_primary)
        if seq % 450 == 0:
            host.client.set("mark", "")
            assert host.client.wait(2, 0) == 2
            assert bits(replicas[0]) == bits(replicas[1]) == bits(host)
    assert table.info()["evictions"] > 0


def test_a_replica_gets_the_blobs_of_transactions_and_scripts(host, replica, rng):
    """These reach it after their command has ended, and the client's own words go with them."""
    table = Table.create(host.client, "t", 64, dtype="i32")
    rows = rng.integers(-1000, 1000, (len(IDS), 64))
    words = ("t", "BLOB", pack(IDS), pack(rows, "i32"))
    transaction = host.client.pipeline()
    transaction.execute_command("EMB.MSET", *words)
    transaction.execute_command("EMB.MERGE", *words, "SCALE", 2)
    transaction.execute_command("EMB.DEL", "t", "BLOB", b"")
    transaction.execute()
    host.client.eval(
        "for i = 1, 4 do redis.call('EMB.MERGE', KEYS[1], unpack(ARGV)) end", 1, *words
    )
    catch_up(host)
    np.testing.assert_equal(table.via(replica.client).peek(IDS), 7 * rows)


def test_a_replica_logs_what_it_is_sent(host, replica):
    wait_for_child(replica)
    expected = everything(trained(host.client))
    catch_up(host)
    host.kill()
    replica.client.shutdown()
    replica.process.wait()
    restart(replica)
    assert everything(Table(replica.client, "t", 40, "f16")) == expected


def test_rows_expire_on_the_primary_and_then_on_the_replica(host, replica):
    table = Table.create(host.connect(db=3), "t", 2, "TTL", 1)
    table.get(np.arange(10_000))
    wait_until(lambda: table.count() == 0)
    catch_up(host)
    info = table.via(replica.connect(db=3)).info()
    assert (info["rows"], info["creations"]) == (0, 10_000)


def test_wait_after_a_resend_covers_the_first_send(host, replica):
    table = Table.create(host.client, "t", 1)
    catch_up(host)
    second = host.connect(single_connection_client=True)
    second.ping()
    replica.client.client_pause(10**6, all=False)
    table.merge([1], [[1]], "ONCE", "w", 1)
    table.via(second).merge([1], [[1]], "ONCE", "w", 1)
    assert second.wait(1, 50) == 0
    replica.client.client_unpause()
    assert second.wait(1, 0) == 1


def test_no_client_can_apply_a_record(host):
    with pytest.raises(NoPermissionError, match="only from a primary"):
        host.client.execute_command("EMB.APPLY", "t", "NOTHING")
    with pytest.raises(ResponseError, match="only from a primary"):
        host.client.eval("return redis.call('EMB.APPLY', KEYS[1], 'NOTHING')", 1, "t")


@pytest.mark.parametrize("rights", ["+@all %R~t", "+@all -emb.mset -emb.merge ~t"])
def test_a_user_who_may_only_read_creates_no_rows(host, rights):
    table = Table.create(host.client, "t", 1, "INIT", "CONSTANT", 3)
    Table.create(host.client, "secret", 1)
    host.client.execute_command("ACL", "SETUSER", "reader", "on", ">word", *rights.split())
    reader = host.connect(username="reader", password="word")
    assert table.via(reader).get([1]).tolist() == [[3]]
    with pytest.raises(NoPermissionError):
        table.via(reader).merge([1], [[1]])
    with pytest.raises(NoPermissionError):
        Table(reader, "secret", 1).peek([1])
    with pytest.raises(NoPermissionError):
        reader.execute_command("EMB.RENAME", "t", "secret", "REPLACE")
    assert table.count() == 0


def test_a_script_creates_rows_with_its_user_s_rights(host):
    table = Table.create(host.client, "t", 1)
    script = "return redis.call('EMB.GET', KEYS[1], ARGV[1])"
    host.client.execute_command(*"ACL SETUSER reader on >word +@all -emb.mset ~t".split())
    host.connect(username="reader", password="word").eval(script, 1, "t", 1)
    host.client.eval(script, 1, "t", 2)
    assert table.exists([1, 2]) == [0, 1]
