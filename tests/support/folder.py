"""Looking at all that a server holds, in memory and on disk."""

import hashlib

from support.table import Table, as_dict
from support.wait import wait_until

DEFINITION = ["dim", "dtype", "init", "seed", "optimizer", "lr"]


def open_table(client, name):
    info = as_dict(client.execute_command("EMB.INFO", name))
    return Table(client, name, int(info["dim"]), info["dtype"].decode().lower())


def open_tables(client):
    return [open_table(client, name.decode()) for name in client.execute_command("EMB.LIST")]


def everything(client):
    """Each table's definition and rows by its name, for comparing servers bit for bit."""
    return {
        table.name: ([table.info()[key] for key in DEFINITION], table.contents())
        for table in open_tables(client)
    }


def fingerprint(folder):
    """Changes if any file does. The socket is not data."""
    return {
        path: (hashlib.sha256(path.read_bytes()).hexdigest(), path.stat().st_mtime_ns)
        for path in folder.rglob("*")
        if path.is_file()
    }


def newest(folder, kind):
    """The "snapshot" or "log" with the highest number."""
    paths = [path for path in folder.glob(f"{kind}-*") if not path.suffix]
    return max(paths, key=lambda path: int(path.name.partition("-")[2]))


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x10
    path.write_bytes(data)


def wait_for_saves(client, count):
    """Waits until this many snapshots have succeeded since the start."""
    wait_until(lambda: client.info("persistence")["rdb_saves"] >= count, f"{count} snapshots")
