"""These tests load libembstore into pytest's own process."""

import pytest

from support.build import SOURCE, unloadable_tests

collect_ignore = unloadable_tests(SOURCE / "tests/python")


@pytest.fixture(autouse=True)
def package_for_children(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(SOURCE / "python"))
    monkeypatch.delenv("EMBSTORE_PASSWORD", raising=False)


@pytest.fixture
def store(server):
    """The Python client of `server`, on shared memory."""
    import embstore

    with embstore.connect(server.unix_address) as connected:
        yield connected


@pytest.fixture
def table(store):
    """The f32 table "t", of two columns that start at zero."""
    return store.create("t", dim=2, init="zeros")
