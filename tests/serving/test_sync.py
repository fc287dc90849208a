"""`embstore sync`."""

import re
import signal
import socket
import subprocess
import time
from contextlib import suppress

import numpy as np
import pytest
import redis

from client.proxy import Cut, Proxy, unchanged
from support.build import SANITIZER_REPORT, TIMEOUT_S, TOOL, environment, run
from support.folder import open_table, open_tables
from support.table import Table
from support.threads import meanwhile
from support.wait import wait_until


def rows_of(server):
    return {table.name: table.contents() for table in open_tables(server.client(unix=True))}


class Sync:
    """Over Unix sockets, whose addresses outlast a restart."""

    def __init__(self, source, target):
        self.source, self.target, self.process = source, target, None
        self.words = [TOOL, "sync", "--from", source.unix_address, "--to", target.unix_address]
        self.log = target.root / "sync.log"

    def once(self, *words, **options):
        return run(*self.words, *words, **options)

    def follow(self, *words):
        with self.log.open("ab") as log:
            command = [str(word) for word in (*self.words, "--follow", *words)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=environment())

    def settle(self):
        def is_equal():
            assert self.process.poll() is None, self.log.read_text()
            # A swap ends a scan, or changes the width just before it.
            with suppress(redis.ResponseError, ValueError):
                return rows_of(self.target) == rows_of(self.source)

        wait_until(is_equal, "the target to equal the source")


@pytest.fixture
def sync(server, start_server):
    made = Sync(server, start_server())
    yield made
    if made.process:
        made.process.terminate()
        try:
            assert made.process.wait(TIMEOUT_S) == 0, made.log.read_text()
        finally:
            made.process.kill()
        assert not SANITIZER_REPORT.search(made.log.read_text())


def test_a_copy_has_the_rows_and_initial_values_and_no_limits(sync, client, rng):
    options = "INIT", "NORMAL", 0, 1, "OPTIMIZER", "ADAM", "TTL", 1000, "SEED", -7
    source = Table.create(client, "t", 3, *options)
    source.mset(range(20_000), rng.random((20_000, 3)))
    Table.create(client, "empty", 1, dtype="i8")
    Table.create(client, "q", 9, dtype="q8").call("GET", *range(50))
    target = Table.create(sync.target.client(), "t", 3)
    target.get([-1])
    assert "20050 rows" in sync.once().stdout
    assert target.contents() == source.contents()
    assert np.array_equal(target.peek([-5]), source.peek([-5]))
    assert "ttl" not in target.info()
    quantized = "EMB.PEEK", "q", *range(50)
    assert target.client.execute_command(*quantized) == client.execute_command(*quantized)
    assert open_table(target.client, "empty").dtype == "i8"


def test_dtype_converts_the_named_float_tables(sync, client, table):
    table.mset([1], [[0.1, 3]])
    Table.create(client, "counts", 1, dtype="i64").mset([1], [[2**40 + 1]])
    Table.create(client, "other", 1)
    sync.once("--dtype", "f16", "t", "counts")
    assert rows_of(sync.target) == {
        "t": {1: np.float16([0.1, 3]).tobytes()},
        "counts": {1: np.int64(2**40 + 1).tobytes()},
    }


def test_a_failed_copy_changes_nothing(sync, table):
    table.mset([1], [[1e9, 0]])
    for words, cause in [
        (["--dtype", "f16"], "f16"),
        (["t", "absent"], "no table is named 'absent'"),
        (["--to", sync.source.address], "another server"),
        (["--fast"], "unknown flag"),
    ]:
        result = sync.once(*words, check=False)
        assert (result.returncode, cause in result.stderr) == (1, True), result.stderr
    assert rows_of(sync.target) == {}


def test_it_follows_new_tables_and_deletions_and_reports_its_lag(sync, client, table):
    table.get([1, 2])
    sync.follow()
    sync.settle()
    table.delete([1])
    Table.create(client, "later", 1).get([5])
    sync.settle()
    wait_until(lambda: re.search(r"^lag \d+\.\d+ s", sync.log.read_text(), re.MULTILINE))
    assert "again" not in sync.log.read_text()


def test_a_table_dropped_on_the_source_stays_on_the_target(sync, client, table):
    table.get([1])
    sync.follow("t")
    sync.settle()
    table.call("DROP")
    wait_until(lambda: "is not on the source" in sync.log.read_text())
    assert list(rows_of(sync.target)["t"]) == [1]
    Table.create(client, "t", 5).get([2])
    sync.settle()


def test_prune_drops_the_tables_that_the_source_lacks(sync, client, table):
    table.get([1])
    Table.create(sync.target.client(), "stale", 1)
    sync.once("--prune", "t")
    assert set(rows_of(sync.target)) == {"t", "stale"}
    sync.follow("--prune")
    sync.settle()
    table.call("RENAME", "u")
    sync.settle()
    assert set(rows_of(sync.target)) == {"u"}


def test_a_target_that_was_full_gets_only_what_it_missed(sync, client):
    target = sync.target.restart("--maxmemory", "32mb").client()
    table = Table.create(client, "t", 256)
    table.get(np.arange(16_000))
    sync.follow()
    wait_until(lambda: "copied" in sync.log.read_text())
    ballast = Table.create(target, "ballast", 256)
    for first in range(0, 20_000, 1000):
        ballast.get(np.arange(first, first + 1000))
    table.get(np.arange(19_000))
    wait_until(lambda: "trying again" in sync.log.read_text())
    ballast.call("DROP")
    sync.settle()


@pytest.mark.parametrize("is_swapped", [False, True])
def test_a_table_that_does_not_fit_holds_up_no_other(sync, client, is_swapped):
    sync.target.restart("--maxmemory", "16mb")
    large, small = Table.create(client, "a", 256), Table.create(client, "b", 1)
    small.mset([1], [[1]])
    sync.follow()
    wait_until(lambda: "copied" in sync.log.read_text())
    if is_swapped:
        Table.create(client, "new", 256).get(np.arange(20_000))
        client.execute_command("EMB.SWAPIN", "new", "a")
    else:
        large.get(np.arange(20_000))
    wait_until(lambda: "'a': the target" in sync.log.read_text())
    small.mset([1], [[2]])
    copy = small.via(sync.target.client())
    wait_until(lambda: copy.contents() == small.contents())


def test_a_copy_that_does_not_fit_is_tried_ever_less_often(sync, client):
    sync.target.restart("--maxmemory", "8mb")
    Table.create(client, "t", 256).get(np.arange(10_000))
    begun = []

    def watch(request):
        if b"EMB.STAGE" in request:
            begun.append(time.monotonic())
        yield request

    with Proxy(sync.target) as proxy:
        proxy.requests = watch
        sync.follow("--to", proxy.address)
        try:
            wait_until(lambda: len(begun) >= 4)
            client.execute_command("EMB.DEL", "t", *range(100, 10_000))
            sync.settle()
        finally:
            sync.process.terminate()
            sync.process.wait(TIMEOUT_S)
    assert (np.diff(begun[:4]) >= [0.2, 0.4, 0.8]).all()


def test_it_waits_for_a_server_that_has_too_many_clients(sync, table):
    table.get([1])
    occupant = sync.target.restart("--maxclients", 1).raw()
    occupant.call("PING")
    sync.follow()
    wait_until(lambda: "max number of clients" in sync.log.read_text())
    occupant.close()
    wait_until(lambda: "copied" in sync.log.read_text() or sync.process.poll())
    assert sync.process.poll() is None


def test_a_target_that_restarts_just_after_the_swap_is_copied_again(sync, table):
    table.mset([1], [[1, 2]])
    sync.target.restart("--appendonly", "no")
    Table.create(sync.target.client(), "t", 2).client.save()

    def restart_unnoticed(reply):
        proxy.requests = proxy.replies = unchanged
        sync.process.send_signal(signal.SIGSTOP)
        sync.target.kill()
        sync.target.start("--appendonly", "no")
        yield reply
        raise Cut

    def watch(request):
        if b"EMB.SWAPIN" in request:
            proxy.replies = restart_unnoticed
        yield request

    with Proxy(sync.target) as proxy:
        proxy.requests = watch
        sync.follow("--to", proxy.address)
        wait_until(lambda: proxy.requests is unchanged)
        with socket.socket(socket.AF_UNIX) as next_in_line:
            next_in_line.connect(proxy.address.removeprefix("unix://"))
            wait_until(lambda: proxy.connections == 2)
        sync.process.send_signal(signal.SIGCONT)
        try:
            sync.settle()
        finally:
            sync.process.terminate()
            sync.process.wait(TIMEOUT_S)


def test_readers_see_one_whole_model_through_resyncs(sync, client):
    ids = np.arange(20_000)
    for model in 1, 2:
        for name in "ab":
            Table.create(client, name, 1).mset(ids, np.full((len(ids), 1), model))
        client.execute_command("EMB.CHECKPOINT", "SAVE", model)
    sync.follow()
    sync.settle()
    pipeline = sync.target.client().pipeline()

    def read():
        for name in "ab":
            pipeline.execute_command("EMB.PEEK", name, 0, ids[-1].item())
        assert {*sum(pipeline.execute(), [])} in ({b"[1]"}, {b"[2]"})  # noqa: RUF017

    with meanwhile(read):
        for model in 1, 2, 1:
            client.execute_command("EMB.CHECKPOINT", "RESTORE", model)
            sync.settle()


@pytest.mark.parametrize("victim", ["source", "target", "sync"])
def test_the_target_ends_equal_after_writers_evictions_and_kills(sync, victim):
    # With no log, a kill loses writes that were acknowledged.
    if victim != "sync":
        getattr(sync, victim).restart("--appendonly", "no")
    client = sync.source.client(unix=True)
    table = Table.create(client, "t", 4, "MAXROWS", 2000, "EVICT", "LRU", "OPTIMIZER", "ADAGRAD")
    client.save()

    def writer(seed):
        rng = np.random.default_rng(seed)
        own = table.via(redis.Redis(unix_socket_path=sync.source.unix_path))

        def write():
            with suppress(redis.ConnectionError):
                own.merge(rng.integers(0, 5000, 100), rng.random((100, 4)))
                own.get(rng.integers(0, 5000, 20))
                own.delete(rng.integers(0, 5000, 20))

        return write

    sync.follow()
    with meanwhile(writer(1), writer(2)):
        for copies in 1, 2:
            wait_until(lambda n=copies: sync.log.read_text().count("copied") >= n)
            if victim == "sync":
                sync.process.kill()
                sync.process.wait()
                sync.follow()
            else:
                getattr(sync, victim).kill()
                getattr(sync, victim).start("--appendonly", "no")
        wait_until(lambda: sync.log.read_text().count("copied") >= 3)
        watched = table.via(sync.source.client())
        evictions = watched.info()["evictions"]
        wait_until(lambda: watched.info()["evictions"] > evictions + 2000)
    sync.settle()
