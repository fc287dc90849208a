"""The survey's sample, and its cells on small tables. Nothing here depends on speed."""

import shutil

import pytest

from bench.rig import harness

AXES = (
    "batch=1 batch=37 batch=1000 batch=300000 dim=1 dim=7 dim=100 dim=384 dim=4096 "
    "f32 f16 bf16 f64 i8 i16 i32 i64 u8 bool q8 uniform sequential strided zipf misses "
    "rows=10000 rows=50000000 clients=4 clients=200 tables=26 pipeline=64 logged "
    "text hiredis tcp unix shm python pytorch module"
)


def sample(seed):
    return harness("--list-cells", "--seed", seed).stdout.splitlines()


def test_a_seed_gives_a_sample_of_its_own_that_has_every_value():
    first, second = sample(1), sample(2)
    assert first == sample(1) != second
    for cells in (first, second):
        assert set(AXES.split()) <= {word for cell in cells for word in cell.split()}


@pytest.mark.parametrize("interface", ["text", "hiredis", "unix"])
def test_each_command_runs_on_both_sides(tmp_path_factory, interface):
    folder = tmp_path_factory.mktemp("b")
    # This program of redis-tools is the server when it is called so.
    (folder / "redis-server").symlink_to(shutil.which("redis-check-rdb"))
    light = {}
    for cell in sample(1):
        number, command, through, *words = cell.split()
        if through == interface and not {"batch=300000", "clients=200", "dim=4096"} & set(words):
            light[command] = number.rstrip(":")
    assert len(light) >= 8
    flags = "survey --most-rows 2000 --seconds 0.001 --long-rounds 1 --no-io-threads".split()
    flags += ["--dir", folder, "--program", "debian", folder / "redis-server"]
    output = harness(*flags, "--cells", ",".join(light.values())).stdout
    compared = len(light.keys() - {"topk", "changes"})
    assert f"| all | {len(light)} | {compared} |" in output
