"""Threads, forks, pickles, Ctrl-C, and the server that serve() starts."""

import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import embstore
from support.build import TIMEOUT_S
from support.process import is_asleep
from support.wait import wait_until

PASSWORD = "open-sesame"


@contextmanager
def python(script, *arguments):
    command = [sys.executable, "-uc", "import embstore, sys\n" + script, *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def thread_sleeps(thread_id):
    return "State:\tS" in Path(f"/proc/self/task/{thread_id}/status").read_text()


def info(store):
    lines = store.command("INFO").decode().split()
    return dict(line.split(":", 1) for line in lines if ":" in line)


def count_up(table, own_id):
    for done in range(1, 201):
        table.merge([0, own_id], [[1, 0], [0, 1]])
        assert table.get(own_id)[1] == done


def test_threads_share_a_table(table):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda own_id: count_up(table, own_id), range(1, 5)))
    assert table.get(0)[0] == 800


def test_forked_children_go_on_while_a_thread_is_in_a_call(table):
    with ThreadPoolExecutor(1) as threads:
        busy = threads.submit(count_up, table, 1)
        fork = multiprocessing.get_context("fork")
        children = [fork.Process(target=count_up, args=(table, own_id)) for own_id in (2, 3, 4)]
        for child in children:
            child.start()
        for child in children:
            child.join(TIMEOUT_S)
        busy.result()
    assert [child.exitcode for child in children] == [0, 0, 0]
    assert table.get(0)[0] == 800


def test_a_waiting_call_lets_other_threads_run(server, table):
    with ThreadPoolExecutor(1) as threads:
        worker = threads.submit(threading.get_native_id).result()
        with server.frozen():
            waiting = threads.submit(table.merge, 1, [1, 1])
            wait_until(lambda: table.store._idle == [] and thread_sleeps(worker))
            assert not waiting.done()
        waiting.result()


def test_a_silent_server_is_a_timeout(server):
    store = embstore.connect(server.address, timeout=0.05)
    with server.frozen(), pytest.raises(embstore.TimedOutError):
        store.list()


def test_ctrl_c_ends_a_wait_and_leaves_the_table_usable(server):
    script = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
table = embstore.connect(sys.argv[1], timeout=None).create("t", 1, init="constant 4")
print("connected")
input()
try:
    print("calling")
    table.get(1)
except KeyboardInterrupt:
    print("interrupted")
print(table.get(2))
"""
    with python(script, server.address) as child:
        assert child.stdout.readline() == "connected\n"
        with server.frozen():
            print(file=child.stdin, flush=True)
            assert child.stdout.readline() == "calling\n"
            wait_until(lambda: is_asleep(child.pid))
            child.send_signal(signal.SIGINT)
            assert child.stdout.readline() == "interrupted\n"
        assert child.stdout.readline() == "[4.]\n"


@pytest.mark.parametrize("in_address", [False, True])
def test_the_password_reaches_a_spawned_worker_but_no_file(start_server, monkeypatch, in_address):
    server = start_server("--requirepass", PASSWORD)
    if in_address:
        store = embstore.connect(f"redis://:{PASSWORD}@{server.address}")
    else:
        store = embstore.connect(server.address, password=PASSWORD)
    table = store.create("t", 1, init="constant 4")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        assert worker.submit(table.get, 1).result(TIMEOUT_S) == [4]

    saved = pickle.dumps(table)
    assert PASSWORD not in f"{saved} {table!r} {store!r} {store.address} {vars(store)}"
    with pytest.raises(embstore.AuthenticationError):
        pickle.loads(saved).get(1)
    monkeypatch.setenv("EMBSTORE_PASSWORD", PASSWORD)
    assert pickle.loads(saved).get(1) == [4]


def test_a_served_store_is_private_and_leaves_nothing():
    with embstore.serve() as store:
        folder = Path(store.address.removeprefix("unix://")).parent
        assert folder.stat().st_mode & 0o777 == 0o700
        assert store.command("CONFIG", "GET", "port") == [b"port", b"0"]
        assert store.is_mapped
        pid = info(store)["process_id"]
    assert not folder.exists() and not Path(f"/proc/{pid}").exists()


def test_a_served_store_keeps_its_tables_in_dir(tmp_path):
    folder = tmp_path / ("long é " * 20)
    with embstore.serve(folder, maxmemory="64mb") as store:
        store.create("t", 1).mset(1, [5])
        with pytest.raises(embstore.Error, match="did not start"):
            embstore.serve(folder)
    with embstore.serve(folder) as store:
        assert store.table("t").get(1) == [5]


def test_a_served_port_needs_a_password_which_ps_does_not_show():
    with pytest.raises(ValueError, match="expected a password"):
        embstore.serve(port="auto")
    with embstore.serve(port="auto", password=PASSWORD, readonlypass=PASSWORD + "2") as store:
        server = info(store)
        assert PASSWORD not in Path(f"/proc/{server['process_id']}/cmdline").read_text()
        with pytest.raises(embstore.AuthenticationError):
            embstore.connect(f"127.0.0.1:{server['tcp_port']}").list()


@pytest.mark.parametrize(
    "settings",
    [{"metrics_port": "auto"}, {"unixsocket": "off"}, {"bind": ("127.0.0.1", "127.0.0.2")}],
    ids=str,
)
def test_a_served_store_is_found_wherever_it_listens(settings):
    with embstore.serve(port="auto", password=PASSWORD, **settings) as store:
        assert store.list() == []


def test_a_served_store_outlives_a_fork_and_ctrl_c_but_not_its_process(tmp_path):
    script = """
import os, signal
store = embstore.serve(sys.argv[1])
if os.fork() == 0:
    sys.exit()
os.wait()
signal.signal(signal.SIGINT, lambda *_: None)
os.killpg(0, signal.SIGINT)
store.create("t", 1).mset(1, [5])
print(store.address)
input()
"""
    with python(script, tmp_path) as child:
        address = child.stdout.readline().strip()
        folder = Path(address.removeprefix("unix://")).parent
        assert (folder / "socket").exists()
    wait_until(lambda: not folder.exists())
    with embstore.serve(tmp_path) as store:
        assert store.table("t").get(1) == [5]
