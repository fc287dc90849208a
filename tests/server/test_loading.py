"""What a server answers between listening and being ready."""

import pytest

from support.disk import HOLD, Disk
from support.metrics import http_get, metrics_address
from support.table import Table


@pytest.mark.concurrent
def test_a_loading_server_is_healthy_but_not_ready(start_server):
    server = start_server("--metrics-port", "auto")
    Table.create(server.client(), "t", 2).mset([0], [[1, 2]])
    server.stop()

    def statuses():
        return [http_get(metrics_address(server), path)[0] for path in ["/healthz", "/readyz"]]

    disk = Disk(server)
    disk.rule(HOLD, "open", path=".safetensors")
    try:
        raw = server.start(until="listening").raw()
        assert statuses() == [200, 503]
        assert server.client().info()["loading"] == 1
        for command in ["EMB.GET t 0", "EMB.CREATE t DIM 1", "EMB.LIST", "SAVE"]:
            assert raw.error(*command.split()).startswith("LOADING")
    finally:
        disk.mend()

    server.wait_for_log("ready: ")
    assert statuses() == [200, 200]
    assert raw.call("EMB.GET", "t", 0) == [b"[1,2]"]
