"""Flags, conf files, and the starts that are refused."""

import os
import re
import stat

import pytest

from support.build import SERVER, SOURCE, run


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.fixture
def conf(tmp_path):
    return tmp_path / "embstore.conf"


def test_version_is_the_packages():
    version = re.search(r"AC_INIT\(\[embstore\], \[(.*?)\]", (SOURCE / "configure.ac").read_text())
    assert version[1] in run(SERVER, "--version").stdout.split()


def test_help_and_the_sample_conf_name_every_setting(client):
    shown, sample = run(SERVER, "--help").stdout, (SOURCE / "conf/embstore.conf").read_text()
    names = client.config_get("*").keys() - {"databases"}
    assert len(names) > 10
    assert [name for name in names if f"--{name} " not in shown] == []
    assert [name for name in names if not re.search(rf"(?m)^(# ?)?{name} ", sample)] == []


def test_the_defaults_are_private_and_durable(server, client):
    settings = client.config_get("*")
    assert server.host == "127.0.0.1"
    assert server.unix_path == str(server.dir / "embstore.sock")
    assert (mode(server.dir), mode(server.unix_path)) == (0o700, 0o600)
    assert [settings[name] for name in ["appendonly", "appendfsync", "save", "maxclients"]] == [
        "yes", "everysec", "900", "10000",
    ]  # fmt: skip
    assert int(settings["max-request-bytes"]) == int(settings["max-reply-bytes"]) == 2**30
    assert 1 <= int(settings["threads"]) <= len(os.sched_getaffinity(0))
    ram_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert 0 < int(settings["maxmemory"]) <= 0.8 * ram_bytes


def test_the_sample_conf_holds_the_defaults(start_server):
    def settings(server):
        found = server.client().config_get("*")
        return {name: found[name] for name in found.keys() - {"port", "dir", "unixsocket"}}

    assert settings(start_server(conf=SOURCE / "conf/embstore.conf")) == settings(start_server())


def test_flags_win_over_the_conf_file(start_server, conf):
    conf.write_text("save 11\nmaxclients 22\n")
    client = start_server("--save", 33, conf=conf).client()
    assert client.config_get("save", "maxclients") == {"save": "33", "maxclients": "22"}


@pytest.mark.parametrize(
    "content",
    [
        b'# A comment with a lone " in it\n\nsave 11\nrequirepass "two words"\n',
        b'save 11\r\nrequirepass "two words"\r\n',
        b'\xef\xbb\xbfsave 11\nrequirepass "two words"\n',
        b"  SAVE\t11  \n\t# indented\nrequirepass 'two words'",
    ],
    ids=["comments", "crlf", "byte-order-mark", "loose"],
)
def test_a_conf_file_is_read_as_people_save_it(start_server, conf, content):
    conf.write_bytes(content)
    client = start_server(conf=conf).client(password="two words")
    assert client.config_get("save") == {"save": "11"}


def test_a_bad_conf_file_stops_the_start_with_the_place(new_server, conf):
    server = new_server(conf=conf)
    assert str(conf) in server.start_fails()
    conf.write_text("# first\nsave 11\nmaxmemroy 1gb\n")
    assert re.search(rf"{conf}\D+3\b.*maxmemroy", server.start_fails())
    conf.write_text("requirepass secret\n", encoding="utf-16")
    assert str(conf) in server.start_fails()


def test_a_bad_flag_stops_the_start_by_name_and_makes_no_folder(new_server):
    server = new_server()
    for flags in [
        "--colour red",
        "--port 65536",
        "--port -1",
        "--threads 0",
        "--threads",
        "--appendonly maybe",
        "--appendfsync sometimes",
        "--maxmemory lots",
        "--maxmemory 99999999999999gb",
        "--save 900 1",
        "--unixsocketperm 999",
    ]:
        assert flags.split()[0].removeprefix("--") in server.start_fails(*flags.split()), flags
        assert not server.dir.exists()


def test_memory_settings_take_rediss_units(new_server):
    server = new_server()
    for text, size in [("3gb", 3 << 30), ("3G", 3 * 10**9), ("300MB", 300 << 20),
                       ("300m", 3 * 10**8), ("300000kb", 300_000 << 10)]:  # fmt: skip
        assert server.start("--maxmemory", text).client().info()["maxmemory"] == size
        server.stop()


def test_an_open_address_needs_a_password(new_server):
    for address in ["0.0.0.0", "::"]:
        assert "requirepass" in new_server().start_fails("--bind", address)
    assert "requirepass" in new_server().start_fails("--bind", "0.0.0.0", "--requirepass", "")


def test_any_loopback_address_needs_none(start_server):
    server = start_server("--bind", "127.0.0.2")
    assert server.host == "127.0.0.2"
    assert server.client().ping()


def test_port_0_leaves_only_the_unix_socket(start_server):
    server = start_server("--port", 0)
    assert server.port is None
    assert server.client(unix=True).ping()


def test_the_unix_socket_can_be_moved_and_opened_up(new_server):
    server = new_server()
    path = server.root / "elsewhere.sock"
    server.start("--unixsocket", path, "--unixsocketperm", 660)
    assert (server.unix_path, mode(path)) == (str(path), 0o660)
    assert server.client(unix=True).ping()
    server.stop()
    assert not path.exists()


def test_a_file_in_the_sockets_place_is_left_alone(new_server):
    server = new_server()
    path = server.root / "notes.txt"
    path.write_text("keep me")
    assert str(path) in server.start_fails("--unixsocket", path)
    assert path.read_text() == "keep me"


def test_a_second_server_cannot_take_the_folder_port_or_socket(server, new_server):
    for flag, value in [("--dir", server.dir), ("--port", server.port),
                        ("--unixsocket", server.unix_path)]:  # fmt: skip
        assert str(value) in new_server().start_fails(flag, value)
    assert server.client(unix=True).client_id() < server.client().client_id()
