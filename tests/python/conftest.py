"""These tests load libembstore into pytest's own process.

A sanitizer's runtime must come first in a process, so with ASan only test_sanitized.py is
collected. It runs the tests of the NumPy calls in a process that starts with that runtime. With
ThreadSanitizer none is.
"""

import os

import pytest

from support.build import BUILD, SOURCE

MAKEFILE = (BUILD / "Makefile").read_text()
SANITIZED = "SANITIZER_CFLAGS = -f" in MAKEFILE
CAN_LOAD = not SANITIZED or "libasan" in os.environ.get("LD_PRELOAD", "")

collect_ignore = [
    path.name
    for path in (SOURCE / "tests/python").glob("test_*.py")
    if (path.name == "test_sanitized.py") == CAN_LOAD or "-fsanitize=thread" in MAKEFILE
]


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
