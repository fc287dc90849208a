"""/metrics, the health checks, and Debian's prometheus-redis-exporter."""

import socket
import subprocess
from contextlib import suppress

import pytest

from support.metrics import Metrics, http_get, metrics_address
from support.table import Table
from support.wait import wait_until


@pytest.fixture
def server(start_server):
    return start_server("--metrics-port", "auto")


def scrape(server):
    return Metrics(metrics_address(server))


def test_a_ready_server_is_healthy_and_serves_no_other_path(server):
    address = metrics_address(server)
    assert address.startswith("127.0.0.1:")
    statuses = [http_get(address, path)[0] for path in ["/healthz", "/readyz", "/other"]]
    assert statuses == [200, 200, 404]


def test_each_table_has_its_own_figures(server, client, table):
    Table.create(client, "other", 1).get([1])
    table.get(range(10))
    table.get(range(7))
    metrics = scrape(server)
    assert metrics.value("embstore_table_rows", table="other") == 1
    assert metrics.value("embstore_table_rows", table="t") == 10
    assert metrics.value("embstore_table_bytes", table="t") == table.info()["bytes"]
    assert metrics.value("embstore_table_hits_total", table="t") == 7
    assert metrics.value("embstore_table_creations_total", table="t") == 10
    assert metrics.value("embstore_table_evictions_total", table="t") == 0

    table.call("DROP")
    assert scrape(server).samples("embstore_table_rows", table="t") == []


def test_commands_have_latency_histograms(server, table):
    for id_ in range(25):
        table.peek([id_])
    metrics, name = scrape(server), "embstore_command_duration_seconds"
    buckets = metrics.samples(f"{name}_bucket", command="emb.peek")
    counts = [bucket.value for bucket in buckets]
    assert counts == sorted(counts) and len(counts) > 5
    assert (buckets[-1].labels["le"], counts[-1]) == ("+Inf", 25)
    assert metrics.value(f"{name}_count", command="emb.peek") == 25
    assert metrics.value(f"{name}_sum", command="emb.peek") > 0


def test_persistence_state_is_exported(server, client, table):
    assert scrape(server).value("embstore_changes_since_save") > 0
    client.save()
    assert scrape(server).value("embstore_changes_since_save") == 0


def test_every_metric_is_declared_once_with_a_type_and_help(server, table):
    families = scrape(server).families
    assert len({family.name for family in families}) == len(families)
    assert [f.name for f in families if f.type == "unknown" or not f.documentation] == []


def test_prometheus_redis_exporter_reads_info(server, client, table):
    table.get([1])
    with socket.socket() as reserved:
        # Bound but not listening: the exporter may share the port, and nothing else is given it.
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*reserved.getsockname())

        def scrape_exporter():
            with suppress(ConnectionRefusedError):
                return Metrics(address)

        flags = ["-redis.addr", f"redis://{server.address}", "-web.listen-address", address]
        with subprocess.Popen(["prometheus-redis-exporter", *flags]) as exporter:
            try:
                metrics = wait_until(scrape_exporter)
            finally:
                exporter.kill()

    assert metrics.value("redis_up") == 1
    assert metrics.value("redis_exporter_last_scrape_error") == 0
    assert metrics.value("redis_db_keys", db="db0") == 1
    assert metrics.value("redis_connected_clients") == 2
    assert metrics.value("redis_memory_used_bytes") > 0
    assert metrics.value("redis_commands_total", cmd="emb.get") == 1
