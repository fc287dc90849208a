"""Collected only on a sanitized build: see conftest.py."""

import re
import sys

from support.build import BUILD, SOURCE, run


def test_the_calls_stay_inside_their_arrays():
    libraries = run("ldd", BUILD / ".libs/libembstore.so").stdout
    runtime = re.search(r"=> (\S*libasan\S*)", libraries)[1]
    # Python leaks by design, and its own allocator would hide small arrays from ASan.
    env = {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0", "PYTHONMALLOC": "malloc"}
    names = "arrays", "commands", "queries", "serving"
    files = [f"tests/python/test_{name}.py" for name in names]
    run(sys.executable, "-m", "pytest", "-qs", *files, env=env, cwd=SOURCE)
