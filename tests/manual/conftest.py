"""The examples run on what `make install` installs, which sanitized builds cannot load."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from hosts import Cluster

from cluster.conftest import command
from manual.reader import Reader
from support.build import BUILD, run, unloadable_tests

collect_ignore = unloadable_tests(Path(__file__).parent)


@pytest.fixture(scope="session")
def installation(tmp_path_factory):
    """The environment of somebody who has installed the build."""
    root = tmp_path_factory.mktemp("installed")
    run("make", "-C", BUILD, "install", f"DESTDIR={root}")
    (server,) = root.rglob("embstore-server")
    (description,) = root.rglob("embstore.pc")
    return {
        "PATH": f"{server.parent}:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": description.parent,
        "PKG_CONFIG_SYSROOT_DIR": root,
        "LD_LIBRARY_PATH": description.parents[1],
    }


@pytest.fixture
def reader(installation, new_server, tmp_path, monkeypatch):
    for name, value in installation.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.delenv("EMBSTORE_PASSWORD", raising=False)
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:

        def start_cluster():
            cluster = stack.enter_context(Cluster(command("debian")))
            cluster.start(1, replicated=True)
            return cluster

        reader = Reader(tmp_path, new_server, start_cluster)
        yield reader
        if store := reader.names.get("store"):
            store.close()
