"""Each stated limit gets a quick refusal that names it."""

from contextlib import suppress

from support.process import status_bytes
from support.resp import encode
from support.table import Table, pack
from support.wait import wait_until


def refusal(raw, request):
    """The error that comes before the server closes the connection."""
    with suppress(ConnectionError):
        raw.send(request)
    message = raw.read().message
    assert raw.read_to_end() == b""
    return message


def test_an_oversized_request_is_refused_at_its_header(server):
    assert "max-request-bytes" in refusal(server.raw(), b"*2\r\n$4\r\nECHO\r\n$1073741825\r\n")
    assert "4194304" in refusal(server.raw(), b"*4194305\r\n")


def test_the_request_limit_is_on_the_sum_of_the_arguments(start_server):
    server = start_server("--max-request-bytes", "1mb")
    assert server.raw().call("ECHO", bytes(1_000_000)) == bytes(1_000_000)
    assert "max-request-bytes" in refusal(server.raw(), encode("ECHO", *[bytes(400_000)] * 3))


def test_a_line_without_an_end_is_refused(server):
    for start in [b"ECHO ", b"*", b"*1\r\n$"]:
        assert refusal(server.raw(), start + b"0" * (4 << 20)).startswith("ERR")


def test_announcing_a_large_request_commits_no_memory(server, client):
    before_bytes = status_bytes(server.pid, "VmRSS")
    for header in [b"*2\r\n$4\r\nECHO\r\n$1000000000\r\n", b"*4194304\r\n"] * 4:
        raw = server.raw()
        raw.send(b"PING\r\n" + header)
        assert raw.read() == "PONG"
    assert client.ping()
    assert status_bytes(server.pid, "VmRSS") < before_bytes + (64 << 20)


def test_a_small_request_for_a_huge_reply_is_refused_and_creates_nothing(raw, client):
    table = Table.create(client, "t", 65_536)
    for ids in [["BLOB", pack(range(4097))], ["BLOB", pack(range(2049)), "AS", "f64"], range(9000)]:
        for command in ["EMB.GET", "EMB.PEEK"]:
            assert "max-reply-bytes" in raw.error(command, "t", *ids)
    assert table.count() == 0


def test_the_reply_limit_holds_for_scans_and_transactions(start_server):
    server = start_server("--max-reply-bytes", "1mb")
    raw, table = server.raw(), Table.create(server.client(), "t", 256)
    for start in range(0, 5000, 1000):
        table.get(range(start, start + 1000))

    pages = [rows for _, rows in table.pages(1_000_000)]
    assert sum(map(len, pages)) == 5000
    assert max(rows.nbytes for rows in pages) <= 1 << 20

    raw.send(encode("MULTI") + encode("EMB.GET", "t", "BLOB", bytes(8000)) * 3 + encode("EXEC"))
    first, *others = [raw.read() for _ in range(5)][-1]
    assert len(first) == 1000 * 1024
    assert ["max-reply-bytes" in reply.message for reply in others] == [True, True]


def test_there_is_room_for_65_536_tables_and_no_more(start_server):
    server = start_server("--appendonly", "no")
    raw = server.raw()
    for start in range(0, 65_536, 4096):
        raw.send(b"".join(encode("EMB.CREATE", start + i, "DIM", 1) for i in range(4096)))
        assert {raw.read() for _ in range(4096)} == {"OK"}
    assert "65536" in raw.error("EMB.CREATE", "extra", "DIM", 1)
    assert raw.call("EMB.CREATE", 5, "DIM", 1) == "OK"
    assert raw.call("EMB.DROP", 5) == 1
    assert raw.call("EMB.CREATE", "extra", "DIM", 1) == "OK"
    raw.send(encode("SHUTDOWN", "NOSAVE"))
    assert server.wait() == 0


def test_a_client_beyond_maxclients_is_told_so(start_server):
    server = start_server("--maxclients", 3)
    client, second, third = server.client(), server.raw(), server.raw(unix=True)
    assert client.ping() and second.call("PING") == third.call("PING") == "PONG"
    assert b"max number of clients" in server.raw().read_to_end()
    assert client.info()["rejected_connections"] == 1
    third.close()
    wait_until(lambda: client.info()["connected_clients"] == 2)
    assert server.raw().call("PING") == "PONG"
