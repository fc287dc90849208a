"""The benchmark runs, and refuses to time wrong results. Nothing here depends on speed."""

import json

import numpy as np
import pytest

from bench.rig import harness
from support.build import BUILD, SOURCE, run

ROWS, DIM = 3000, 16
OWN_TESTS = ("python", "layers", "query", "cluster")


def drive(server, store, operation, rows=ROWS, **options):
    address = server.unix_address if store == "shm" else server.address
    shape = ("--rows", rows, "--dim", DIM, "--seconds", 0.001)
    return run(BUILD / "bench-driver", "--address", address, *shape, store, operation, **options)


def test_every_suite_prints_its_table_and_leaves_nothing_behind(tmp_path_factory, monkeypatch):
    monkeypatch.syspath_prepend(SOURCE / "bench")
    from harness.suites import SUITES

    folder = tmp_path_factory.mktemp("b")
    sizes = f"--rows {ROWS} --large-rows 100000 --most-rows 20000 --dim 64"
    sizes += " --seconds 0.01 --long-seconds 0.02"
    # Python cannot load a sanitized library, so its suites have their test in tests/python.
    # Nor can Redis: see tests/cluster.
    suites = [name for name in SUITES if name not in (*OWN_TESTS, "survey")]
    output = harness("--dir", folder, "--quick", *suites, *sizes.split()).stdout

    tables = {}
    for section in output.split("\n## ")[1:]:
        rows = [line.split("|") for line in section.splitlines() if "| 64 |" in line]
        tables[section.split()[0]] = [float(cells[4].replace(",", "")) for cells in rows]
    counts = {name: len(figures) for name, figures in tables.items()}
    assert counts == {
        "wire": 8,
        "shm": 4,
        "large": 4,
        "crowded": 5,
        "growth": 9,
        "pool": 4,
        "push": 10,
        "memory": 2,
        "log": 8,
        "import": 5,
        "sync": 3,
        "snapshot": 2,
    }
    # Below zero, the rows' own shared memory would have gone uncounted.
    assert all(figure > 0 for figure in tables["wire"] + tables["shm"] + tables["memory"])
    assert not list(folder.iterdir())


@pytest.mark.parametrize("store", ["embstore", "hiredis", "shm"])
def test_one_wrong_value_stops_the_driver(server, client, store):
    drive(server, "embstore", "fill", rows=1)
    assert json.loads(drive(server, store, "get", rows=1).stdout)["rows_per_second"] > 0

    _, only_id, _ = client.execute_command("EMB.SCAN", "bench", 0, "COUNT", 1 << 20, "BLOB")
    damage = np.zeros(DIM, np.float32)
    damage[7] = 0.001
    client.execute_command("EMB.MERGE", "bench", "BLOB", only_id, damage.tobytes())
    result = drive(server, store, "get", rows=1, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "wrong row for id" in result.stderr


def test_a_table_that_was_not_filled_stops_the_driver(server):
    result = drive(server, "embstore", "get", check=False)
    assert result.returncode == 1
    assert "was the table filled" in result.stderr
