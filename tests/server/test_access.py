"""Passwords, and what a connection may do before and after giving one."""

import pytest

from support.resp import encode
from support.table import Table, as_dict

PASSWORD, READER = "full-s3cret", "read-s3cret"


@pytest.fixture
def server(start_server):
    flags = ["--slowlog-log-slower-than", 0]
    return start_server("--requirepass", PASSWORD, "--readonlypass", READER, *flags)


@pytest.fixture
def client(server):
    return server.client(password=PASSWORD)


@pytest.fixture
def reader(server):
    raw = server.raw()
    assert raw.call("AUTH", READER) == "OK"
    return raw


@pytest.mark.parametrize("unix", [False, True])
def test_nothing_works_before_auth(server, table, unix):
    raw = server.raw(unix)
    for command in ["PING", "INFO", "EMB.LIST", "EMB.GET t 1", "EMB.DROP t", "MULTI", "HELLO 3",
                    "CONFIG GET *", "CLIENT LIST", "COMMAND DOCS", "SHUTDOWN"]:  # fmt: skip
        assert raw.error(*command.split()).startswith("NOAUTH"), command
    assert raw.call("AUTH", PASSWORD) == "OK"
    assert raw.call("EMB.LIST") == [b"t"]


def test_only_the_exact_password_opens(raw):
    for guess in ["", PASSWORD[:-1], PASSWORD + "x", PASSWORD + "\0", PASSWORD.upper()]:
        assert raw.error("AUTH", guess).startswith("WRONGPASS")
        assert raw.error("HELLO", 3, "AUTH", "default", guess).startswith("WRONGPASS")
    assert raw.error("PING").startswith("NOAUTH")


def test_every_way_that_clients_log_in_works(server):
    for login in [["AUTH"], ["AUTH", "default"], ["HELLO", 3, "AUTH", "default"]]:
        raw = server.raw()
        raw.call(*login, PASSWORD)
        assert raw.call("PING") == "PONG"


def test_reset_logs_out(reader):
    reader.call("RESET")
    assert reader.error("PING").startswith("NOAUTH")


def test_requests_are_tiny_before_auth(server):
    for header in [b"*2\r\n$4\r\nAUTH\r\n$1000000\r\n", b"*100000\r\n"]:
        raw = server.raw()
        raw.send(header)
        assert raw.read_to_end().startswith(b"-")


def test_a_large_request_may_follow_auth_at_once(raw):
    raw.send(encode("AUTH", PASSWORD) + encode("ECHO", bytes(1_000_000)))
    assert [raw.read(), raw.read()] == ["OK", bytes(1_000_000)]


def test_a_reader_gets_initial_values_and_stores_nothing(reader, client):
    table = Table.create(client, "t", 1, "INIT", "CONSTANT", 7)
    table.mset([1], [[5]])
    assert reader.call("EMB.GET", "t", 1, 2) == [b"[5]", b"[7]"]
    assert reader.call("EMB.EXISTS", "t", 1, 2) == [1, 0]
    assert as_dict(reader.call("EMB.INFO", "t"))["skipped"] == 1


def test_a_reader_cannot_write_save_or_stop(reader, table):
    table.mset([1], [[1, 2]])
    before = table.contents()
    for command in ["EMB.CREATE u DIM 1", "EMB.ALTER t LR 1", "EMB.DROP t", "EMB.RENAME t u",
                    "EMB.MSET t 1 5,5", "EMB.MERGE t 1 5,5", "EMB.DEL t 1", "EMB.PUSH t 1 5,5",
                    "SAVE", "BGSAVE", "SHUTDOWN NOSAVE", "SLOWLOG RESET"]:  # fmt: skip
        assert reader.error(*command.split()).startswith("NOPERM"), command
    assert table.contents() == before


def test_a_transaction_gives_a_reader_no_more_rights(reader, table):
    reader.call("MULTI")
    assert reader.error("EMB.DROP", "t").startswith("NOPERM")
    assert reader.error("EXEC").startswith("EXECABORT")
    reader.send(encode("MULTI") + encode("EMB.GET", "t", 1) + encode("EXEC"))
    assert [reader.read() for _ in range(3)] == ["OK", "QUEUED", [[b"[0,0]"]]]
    assert table.count() == 0


def test_passwords_are_shown_nowhere(server, raw):
    mistakes = [["AUTH", PASSWORD + "x"], ["AUTH", "a", "b", PASSWORD], ["HELLO", 3, PASSWORD]]
    shown = [raw.call(*command) for command in [["AUTH", PASSWORD], *mistakes]]
    shown.append(raw.call("HELLO", 2, "AUTH", "default", PASSWORD))
    for command in ["CONFIG GET *", "SLOWLOG GET 100", "INFO all", "CLIENT LIST", "SAVE"]:
        shown.append(raw.call(*command.split()))
    server.stop()
    shown += [path.read_bytes() for path in server.root.rglob("*") if path.is_file()]
    assert "s3cret" not in repr(shown)


def test_a_mistyped_password_line_is_not_echoed(new_server, tmp_path):
    conf = tmp_path / "embstore.conf"
    for line in ["requirepass two s3cret", 'requirepass "s3cret', "requirepas s3cret"]:
        conf.write_text(line)
        assert "s3cret" not in new_server(conf=conf).start_fails()


@pytest.mark.parametrize("ending", [b"", b"\n", b"\r\n"])
def test_passwords_can_come_from_files(start_server, tmp_path, ending):
    flags = []
    for name, password in [("requirepass", PASSWORD), ("readonlypass", READER)]:
        (tmp_path / name).write_bytes(password.encode() + ending)
        flags += [f"--{name}-file", tmp_path / name]
    raw = start_server(*flags).raw()
    assert [raw.call("AUTH", PASSWORD), raw.call("SAVE"), raw.call("AUTH", READER)] == ["OK"] * 3
    assert raw.error("SAVE").startswith("NOPERM")


def test_the_password_can_come_from_the_environment(start_server):
    raw = start_server(env={"EMBSTORE_PASSWORD": PASSWORD}).raw()
    assert raw.error("PING").startswith("NOAUTH")
    assert raw.call("AUTH", PASSWORD) == "OK"


def test_a_start_that_would_be_more_open_than_meant_is_refused(new_server, tmp_path):
    server, path = new_server(), tmp_path / "password"
    assert "requirepass" in server.start_fails("--readonlypass", READER)
    assert "readonlypass" in server.start_fails("--requirepass", READER, "--readonlypass", READER)
    assert str(path) in server.start_fails("--requirepass-file", path)
    path.write_text("\n")
    assert str(path) in server.start_fails("--requirepass-file", path)


@pytest.mark.parametrize("method", ["POST", "GET", "PUT"])
def test_a_web_page_cannot_send_commands_in_an_http_body(start_server, method):
    server = start_server()
    raw = server.raw()
    raw.send(f"{method} / HTTP/1.1\r\nHost: localhost\r\n\r\nEMB.CREATE t DIM 1\r\n".encode())
    assert b"+OK" not in raw.read_to_end()
    assert server.client().dbsize() == 0
