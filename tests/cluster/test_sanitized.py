"""Collected only on a sanitized build: see unloadable_tests."""

import pytest

from support.build import run_sanitized


@pytest.mark.parametrize("name", ["module", "routing", "moves", "disruptions"])
def test_the_module_and_the_client_stay_inside_their_memory(name):
    # Debian's Redis calls plain malloc, so ASan sees the module's memory. The others hide it.
    run_sanitized(f"tests/cluster/test_{name}.py", "-k", "debian and not pytorch")
