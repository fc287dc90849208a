"""Collected only on a sanitized build: see unloadable_tests."""

from support.build import run_sanitized


def test_the_module_and_the_routing_stay_inside_their_memory():
    # Debian's Redis calls plain malloc, so ASan sees the module's memory. The others hide it.
    run_sanitized("tests/cluster", "-k", "debian")
