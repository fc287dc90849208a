"""How the server's life ends: by a signal, or with the job that it serves."""

import signal
import subprocess

import pytest

from support.table import Table


@pytest.fixture
def job():
    """A process that runs until its input is closed."""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        yield process


def write_a_row(server):
    Table.create(server.client(), "t", 1).mset([1], [[5]])


def read_the_row(server):
    return Table(server.client(), "t", 1).peek([1]).item()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT], ids=lambda how: how.name)
def test_a_signal_saves_and_stops(start_server, how):
    server = start_server("--appendonly", "no", "--save", 0)
    write_a_row(server)
    server.stop(how)
    assert read_the_row(server.start()) == 5


@pytest.mark.parametrize("killed", [False, True])
def test_the_server_saves_and_stops_when_its_job_ends(new_server, job, killed):
    server = new_server("--appendonly", "no").start("--exit-with", job.pid)
    write_a_row(server)
    if killed:
        job.kill()
    job.stdin.close()
    assert server.wait() == 0
    assert read_the_row(server.start()) == 5


def test_a_job_that_has_already_ended_stops_the_start(new_server, job):
    job.communicate()
    assert str(job.pid) in new_server().start_fails("--exit-with", job.pid)


def test_a_restart_can_take_the_same_port_at_once(server, client):
    assert client.ping()
    port = server.port
    server.kill()
    assert server.start("--port", port).client().ping()
