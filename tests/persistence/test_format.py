"""Every release opens the folders of every earlier format. make_fixture.py shows what went in."""

import shutil
import struct
from pathlib import Path

from support.build import TOOL, run
from support.folder import open_tables
from support.table import INT64_MIN, Table, pack

FORMAT_1 = Path(__file__).parent / "fixtures/format-1"


def test_a_folder_of_format_1_opens(new_server):
    server = new_server()
    shutil.copytree(FORMAT_1, server.dir, copy_function=shutil.copyfile)
    for folder in [server.dir, server.dir / "snapshot-1"]:
        folder.chmod(0o700)
    run(TOOL, "inspect", server.dir)
    raw = server.start().raw()
    raw.call("EMB.MERGE", "counts", 1, "[10]", "ONCE", "saved", 5)
    raw.call("EMB.MERGE", "counts", 1, "[5]", "ONCE", "logged", 1)

    tables = {table.name: table for table in open_tables(server.client())}
    users = {1: [1.5, 2.5], 2: [0.5, 0.5], 3: [1.5, 2.5], INT64_MIN: [3, 4]}
    assert {name: table.contents() for name, table in tables.items()} == {
        "users": {id_: pack(row, "f32") for id_, row in users.items()},
        "counts": {1: pack([15])},
        "半/half": {1: pack([0.5, -2, 65504], "f16")},
        "bytes": {9: bytes([1, 255])},
        "recent": {1: pack(1, "f32"), 3: pack(-2, "f32")},
        "left": {5: pack(-5, "f32"), 8: pack(-1, "f32"), 9: pack(-3, "f32")},
        "right": {5: pack(3, "f32")},
    }
    assert raw.call("EMB.RUN", "saved", "i", 2) == [b"result", b"[0.5,0.5]"]
    assert raw.call("EMB.RUN", "logged", "i", 5) == [b"loss", b"-15"]
    assert raw.call("EMB.PUSH", "recent", 4, "[1]") == 8
    assert tables["recent"].contents() == {1: pack(1, "f32"), 4: pack(-1, "f32")}
    assert float(tables["users"].info()["lr"]) == 0.125
    assert int(tables["半/half"].info()["seed"]) == 42


def test_the_log_is_laid_out_as_documented(server, client):
    log = server.dir / "log-0"
    table = Table.create(client, "t", 2, dtype="i16")
    start = log.stat().st_size
    table.mset([-2], [[3, 4]])
    data = log.read_bytes()
    assert struct.unpack_from("<8sQQ", data) == (b"EMBSTLOG", 1, 0)
    payload = struct.pack("<QHHIQQqhh", 1, 6, 5, 0b1100, 8, 4, -2, 3, 4)
    assert struct.unpack_from("<4xIQ8x", data, start) == (1, len(payload))
    assert data[start + 24 :] == payload
