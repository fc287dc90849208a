"""What a server answers between listening and being ready."""

import fcntl
import signal
from contextlib import contextmanager

import numpy as np
import pytest
from safetensors.numpy import save_file

from support.metrics import http_get, metrics_address


@contextmanager
def leased(path):
    """Makes other processes wait in open(), which holds a load at its start."""
    previous = signal.signal(signal.SIGIO, signal.SIG_IGN)
    try:
        with path.open("rb+") as file:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            yield
    finally:
        signal.signal(signal.SIGIO, previous)


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "model.safetensors"
    save_file({"weight": np.float32([[1, 2]])}, path)
    return path


@pytest.mark.concurrent
def test_a_loading_server_is_healthy_but_not_ready(new_server, model):
    server = new_server("--metrics-port", "auto", "--load", "t", model)

    def statuses():
        return [http_get(metrics_address(server), path)[0] for path in ["/healthz", "/readyz"]]

    with leased(model):
        raw = server.start(until="listening").raw()
        assert statuses() == [200, 503]
        assert server.client().info()["loading"] == 1
        for command in ["EMB.GET t 0", "EMB.CREATE t DIM 1", "EMB.LIST", "SAVE"]:
            assert raw.error(*command.split()).startswith("LOADING")

    server.wait_for_log("ready: ")
    assert statuses() == [200, 200]
    assert raw.call("EMB.GET", "t", 0) == [b"[1,2]"]
