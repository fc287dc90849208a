"""Fixtures for the black-box tests. A server that crashes or exits uncleanly fails its test."""

import signal
import tempfile
from contextlib import ExitStack

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

from support.server import Server  # noqa: E402
from support.table import Table  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

# A shell's background job ignores SIGINT, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def new_server():
    """Makes a Server that is not started yet, and stops it at the end if it still runs."""
    with ExitStack() as cleanup:

        def make(*flags, **options):
            # Not under tmp_path, whose names can outgrow the 108 bytes of a Unix socket's path.
            root = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="embstore-"))
            server = Server(root, *flags, **options)
            cleanup.callback(lambda: server.process and server.stop())
            return server

        yield make


@pytest.fixture
def start_server(new_server):
    """Starts a server with the given flags and waits until it is ready."""
    return lambda *flags, **options: new_server(*flags, **options).start()


@pytest.fixture
def server(start_server):
    """A server of this test's own, with default settings."""
    return start_server()


@pytest.fixture
def client(server):
    return server.client()


@pytest.fixture
def raw(server):
    return server.raw()


@pytest.fixture
def table(client):
    """The f32 table "t", of two columns that start at zero."""
    return Table.create(client, "t", 2, "INIT", "ZEROS")


@pytest.fixture
def rng():
    return np.random.default_rng(0)
