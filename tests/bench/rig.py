"""The benchmark's harness, on the programs under test."""

import sys

from support.build import BUILD, SOURCE, run


def harness(*words, **options):
    env = {"PYTHONPATH": str(SOURCE / "bench")}
    return run(sys.executable, "-m", "harness", "--build", BUILD, *words, env=env, **options)
