"""The package's benchmark suites run. Nothing here depends on speed."""

import shutil
import sys

from support.build import BUILD, SOURCE, run


def test_the_suites_print_their_tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("b")
    # This program of redis-tools is the server when it is called so.
    (folder / "redis-server").symlink_to(shutil.which("redis-check-rdb"))
    peers = ("--program", "torch", sys.executable, "--program", "debian", folder / "redis-server")
    sizes = "--quick --rows 3000 --batch 64 --dim 64 --seconds 0.01 --long-seconds 0.02".split()
    command = (sys.executable, "-m", "harness", "python", "layers", "--build", BUILD)
    env = {"PYTHONPATH": str(SOURCE / "bench")}
    output = run(*command, "--dir", folder, *sizes, *peers, env=env).stdout
    assert output.count("| 64 |") == 13
    assert all(name in output for name in ("(C)", "(SparseAdam", "(redis-py"))
