"""Real hosts: Debian's Redis, and current Redis and Valkey wherever micromamba can get them."""

import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from hosts import Cluster, Host

from cluster.rig import MODULE
from support.build import PEERS, SANITIZER_REPORT, unloadable_tests

PROGRAMS = {
    "debian": PEERS / "debian/redis-server",
    "redis": PEERS / "redis/bin/redis-server",
    "valkey": PEERS / "valkey/bin/valkey-server",
}
KINDS = [
    kind
    for kind, program in PROGRAMS.items()
    if kind == "debian" or program.exists() or shutil.which("micromamba")
]

collect_ignore = unloadable_tests(Path(__file__).parent)


def pytest_generate_tests(metafunc):
    """A test runs on every host, or with the mark `hosts`, on those that have what it tests."""
    if "kind" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("hosts")
        kinds = [kind for kind in KINDS if not mark or kind in mark.args]
        metafunc.parametrize("kind", kinds, scope="session")


def command(kind, *arguments):
    return [PROGRAMS[kind], "--loadmodule", MODULE, "--enable-debug-command", "yes", *arguments]


def check_health(*hosts):
    for host in hosts:
        assert not SANITIZER_REPORT.search(host.log), host.log
        assert "BUG REPORT" not in host.log, host.log
        assert "differs from its source" not in host.log, host.log


@pytest.fixture(autouse=True)
def no_password(monkeypatch):
    monkeypatch.delenv("EMBSTORE_PASSWORD", raising=False)


@pytest.fixture
def start_host(kind):
    """Starts a host that is not part of a cluster."""
    with ExitStack() as stack:

        def start(*arguments):
            host = stack.enter_context(Host(command(kind, *arguments)))
            stack.callback(check_health, host)
            host.start()
            return host

        yield start


@pytest.fixture
def host(start_host):
    return start_host()


@pytest.fixture
def start_cluster(kind):
    """Starts a cluster that the test may break."""
    with Cluster(command(kind)) as cluster:

        def start(primaries, replicated):
            cluster.start(primaries, replicated=replicated)
            return cluster

        yield start
        check_health(*cluster.nodes)


@pytest.fixture(scope="session")
def clusters():
    with ExitStack() as stack:
        yield stack, {}


@pytest.fixture
def cluster(kind, clusters):
    """Three primaries that the tests share, with no keys."""
    stack, started = clusters
    if kind not in started:
        started[kind] = stack.enter_context(Cluster(command(kind)))
        started[kind].start(3, replicated=False)
    for node in started[kind].nodes:
        node.client.flushall()
    yield started[kind]
    check_health(*started[kind].nodes)


@pytest.fixture
def connect():
    import embstore

    with ExitStack() as stack:
        yield lambda address, **options: stack.enter_context(embstore.connect(address, **options))


@pytest.fixture
def spread(connect, cluster):
    """The Python client of the cluster."""
    return connect(cluster.address)


@pytest.fixture
def single(connect, server):
    """The Python client of one embstore-server, which the cluster must match."""
    return connect(server.address)
