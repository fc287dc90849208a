"""A disk that is full or failing: writes are refused, nothing good is lost, and it clears."""

import errno
import itertools
import resource
from random import Random

import numpy as np
import pytest
import redis

from support.disk import FAIL
from support.folder import everything, fingerprint, newest
from support.resp import encode
from support.table import Table
from support.wait import wait_until
from support.workload import Writer, create_shared, read_state


def is_accepted(write):
    try:
        write()
    except redis.ResponseError as error:
        assert "MISCONF" in str(error)
        return False
    return True


def test_a_full_disk_refuses_writes_serves_reads_and_clears_by_itself(new_disk):
    disk = new_disk()
    server = disk.server.start()
    client = server.client()
    table = Table.create(client, "t", 2, "INIT", "CONSTANT", 3)
    table.mset([1], [[1, 2]])
    client.save()
    good = fingerprint(newest(server.dir, "snapshot"))
    before = everything(client)

    disk.fill()
    with pytest.raises(redis.ResponseError, match="MISCONF.*No space left on device"):
        table.mset([1], [[5, 5]])
    assert not is_accepted(lambda: table.call("DROP"))
    assert table.get([1, 2]).tolist() == [[1, 2], [3, 3]]
    for _ in range(5):
        with pytest.raises(redis.ResponseError, match="No space left on device"):
            client.save()
    assert client.info()["rdb_last_bgsave_status"] == "err"
    assert everything(client) == before
    assert fingerprint(newest(server.dir, "snapshot")) == good

    disk.mend()
    wait_until(lambda: is_accepted(lambda: table.mset([1], [[5, 5]])))
    server.kill()
    assert table.via(server.start().client()).peek([1]).tolist() == [[5, 5]]


def test_a_transaction_that_fills_the_disk_still_gets_its_commit(new_disk):
    disk = new_disk()
    server = disk.server.start()
    client = server.client()
    table = Table.create(client, "t", 2)
    disk.fill()
    transaction = client.pipeline()
    table.via(transaction).mset([1], [[1, 2]])
    table.via(transaction).mset(range(200_000), np.ones((200_000, 2)))
    fitted, too_large = transaction.execute(raise_on_error=False)
    assert fitted == b"OK"
    assert "MISCONF" in str(too_large)
    server.kill()
    disk.mend()
    assert table.via(server.start().client()).contents() == {1: np.float32([1, 2]).tobytes()}


def test_a_limit_on_file_size_is_a_full_disk_too(server, table):
    """Here it is the kernel that cuts the write short."""
    table.mset([1], [[1, 2]])
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (65536, resource.RLIM_INFINITY))
    assert not is_accepted(lambda: table.mset(range(10_000), np.ones((10_000, 2))))
    server.kill()
    assert table.via(server.start().client()).contents() == {1: np.float32([1, 2]).tobytes()}


def test_a_server_starts_and_serves_reads_on_a_full_disk(new_disk):
    disk = new_disk()
    table = Table.create(disk.server.start().client(), "t", 2)
    table.mset([1], [[1, 2]])
    disk.server.kill()
    disk.rule(FAIL, "reserve", error=errno.ENOSPC)
    assert table.via(disk.server.start().client()).peek([1]).tolist() == [[1, 2]]


@pytest.mark.parametrize("appendonly", ["yes", "no"])
def test_failed_snapshots_refuse_writes_and_leave_no_trail_of_files(new_disk, appendonly):
    disk = new_disk("--appendonly", appendonly)
    server = disk.server.start()
    client = server.client()
    table = Table.create(client, "t", 2)
    disk.rule(FAIL, "sync", path="safetensors")
    for _ in range(10):
        with pytest.raises(redis.ResponseError, match="Input/output error"):
            client.save()
        assert not is_accepted(lambda: table.mset([1], [[1, 2]]))
    names = {path.name for path in server.dir.iterdir()}
    assert names <= {"lock", "embstore.sock", "log-0", "log-1", "snapshot-1.tmp"}
    disk.mend()
    wait_until(lambda: is_accepted(lambda: table.mset([1], [[1, 2]])))


@pytest.mark.parametrize("policy", ["always", "everysec"])
def test_a_failed_sync_is_never_retried_and_only_a_snapshot_clears_it(new_disk, policy):
    disk = new_disk("--appendfsync", policy, power_cuts=True)
    server = disk.server.start()
    client = server.client()
    table = Table.create(client, "t", 1, dtype="i64")
    disk.rule(FAIL, "sync", path="log-0")
    acknowledged = is_accepted(lambda: table.merge([1], [[1]]))
    assert policy == "everysec" or not acknowledged
    server.wait_for_log("refusing writes.*log-0: cannot sync")
    server.wait_for_log("accepting writes again")
    assert disk.matched == 1
    before = everything(client)
    server.kill()
    disk.cut_power()
    assert everything(server.start().client()) == before


def test_a_failed_save_at_shutdown_is_an_error_and_the_server_goes_on(new_disk):
    disk = new_disk("--appendonly", "no")
    server = disk.server.start()
    client = server.client()
    table = Table.create(client, "t", 2)
    table.mset([1], [[1, 2]])
    disk.fill()
    with pytest.raises(redis.ResponseError, match="No space left on device"):
        client.shutdown()
    assert table.peek([1]).tolist() == [[1, 2]]
    disk.mend()
    assert table.via(server.restart().client()).peek([1]).tolist() == [[1, 2]]


def test_a_failed_save_on_sigterm_shows_in_the_exit_status_and_the_log_is_kept(new_disk):
    disk = new_disk(power_cuts=True)
    server = disk.server.start()
    table = Table.create(server.client(), "t", 2)
    table.mset([1], [[1, 2]])
    disk.fill()
    server.process.terminate()
    assert server.wait() == 1
    assert "No space left on device" in server.log
    disk.cut_power()
    assert table.via(server.start().client()).peek([1]).tolist() == [[1, 2]]


def is_swept(folder):
    return not (folder / "log-1").exists() and not (folder / "snapshot-1").exists()


def run_script(client, writer):
    """Writes and saves until something fails. Says whether anything did."""
    try:
        writer.write(client, commands=1)
        writer.write(client, commands=3)
        client.save()
        writer.write(client, commands=1)
    except redis.ResponseError:
        return True
    return False


@pytest.mark.parametrize("ending", ["power cut", "carry on"])
@pytest.mark.parametrize("call", ["write", "sync", "reserve", "rename", "mkdir", "open", "remove"])
def test_a_failure_at_each_call_loses_nothing_acknowledged(new_disk, call, ending):
    disk = new_disk("--appendfsync", "always", power_cuts=True)
    server = disk.server
    for number in itertools.count(1):
        client, writer = server.start().client(), Writer(0, 3, lookups=False)
        del writer.names[1:]
        create_shared(client)
        writer.write(client, commands=3)
        client.save()
        wait_until(lambda: not (server.dir / "log-0").exists())
        disk.rule(FAIL, call, only=number)
        failed = run_script(client, writer)
        if call == "remove":
            wait_until(lambda: disk.matched >= number or is_swept(server.dir))  # noqa: B023
        reached = disk.matched >= number
        assert reached or not failed
        disk.mend()
        if ending == "carry on":
            # As in Redis, a transaction keeps the commands that ran before one that failed.
            steps = writer.in_flight or []
            writer.find(
                read_state(client), [writer.after(steps[:n]) for n in range(len(steps) + 1)]
            )
            client.save()
            writer.write(client)
        server.kill()
        disk.cut_power(Random(number))
        client = server.start().client()
        writer.check_recovery(client, read_state(client))
        server.kill()
        disk.wipe()
        if not reached:
            break
    assert number > 1


@pytest.mark.parametrize("policy", ["always", "everysec", "no"])
def test_pipelined_writes_that_never_reach_the_log_are_not_acknowledged(new_disk, policy):
    disk = new_disk("--appendfsync", policy)
    server = disk.server.start()
    table = Table.create(server.client(), "t", 1, dtype="i64")
    disk.rule(FAIL, "write", path="log-0")
    raw = server.raw()
    raw.send(b"".join(encode("EMB.MERGE", "t", 7, 1) for _ in range(20)) + b"*")
    assert all("MISCONF unconfirmed" in raw.read().message for _ in range(20))
    raw.close()

    server.wait_for_log("accepting writes again")
    table.merge([7], [[100]])
    before = table.contents()
    server.kill()
    assert table.via(server.start().client()).contents() == before
