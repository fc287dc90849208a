"""kill -9 and power cuts at any moment, against the clients' model.

EMBSTORE_CRASH_ROUNDS sets the number of rounds, and EMBSTORE_CRASH_SEED picks other ones.
"""

import contextlib
import itertools
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
import redis

from support.disk import FAIL, KILL
from support.folder import newest
from support.table import Table
from support.wait import wait_until
from support.workload import Writer, create_shared, read_state

ROUNDS = int(os.environ.get("EMBSTORE_CRASH_ROUNDS", "30"))
SEED = int(os.environ.get("EMBSTORE_CRASH_SEED", "0"))


def keep_saving(client):
    with contextlib.suppress(redis.ConnectionError):
        while True:
            client.save()


def has_died(server):
    return server.process.poll() is not None


def crash_under_load(disk, writers, random):
    """Kills the server from outside, or just as it makes some call for the log or a snapshot."""
    server = disk.server
    moment = random.choice(["writing", "any call", "saving"])
    goal = len(writers[0].history) + random.randrange(1, 25)
    with ThreadPoolExecutor(len(writers) + 1) as pool:
        work = [pool.submit(writer.write_until_cut_off, server.client()) for writer in writers]
        if moment == "saving" or random.random() < 0.5:
            work.append(pool.submit(keep_saving, server.client()))
        if moment != "writing":
            path = "snapshot-" if moment == "saving" else ""
            disk.rule(KILL, path=path, only=random.randrange(1, 200))
        try:
            wait_until(
                lambda: (
                    any(job.done() for job in work)
                    or (moment == "writing" and len(writers[0].history) >= goal)
                )
            )
        finally:
            server.process.kill()
        for job in work:
            job.result()
    assert server.wait() == -signal.SIGKILL


def start_is_cut_off(disk, action, call):
    """Starts the server with its nth call on the disk going wrong. False if it got ready."""
    server = disk.server
    disk.rule(action, only=call)
    server.spawn()
    wait_until(lambda: has_died(server) or "ready: " in server.log)
    was_cut_off = has_died(server)
    server.process.kill()
    status = server.wait()
    assert status == -signal.SIGKILL or (action == FAIL and status > 0), server.log
    disk.mend()
    return was_cut_off


@pytest.mark.concurrent
@pytest.mark.parametrize("power_cuts", [False, True], ids=["kill", "power cut"])
def test_a_crash_loses_nothing_acknowledged_and_splits_no_request(new_disk, power_cuts):
    random = Random(SEED)
    disk = new_disk(power_cuts=power_cuts)
    server = disk.server
    # A lookup does not wait for a sync: the row that it made has the same value when made again.
    writers = [Writer(column, SEED, lookups=not power_cuts) for column in range(4)]

    def start():
        policies = ["always"] if power_cuts else ["always", "everysec", "no"]
        return server.start("--appendfsync", random.choice(policies)).client()

    create_shared(start())
    for _ in range(ROUNDS):
        crash_under_load(disk, writers, random)
        for _ in range(random.choice([0, 0, 1, 2])):
            if power_cuts and random.random() < 0.5:
                disk.cut_power(random)
            start_is_cut_off(disk, KILL, random.randrange(1, 120))
        if power_cuts:
            disk.cut_power(random.choice([random, random, None]))
        disk.mend()
        client = start()
        found = read_state(client)
        for writer in writers:
            writer.check_recovery(client, found)
        assert set(found) <= {"shared", *(name for writer in writers for name in writer.names)}


@pytest.mark.parametrize("policy", ["everysec", "no"])
def test_a_power_cut_leaves_some_earlier_state_and_none_from_before_a_save(new_disk, policy):
    random = Random(SEED)
    disk = new_disk("--appendfsync", policy, power_cuts=True)
    server = disk.server.start()
    writer = Writer(0, SEED)
    create_shared(server.client())
    for _ in range(ROUNDS // 2):
        client = server.client()
        client.save()
        del writer.history[:-1]
        for _ in range(20):
            writer.write(client)
        if random.random() < 0.5:
            disk.rule(KILL, path="snapshot-", only=random.randrange(3, 30))
            keep_saving(client)
        server.kill()
        disk.cut_power(random)
        writer.find(read_state(server.start().client()), writer.history)


def test_a_snapshot_of_many_tables_survives_a_power_cut(new_disk):
    """Their files are synced in one go."""
    disk = new_disk("--appendonly", "no", power_cuts=True)
    client = disk.server.start().client()
    for number in range(300):
        Table.create(client, f"t{number}", 1, dtype="i64").mset([number], [[number]])
    client.save()
    disk.server.kill()
    disk.cut_power()
    found = read_state(disk.server.start().client())
    assert found == {f"t{number}": {number: [number]} for number in range(300)}


def test_everysec_syncs_unasked(new_disk):
    disk = new_disk(power_cuts=True)
    server = disk.server.start()
    client, writer = server.client(), Writer(0, SEED)
    create_shared(client)
    for _ in range(20):
        writer.write(client)
    log = newest(server.dir, "log")
    wait_until(lambda: len(disk.synced(log)) == log.stat().st_size)
    server.kill()
    disk.cut_power()
    writer.find(read_state(server.start().client()), writer.history[-1:])


@pytest.mark.parametrize("stop", [{"nosave": True}, {}], ids=["nosave", "save"])
def test_a_clean_stop_survives_a_power_cut(new_disk, stop):
    disk = new_disk("--appendfsync", "no", power_cuts=True)
    server = disk.server.start()
    client, writer = server.client(), Writer(0, SEED)
    create_shared(client)
    for _ in range(20):
        writer.write(client)
    client.shutdown(**stop)
    assert server.wait() == 0
    disk.cut_power()
    writer.find(read_state(server.start().client()), writer.history[-1:])


@pytest.mark.parametrize("action", [KILL, FAIL], ids=["kill", "error"])
def test_recovery_can_be_cut_off_at_each_call(new_disk, action):
    """The folder has a snapshot, an unfinished one, two logs and a torn record."""
    disk = new_disk()
    server = disk.server.start()
    client, writer = server.client(), Writer(0, SEED)
    create_shared(client)
    client.save()
    for _ in range(10):
        writer.write(client)
    disk.rule(KILL, "rename", path="snapshot-")
    keep_saving(client)
    server.kill()
    unfinished = shutil.copytree(server.dir / "snapshot-2.tmp", server.root / "unfinished")
    disk.mend()
    client = server.start().client()
    writer.write(client)
    disk.rule(KILL, "write", path="log-")
    writer.write_until_cut_off(client)
    server.kill()
    unfinished.rename(server.dir / "snapshot-2.tmp")
    crashed = server.root / "crashed"
    shutil.copytree(server.dir, crashed, ignore=shutil.ignore_patterns("*.sock"))

    for call in itertools.count(1):
        disk.wipe()
        shutil.copytree(crashed, server.dir)
        was_cut_off = start_is_cut_off(disk, action, call)
        reached = disk.matched >= call
        if was_cut_off and action == FAIL:
            assert str(server.dir) in server.log
        writer.find(read_state(server.start().client()), writer.history[-1:])
        server.kill()
        if not reached:
            break
    assert call > 25
