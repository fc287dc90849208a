"""Each allocation in turn fails, in the server and in its libraries: by memory_shim.c.

A start makes so many that only every EMBSTORE_ALLOCATION_STRIDE-th is tried.
"""

import ctypes
import itertools
import mmap
import os
from contextlib import suppress

import pytest

from support.build import BUILD
from support.folder import everything
from support.resp import Error, encode
from support.table import Table, pack
from support.wait import wait_until

SHIM = BUILD / "tests/persistence/.libs/memory_shim.so"
STRIDE = int(os.environ.get("EMBSTORE_ALLOCATION_STRIDE", "11"))
NAME = "a name that is long enough for a parser to grow its buffer on the way through it"


class Memory:
    """Attaches to a server that is not running yet."""

    def __init__(self, server):
        path = server.root / "countdown"
        path.write_bytes(bytes(8))
        with path.open("r+b") as file:
            self.countdown = ctypes.c_int64.from_buffer(mmap.mmap(file.fileno(), 0))
        server.env = {
            "LD_PRELOAD": str(SHIM),
            "SHIM_COUNTDOWN": str(path),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }

    def each_failure(self, at_least, stride=1):
        """Yields until a round, which calls `fail` and then `mend`, has met no failure."""
        for self.number in itertools.count(1, stride):
            yield self.number
            if not self.has_failed:
                break
        print(f"the last round was at allocation {self.number}")
        assert self.number > at_least

    def fail(self):
        self.countdown.value = self.number

    def mend(self):
        self.has_failed = self.countdown.value <= 0
        self.countdown.value = 0


@pytest.fixture
def server(new_server):
    return new_server("--threads", 1)


@pytest.fixture
def memory(server):
    return Memory(server)


def exchange(server, commands):
    """The replies, as far as the connection lasted."""
    replies = []
    with suppress(ConnectionError):
        raw = server.raw()
        try:
            raw.send(b"".join(encode(*command) for command in commands))
            replies.extend(raw.read() for _ in commands)
        finally:
            raw.close()
    return replies


def populate(client):
    table = Table.create(client, NAME, 2, "OPTIMIZER", "ADAM", "MAXROWS", 1000, "EVICT", "LRU")
    table.mset([1, 2], [[1, 2], [3, 4]], "ONCE", "writer", 1)
    return table


def test_a_save_is_whole_or_an_error(server, memory):
    client = server.start().client()
    populate(client)
    expected = everything(client)
    for _ in memory.each_failure(at_least=100):
        memory.fail()
        replies = exchange(server, [["SAVE"]])
        memory.mend()
        if replies == ["OK"]:
            server.kill()
            assert everything(server.start().client()) == expected
    assert replies == ["OK"]


def test_a_start_brings_all_back_or_fails_and_harms_nothing(server, memory):
    client = server.start().client()
    table = populate(client)
    client.save()
    table.merge([2, 3], [[1, 1], [1, 1]])
    Table.create(client, "logged", 1).get([5])
    expected = everything(client)
    server.kill()
    for number in memory.each_failure(at_least=100, stride=STRIDE):
        memory.fail()
        server.spawn()
        wait_until(lambda: server.process.poll() is not None or "ready: " in server.log)
        memory.mend()
        if "ready: " in server.log:
            assert everything(server.await_start().client()) == expected, number
            server.kill()
        else:
            assert server.wait() == 1, f"{number}: {server.log}"
            assert "damaged" not in server.log, number
    assert everything(server.start().client()) == expected


REQUESTS = {
    "a merge": [["EMB.MERGE", "t", "BLOB", pack(range(3000)), pack([1] * 3000), "ONCE", "w", 1]],
    "a text merge": [["EMB.MERGE", "t", *(word for i in range(3000) for word in (i, "[1]"))]],
    "a transaction": [
        ["MULTI"],
        ["EMB.MERGE", "t", "BLOB", pack(range(3000)), pack([1] * 3000)],
        ["EXEC"],
    ],
}


@pytest.mark.parametrize("commands", REQUESTS.values(), ids=REQUESTS)
def test_a_write_is_whole_or_absent_as_its_reply_says(server, memory, commands):
    client = server.start().client()
    for _ in memory.each_failure(at_least=8):
        client.execute_command("EMB.DROP", "t")
        table = Table.create(client, "t", 1, dtype="i64")
        memory.fail()
        replies = exchange(server, commands)
        memory.mend()
        wait_until(lambda: client.info()["connected_clients"] == 1)
        values = set(table.peek(range(3000)).flat)
        assert (values, table.count()) in [({0}, 0), ({1}, 3000)]
        if len(replies) == len(commands):
            assert (values == {1}) == (replies[-1] in ("OK", ["OK"])), replies
    assert values == {1}
    expected = everything(client)
    server.kill()
    assert everything(server.start().client()) == expected


@pytest.mark.parametrize(
    "command",
    [
        ["EMB.GET", "t", *range(3000)],
        ["EMB.PEEK", "t", "BLOB", pack(range(50_000)), "AS", "f64"],
        ["EMB.SCAN", "t", 0, "COUNT", 5000],
        ["EMB.LIST"],
        ["INFO", "keyspace"],
        ["CONFIG", "GET", "*"],
        ["COMMAND", "DOCS"],
    ],
    ids=lambda command: command[0],
)
def test_a_read_gives_the_right_reply_or_says_that_memory_ran_out(server, memory, command):
    Table.create(server.start().client(), "t", 4).get(range(3000))
    expected = exchange(server, [command])
    assert not isinstance(expected[0], Error)
    for _ in memory.each_failure(at_least=3):
        memory.fail()
        replies = exchange(server, [command])
        memory.mend()
        assert replies in (expected, []) or replies[0].code == "OOM"
