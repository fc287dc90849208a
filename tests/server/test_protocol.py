"""RESP framing: both versions, inline commands, pipelining, and requests that break it."""

import socket

import numpy as np
import pytest

from support.resp import encode
from support.table import Table, as_dict, pack
from support.threads import together


def test_a_connection_speaks_resp2_until_hello_3(raw, table):
    def first_line(*command):
        raw.send(encode(*command) + encode("ECHO", "end"))
        first, *_ = iter(raw.stream.readline, b"end\r\n")
        return first

    assert first_line("EMB.INFO", "t").startswith(b"*")
    assert first_line("CLIENT", "GETNAME") == b"$-1\r\n"
    assert raw.call("HELLO", 3)[b"proto"] == 3
    assert first_line("EMB.INFO", "t").startswith(b"%")
    assert first_line("CLIENT", "GETNAME") == b"_\r\n"
    assert as_dict(raw.call("HELLO", 2))["proto"] == 2
    assert first_line("EMB.INFO", "t").startswith(b"*")


def test_hello_has_the_fields_that_clients_read(raw):
    hello = as_dict(raw.call("HELLO", 3, "SETNAME", "trainer"))
    assert hello.keys() >= {"server", "version", "proto", "id", "mode", "role", "modules"}
    assert hello["id"] == raw.call("CLIENT", "ID")
    assert raw.call("CLIENT", "GETNAME") == b"trainer"
    assert raw.error("HELLO", 4).startswith("NOPROTO")


def test_inline_commands_work_and_empty_lines_are_skipped(raw, table):
    raw.send(b'\r\n\nPING\n  \r\nEMB.MSET  t 1 "1 2" 2 [3, 4]\r\n*0\r\nEMB.GET t 1 2\r\n')
    assert [raw.read() for _ in range(3)] == ["PONG", "OK", [b"[1,2]", b"[3,4]"]]


def test_arguments_are_binary_safe(raw):
    for data in [b"", bytes(range(256)), b"\r\n$3\r\n" * 100_000]:
        assert raw.call("ECHO", data) == data


def test_a_request_may_be_cut_anywhere(server, raw, table):
    """A round trip on another connection gives the server time to see each piece alone."""
    other = server.raw()
    for byte in encode("EMB.MSET", "t", "BLOB", pack([13]), pack([1, 2], "f32")) + b"PING\r\n":
        raw.send(bytes([byte]))
        other.call("PING")
    assert [raw.read(), raw.read()] == ["OK", "PONG"]
    assert table.get([13]).tolist() == [[1, 2]]


@pytest.mark.concurrent
def test_pipelined_replies_keep_their_order_across_small_and_large_commands(client, raw):
    Table.create(client, "t", 16, "INIT", "ZEROS")
    sizes = [1, 50_000, 3, 0, 20_000, 1, 700] * 3
    requests = b"".join(
        encode("EMB.MSET", "t", "BLOB", pack(range(size)), pack(np.full(size * 16, turn), "f32"))
        + encode("NONSENSE")
        + encode("EMB.GET", "t", "BLOB", pack(range(size)))
        for turn, size in enumerate(sizes)
    )

    def receive():
        for turn, size in enumerate(sizes):
            assert raw.read() == "OK"
            assert raw.read().code == "ERR"
            assert raw.read() == pack(np.full(size * 16, turn), "f32")

    together(lambda work: work(), [receive, lambda: raw.send(requests)])


def test_a_client_that_has_finished_sending_still_gets_its_replies(raw, table):
    raw.send(encode("EMB.PEEK", "t", "BLOB", bytes(800_000)) + encode("PING"))
    raw.socket.shutdown(socket.SHUT_WR)
    assert raw.read_to_end() == b"$800000\r\n" + bytes(800_000) + b"\r\n+PONG\r\n"


def test_an_unfinished_request_is_not_run(raw, table):
    raw.send(encode("EMB.MSET", "t", 1, "[1,2]", 2, "[3,4]")[:-3])
    raw.socket.shutdown(socket.SHUT_WR)
    assert raw.read_to_end() == b""
    assert table.count() == 0


def test_a_protocol_error_is_answered_and_ends_only_that_connection(server, raw):
    for request in [
        b"*x\r\n",
        b"*1\r\n:1\r\n",
        b"*1\r\n*1\r\n",
        b"*1\r\n$-1\r\n",
        b"*1\r\n$\r\n",
        b"*1\r\n$4\r\nPINGxx",
        b"*1\r\n$18446744073709551620\r\nPING\r\n",
        b'ECHO "unclosed\r\n',
    ]:
        broken = server.raw()
        broken.send(b"PING\r\n" + request + b"PING\r\n")
        assert broken.read() == "PONG"
        assert "protocol error" in broken.read().message.lower(), request
        assert broken.read_to_end() == b""
    assert raw.call("PING") == "PONG"
