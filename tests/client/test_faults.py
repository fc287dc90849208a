"""libembstore when the server or the network fails. The checks are in faults.c."""

import random
import time

import pytest

from client.proxy import Cut, Proxy, unchanged
from client.rig import controls, route, run_case
from support.disk import FAIL, Disk
from support.table import Table


@pytest.fixture
def run(request):
    """Runs the case that has this test's name."""
    case = request.node.originalname.removeprefix("test_")
    return lambda *where, **actions: run_case("faults", case, *where, **actions)


@pytest.fixture
def proxy(server):
    with Proxy(server) as running:
        yield running


@pytest.mark.parametrize("path", ["tcp", "unix"])
def test_a_late_reply_is_never_taken_for_the_next(server, client, run, path):
    Table.create(client, "t", 1).mset([1, 2], [[10], [20]])
    run(*route(server, path), **controls(server))


def test_a_signal_ends_a_wait_only_if_the_callback_says_so(server, run):
    run(server.unix_address, **controls(server))


def test_merges_apply_once_through_cut_connections(proxy, run):
    chance = random.Random(0)

    def cut_anywhere(data):
        if chance.random() < 0.08:
            yield data[: chance.choice([0, chance.randrange(len(data)), len(data)])]
            raise Cut
        yield data

    def cut():
        proxy.requests = proxy.replies = cut_anywhere

    run(proxy.address, cut=cut)
    assert proxy.connections > 30


def test_what_cannot_be_repeated_safely_is_not_resent(proxy, run):
    run(proxy.address, lose_a_reply=lambda: proxy.spoil_next_reply(b""))


def test_a_write_whose_sync_failed_is_not_called_refused(new_server, run):
    disk = Disk(new_server("--appendfsync", "always"))
    run(disk.server.start().address, fail_a_sync=lambda: disk.rule(FAIL, "sync", path="log-0"))


def test_a_refused_resend_does_not_vouch_for_the_first_try(server, proxy, run):
    def rename_and_cut(_):
        proxy.replies = unchanged
        server.raw().call("EMB.RENAME", "t", "u")
        raise Cut

    run(
        proxy.address, lose_the_reply_and_the_name=lambda: setattr(proxy, "replies", rename_and_cut)
    )
    assert Table(server.client(), "u", 1).peek([1]).item() == 8


def test_a_transaction_does_not_go_on_outside_its_connection(server, run):
    run(server.unix_address, **controls(server))


@pytest.mark.parametrize("path", ["tcp", "unix", "shared"])
def test_a_client_rides_out_a_restart(server, run, path):
    run(*route(server, path), **controls(server))


@pytest.mark.parametrize("path", ["tcp", "unix"])
def test_writing_to_a_dead_server_fails_without_sigpipe(server, run, path):
    run(*route(server, path), **controls(server))


@pytest.mark.parametrize("path", ["tcp", "shared"])
def test_descriptors_are_closed_on_exec_and_by_emb_close(server, run, path):
    run(*route(server, path))


def test_the_password_comes_from_the_options_the_address_or_the_environment(start_server, run):
    run(start_server("--requirepass", "p@ss/word").address)


def test_a_bad_address_is_explained_and_not_repeated(run):
    run("")


@pytest.mark.parametrize("reply", [b"HTTP/1.1 400\r\n", b"$four\r\n", b"$" + b"9" * 40])
def test_a_reply_that_is_not_resp_is_an_error(proxy, run, reply):
    run(proxy.address, garble=lambda: proxy.spoil_next_reply(reply))


@pytest.mark.parametrize("path", ["tcp", "unix"])
def test_a_request_over_the_limit_is_refused_and_the_next_goes_on(start_server, run, path):
    run(*route(start_server("--max-request-bytes", "1mb"), path))


def test_a_scan_does_not_go_on_in_another_table(server, run):
    run(server.unix_address, **controls(server))


def test_a_batch_of_over_512_mib_goes_both_ways(start_server, run):
    run(start_server("--appendonly", "no", "--maxmemory", 4 << 30).address)


def test_replies_may_come_a_byte_at_a_time(proxy):
    def dribble(data):
        for byte in data:
            yield bytes([byte])
            time.sleep(0)  # lets the client take the byte by itself

    proxy.replies = dribble
    run_case("faults", "a_small_table_reads_back", proxy.address)


def test_loading_is_waited_out(proxy):
    refusals = [b"-LOADING still reading\r\n"] * 4
    proxy.replies = lambda data: [refusals.pop() if refusals else data]
    run_case("faults", "a_small_table_reads_back", proxy.address)
    assert not refusals
