"""Importing from a running Redis."""

import shutil
import socket
import subprocess
from contextlib import suppress

import numpy as np
import pytest
import redis

from support.table import EDGE_IDS, pack
from support.tool import by_id
from support.wait import wait_until

PASSWORD = "hunter2"


@pytest.fixture
def source(tmp_path_factory):
    """A client of a Redis of this test's own, with its address as `url`."""
    folder = tmp_path_factory.mktemp("redis")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # Debian's redis-server is this program of redis-tools under another name.
    (folder / "redis-server").symlink_to(shutil.which("redis-check-rdb"))
    command = [folder / "redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    client = redis.Redis("127.0.0.1", port, db=2, password=PASSWORD)
    client.url = f"redis://:{PASSWORD}@127.0.0.1:{port}/2"

    def listens():
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen(
        [*command, "--requirepass", PASSWORD], cwd=folder, stdout=subprocess.DEVNULL
    ) as process:
        try:
            wait_until(listens)
            yield client
        finally:
            client.close()
            process.kill()


def test_hashes_of_raw_fields_are_read(tool, source, rng):
    ids = np.concatenate([EDGE_IDS, np.arange(1, 5000)])
    rows = rng.normal(size=(len(ids), 4)).astype(np.float16)
    for bucket in range(2):
        pairs = zip(ids[bucket::2], rows[bucket::2], strict=True)
        source.hset(f"user{{{bucket}}}", mapping={pack(i): row.tobytes() for i, row in pairs})
    source.hset("item{0}", pack(-77), rows[0].tobytes())
    table = tool.load(source.url, "--match", "user*", "--raw-dtype", "f16")
    assert (table.dtype, table.contents()) == ("f16", by_id(ids, rows))


def test_string_keys_are_read_and_left_alone(tool, source, rng):
    ids = np.concatenate([EDGE_IDS, np.arange(1, 3000)])
    rows = rng.normal(size=(len(ids), 4)).astype(np.float32)
    source.mset({f"emb:user:{i}": row.tobytes() for i, row in zip(ids, rows, strict=True)})
    assert tool.load(source.url, "--match", "emb:user:*").contents() == by_id(ids, rows)
    assert source.dbsize() == len(ids)


def test_keys_that_are_no_rows_are_refused_and_no_password_is_shown(tool, source):
    row = pack([1, 2], "f32")
    source.mset({"a:1": row, "a:2": row[:4], "b:x": row, "c:u:1": row, "c:i:1": row})
    source.mset({"d:1": "[0.5,1.5,25]", "g:1": pack([np.nan], "f32")})
    source.hset("e", "17", row)
    source.rpush("f", row)
    for pattern, cause in [
        ("a:*", " f32 values), got "),
        ("b:*", "key 'b:x': expected an id"),
        ("c:*", "narrow --match"),
        ("d:*", "expected a raw row, got the text"),
        ("e", "expected a raw int64 as a field, got '17'"),
        ("f", "WRONGTYPE"),
        ("g:*", "key 'g:1': id 1: expected a finite value"),
        ("z*", "no key matches"),
    ]:
        message = tool.refuses("import", "t", source.url, "--match", pattern)
        assert cause in message
        assert PASSWORD not in message


def test_embstores_password_is_not_offered_to_redis(start_server, source, tool):
    tool.server = start_server("--requirepass", PASSWORD)
    url = source.url.replace(f":{PASSWORD}@", "")
    env = {"EMBSTORE_PASSWORD": PASSWORD}
    assert "NOAUTH" in tool.run("import", "t", url, "--match", "*", env=env, check=False).stderr
