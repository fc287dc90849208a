"""The cluster that scripts/cluster runs, and the module's benchmark."""

import subprocess
import sys

import pytest

from cluster.conftest import PROGRAMS, command
from support.build import BUILD, SOURCE, run


@pytest.mark.hosts("debian")
def test_the_local_cluster_has_replicas_and_leaves_nothing(kind, connect):
    words = [sys.executable, SOURCE / "scripts/hosts.py", "--", *command(kind)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            *nodes, ready = (process.stdout.readline().split() for _ in range(7))
            assert [node[0] for node in nodes] == ["primary"] * 3 + ["replica"] * 3
            table = connect(f"redis://{ready[1]}?wait=1").create("t", 1)
            table.mset([1], [[2]])
            assert table.get([1]).tolist() == [[2]]
        finally:
            process.terminate()
    assert process.returncode == 0
    assert not any((SOURCE / node[2]).exists() for node in nodes)


@pytest.mark.hosts("debian")
def test_the_benchmark_runs(kind, tmp_path):
    harness = (sys.executable, "-m", "harness", "cluster", "--build", BUILD, "--dir", tmp_path)
    sizes = "--quick --rows 3000 --dim 16 --seconds 0.01".split()
    env = {"PYTHONPATH": str(SOURCE / "bench")}
    output = run(*harness, *sizes, "--program", kind, PROGRAMS[kind], env=env).stdout
    assert sum("| 16 |" in line for line in output.splitlines()) == 4
