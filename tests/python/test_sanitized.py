"""Collected only on a sanitized build: see unloadable_tests."""

from support.build import run_sanitized


def test_the_calls_stay_inside_their_arrays():
    names = "arrays", "commands", "queries", "serving"
    run_sanitized(*(f"tests/python/test_{name}.py" for name in names))
