"""A table's name is text everywhere: never a path, a format, a label's end or a second line."""

import numpy as np

from support.metrics import Metrics, metrics_address
from support.table import Table

NAMES = [
    "dense/kernel:0",
    "../escaped",
    "..",
    "with space",
    "%s%n%d",
    'quote" back\\slash\\',
    'x"} 1 injected{a="',
    "a,b=c:d",
    "DIM",
    "用户 é 🙂",
    "n" * 255,
]
NOT_NAMES = [
    b"",
    b"n" * 256,
    b"a\0b",
    b"a\r\n+OK",
    b"tab\t",
    b"\x1b[2J",
    b"\x7f",
    b"\xff\xfe",
    b"\xc0\xaf",
    b"\xed\xa0\x80",
    "next\u0085line".encode(),
    "line\u2028break".encode(),
]


def create_all(client):
    for count, name in enumerate(NAMES, 1):
        Table.create(client, name, 1).get(np.arange(count))


def test_names_survive_a_restart_and_never_become_paths(server):
    create_all(server.client())
    client = server.restart().client()
    assert sorted(client.execute_command("EMB.LIST")) == sorted(name.encode() for name in NAMES)
    assert [Table(client, name, 1).count() for name in NAMES] == list(range(1, len(NAMES) + 1))
    assert not [path for path in server.root.rglob("*") if "escaped" in path.name]
    assert not list(server.root.rglob("dense"))


def test_what_is_not_printable_utf8_is_refused(raw, table):
    for name in NOT_NAMES:
        assert raw.error("EMB.CREATE", name, "DIM", 1).startswith("ERR"), name
        assert raw.error("EMB.RENAME", "t", name).startswith("ERR"), name
    assert raw.call("EMB.LIST") == [b"t"]


def test_errors_quote_any_name_on_one_printable_line(raw):
    assert "%s%n%d" in raw.error("EMB.GET", "%s%n%d", 1)
    for name in NOT_NAMES:
        for command in [("EMB.GET", name, 1), (b"x" + name,), ("EMB.CREATE", "t", "DIM", name)]:
            assert raw.error(*command).isprintable(), command
    assert raw.call("PING") == "PONG"


def test_names_are_whole_labels_in_metrics(start_server):
    server = start_server("--metrics-port", "auto")
    create_all(server.client())
    samples = Metrics(metrics_address(server)).samples("embstore_table_rows")
    assert {s.labels["table"]: s.value for s in samples} == {n: i for i, n in enumerate(NAMES, 1)}


def test_names_do_not_disturb_info(client):
    create_all(client)
    assert client.info("all")["db0"]["keys"] == len(NAMES)
