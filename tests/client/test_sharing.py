"""Reads through shared memory. Most of the checks are in sharing.c and stress.c."""

import mmap
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from client.proxy import Proxy
from client.rig import PROGRAMS, controls, run_case
from support.build import SOURCE, environment, run
from support.resp import encode
from support.table import Table
from support.wait import wait_until

LAYOUT = re.search(r"EMB_LAYOUT_VERSION (\d+)", (SOURCE / "src/view/layout.h").read_text())[1]
STRESS_READS = int(os.environ.get("EMBSTORE_STRESS_READS", "10000000"))

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="changing user takes root")


def run_shared(case, server, **actions):
    run_case("sharing", case, server.unix_address, "required", **controls(server), **actions)


def attach(server):
    """The reply to EMB.ATTACH, and the descriptors that came with it."""
    raw = server.raw(unix=True)
    raw.send(encode("EMB.ATTACH", LAYOUT))
    return socket.recv_fds(raw.socket, 1024, 1)[:2]


@pytest.mark.parametrize(
    "case",
    [
        "reads_need_no_answer_from_the_server",
        "a_batch_never_mixes_the_rows_of_two_tables",
        "a_dead_server_gives_no_rows_and_its_memory_goes",
        "the_clients_of_a_process_share_one_aligned_read_only_mapping",
        "a_stopped_or_killed_reader_holds_nothing_up",
    ],
)
def test_sharing(server, case):
    run_shared(case, server, swap=lambda: server.raw().call("EMB.RENAME", "next", "t", "REPLACE"))


def test_a_get_sends_only_its_missing_ids(server, client):
    run_shared("a_get_sends_only_its_missing_ids", server)
    info = Table(client, "t", 1).info()
    assert (info["hits"], info["misses"], info["rows"]) == (0, 1, 100_001)


def test_fifty_rounds_of_loading_and_dropping_leave_memory_flat(start_server):
    # ASan would hold freed memory back.
    server = start_server("--appendonly", "no", env={"ASAN_OPTIONS": "quarantine_size_mb=0"})
    _, (region,) = attach(server)
    table_bytes = 10_000_000

    def shared_bytes():
        return os.fstat(region).st_blocks * 512

    def all_bytes():
        status = Path(f"/proc/{server.pid}/status").read_text()
        return shared_bytes() + int(re.search(r"RssAnon:\s+(\d+)", status)[1]) * 1024

    rounds = []
    run_shared("fifty_tables_come_and_go", server, measure=lambda: rounds.append(all_bytes()))
    assert len(rounds) == 50
    assert shared_bytes() < table_bytes / 2
    # Request buffers are kept for a moment.
    wait_until(lambda: all_bytes() < max(rounds[:5]) + table_bytes / 2, "memory to come back")
    os.close(region)


def test_a_small_dev_shm_is_no_limit(start_server):
    script = 'mount -t tmpfs -o size=64m tmpfs /dev/shm && exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if run(*wrapper, "true", check=False).returncode:
        pytest.skip("this system allows no mount namespace")
    server = start_server("--appendonly", "no", wrapper=wrapper)
    run_shared("a_table_of_100_mb_is_read_from_shared_memory", server)


def test_a_dir_may_be_too_deep_for_a_socket_address(new_server):
    server = new_server()
    (deep := server.root / ("d" * 200)).mkdir()
    server.start("--dir", deep / "data")
    assert len(server.unix_path) > 200
    run_shared("a_few_rows_are_read_from_shared_memory", server)


def test_the_mapping_can_be_turned_off(server):
    run_case("sharing", "the_mapping_can_be_turned_off", server.unix_address, "off")


def test_tcp_has_no_mapping(server):
    run_case("sharing", "tcp_has_no_mapping", server.address, "auto")


def test_too_little_address_space_names_the_limit(server):
    run_case("sharing", "too_little_address_space_names_the_limit", server.unix_address, "auto")


def test_another_layout_stays_on_the_socket(server):
    ours, other = encode("EMB.ATTACH", LAYOUT), encode("EMB.ATTACH", int(LAYOUT) + 1)
    with Proxy(server) as proxy:
        proxy.requests = lambda data: [data.replace(ours, other)]
        run_case("sharing", "another_layout_stays_on_the_socket", proxy.address, "auto")


def test_a_proxy_that_drops_the_descriptor_stays_on_the_socket(server):
    with Proxy(server) as proxy:
        case = "a_proxy_that_drops_the_descriptor_stays_on_the_socket"
        run_case("sharing", case, proxy.address, "auto")


def test_no_descriptor_comes_before_auth(start_server):
    reply, descriptors = attach(start_server("--requirepass", "writer"))
    assert reply.startswith(b"-NOAUTH")
    assert not descriptors


def test_the_descriptor_cannot_write(server):
    _, (region,) = attach(server)
    with pytest.raises(PermissionError):
        mmap.mmap(region, 4096, prot=mmap.PROT_WRITE)
    with pytest.raises(OSError, match="Bad file descriptor"):
        os.write(region, b"x")
    with pytest.raises(OSError, match="Invalid argument"):
        os.ftruncate(region, 0)
    os.close(region)


@needs_root
def test_another_user_cannot_reopen_the_descriptor_for_writing(server):
    _, (region,) = attach(server)
    script = f"import os; os.setuid(65534); os.open('/proc/self/fd/{region}', os.O_RDWR)"
    result = run(sys.executable, "-c", script, pass_fds=[region], check=False)
    os.close(region)
    assert f"Permission denied: '/proc/self/fd/{region}'" in result.stderr


@needs_root
def test_another_user_reads_with_the_password_alone(new_server):
    server = new_server("--requirepass", "writer", "--readonlypass", "reader")
    server.root.chmod(0o755)
    server.start("--unixsocket", server.root / "open.sock", "--unixsocketperm", "666")
    Table.create(server.client(password="writer"), "t", 1).mset([1], [[10]])
    run_shared("another_user_reads_with_the_password_alone", server)


def stress(program, server, reads):
    return subprocess.run(
        [PROGRAMS / program, server.unix_address, str(reads)],
        capture_output=True,
        check=False,
        env=environment(),
        text=True,
        timeout=120 + reads / 1e6,
    )


def test_rows_are_whole_their_own_and_up_to_date_under_writers(start_server):
    result = stress("stress", start_server("--appendonly", "no"), STRESS_READS)
    print(result.stdout)
    assert (result.returncode, result.stderr) == (0, "")
    assert int(result.stdout.split()[0]) >= STRESS_READS


def test_the_stress_test_fails_without_the_version_check(start_server):
    result = stress("stress_unchecked", start_server("--appendonly", "no"), 1_000_000_000)
    assert "wrong row" in result.stderr
