"""What EMB.DUMP and EMB.STAGE hold for a connection."""

import numpy as np
import pytest
from redis import ResponseError

from support.disk import FAIL, Disk
from support.table import Table
from support.wait import wait_until


def rest_of_dump(client):
    """All the columns of each row, by its id."""
    rows = {}
    while columns := client.execute_command("EMB.DUMP", "NEXT"):
        words = np.column_stack([np.frombuffer(column, np.int64) for column in columns])
        rows |= {id_: rest for id_, *rest in words.tolist()}
    return rows


@pytest.mark.parametrize("meanwhile", ["NONE", "LRU"])
def test_a_dump_keeps_its_ages_when_eviction_goes_off_and_on(client, meanwhile):
    table = Table.create(client, "t", 2, "MAXROWS", 100, "EVICT", "LFU")
    for count in range(1, 10):
        table.mset(range(count), np.ones((count, 2)))
    client.execute_command("EMB.DUMP", "BEGIN", "t")
    undisturbed = rest_of_dump(client)
    assert [undisturbed[id_][-1] for id_ in range(9)] == list(range(9, 0, -1))
    client.execute_command("EMB.DUMP", "BEGIN", "t")
    table.call("ALTER", "EVICT", meanwhile)
    table.call("ALTER", "EVICT", "LFU")
    assert rest_of_dump(client) == undisturbed


def test_a_dump_that_nobody_reads_gives_its_memory_back(start_server):
    server = start_server("--dump-timeout", 1)
    client, reader = server.client(), server.client()
    empty = client.info("memory")["used_memory_dataset"]
    Table.create(client, "t", 256).get(np.arange(5000))
    reader.execute_command("EMB.DUMP", "BEGIN", "t")
    client.execute_command("EMB.DROP", "t")
    wait_until(lambda: client.info("memory")["used_memory_dataset"] < empty + 65536)
    with pytest.raises(ResponseError, match="dump-timeout"):
        reader.execute_command("EMB.DUMP", "NEXT")


def test_a_staged_table_goes_with_its_client_while_the_log_fails(new_server):
    disk = Disk(new_server())
    client, stager = disk.server.start().client(), disk.server.client()
    name = stager.execute_command("EMB.STAGE", "CREATE", "t", "DIM 256").decode()
    empty = client.info("memory")["used_memory_dataset"]
    staged = Table(stager, name, 256)
    staged.get(np.arange(5000))
    disk.rule(FAIL, "write")
    with pytest.raises(ResponseError, match="MISCONF"):
        staged.delete([1])
    stager.connection_pool.disconnect()
    try:
        wait_until(lambda: client.info("memory")["used_memory_dataset"] < empty + 65536)
    finally:
        disk.mend()
