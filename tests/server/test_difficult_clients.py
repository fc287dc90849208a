"""Slow, silent, vanishing and numerous clients take nothing from the others."""

import resource
import socket
import struct

import pytest

from support.process import descriptor_count, is_asleep
from support.resp import encode
from support.table import Table, pack
from support.wait import wait_until


@pytest.fixture
def server(start_server):
    """One event loop, so that every client shares it with the difficult one."""
    return start_server("--threads", 1)


def wait_until_asleep(server):
    wait_until(lambda: all(is_asleep(server.pid) for _ in range(20)), "the server to go idle")


def test_a_client_that_does_not_read_is_paused_and_loses_nothing(server, raw, client):
    table = Table.create(client, "t", 65_536, "INIT", "ZEROS")
    counter = Table.create(client, "counter", 1, "INIT", "ZEROS")
    table.get([0])
    megabyte = encode("EMB.GET", "t", "BLOB", pack([0] * 4))
    raw.send((megabyte + encode("EMB.MERGE", "counter", 0, 1)) * 300)

    wait_until(lambda: counter.peek([0]).item() > 0)
    wait_until_asleep(server)
    assert counter.peek([0]).item() < 100
    assert client.info()["used_memory"] < 100 << 20

    for _ in range(300):
        assert [len(raw.read()), raw.read()] == [1 << 20, "OK"]


def test_a_paused_client_cannot_pile_up_requests_either(server, raw, client):
    request = encode("ECHO", bytes(60_000))
    raw.socket.setblocking(False)
    pending, sent_bytes = b"", 0
    for _ in range(20):
        try:
            while sent_bytes < 512 << 20:
                pending = pending or request
                count = raw.socket.send(pending)
                pending, sent_bytes = pending[count:], sent_bytes + count
        except BlockingIOError:
            wait_until_asleep(server)
    assert sent_bytes < 256 << 20
    assert client.info()["used_memory"] < 100 << 20


def test_a_long_request_may_trickle_in_while_others_are_served(server, raw, table):
    request, other = encode("EMB.EXISTS", "t", *range(200_000)), server.raw()
    raw.send(request[:-3000])
    for byte in request[-3000:]:
        raw.send(bytes([byte]))
        assert other.call("PING") == "PONG"
    assert raw.read() == [0] * 200_000


@pytest.mark.concurrent
def test_a_client_may_vanish_at_any_point_of_a_large_command(server, client):
    Table.create(client, "t", 64)
    request = encode("EMB.GET", "t", "BLOB", pack(range(50_000)))
    for turn in range(30):
        raw = server.raw()
        raw.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        raw.send(request[:-100] if turn % 3 == 0 else request)
        if turn % 3 == 2:
            raw.socket.recv(1)
        raw.close()
    wait_until(lambda: client.info()["connected_clients"] == 1)


def test_a_stuck_client_does_not_hold_up_a_stop(server, raw, table):
    raw.send(encode("EMB.PEEK", "t", "BLOB", bytes(8 << 20), "AS", "f64"))
    raw.socket.recv(1)
    server.raw().send(b"*2\r\n$4\r\nECHO\r\n$100\r\nhalf")
    server.stop()


def test_running_out_of_descriptors_does_not_spin(server, client):
    assert client.ping()
    limit = descriptor_count(server.pid) + 10
    resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (limit, limit))
    crowd = [server.raw() for _ in range(40)]
    wait_until(lambda: descriptor_count(server.pid) >= limit)
    wait_until_asleep(server)
    assert client.ping()
    assert len(server.log.splitlines()) < 50

    for raw in crowd:
        raw.close()
    assert server.raw().call("PING") == "PONG"


def test_5000_connections_are_held_and_served(start_server):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < 6000:
        pytest.skip(f"the hard limit on open files is {hard}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    server = start_server(wrapper=["prlimit", "--nofile=1024:"])  # A login shell's usual limit.
    table = Table.create(server.client(), "t", 1, "INIT", "ZEROS")

    crowd = [server.raw() for _ in range(5000)]
    for raw in crowd:
        raw.send(encode("EMB.MERGE", "t", 1, "[1]"))
    assert {raw.read() for raw in crowd} == {"OK"}
    assert table.get([1]).item() == 5000
    assert table.client.info()["connected_clients"] == 5001
    assert table.client.info()["used_memory"] < 5000 * (32 << 10)
