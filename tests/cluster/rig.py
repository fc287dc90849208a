"""What the tests on clusters share."""

import numpy as np

from support.build import BUILD
from support.wait import wait_until

MODULE = BUILD / ".libs/embstore-module.so"


def contents(table):
    pages = list(table.scan(count=500, with_state=table.state_dim > 0))
    columns = [np.concatenate(column) for column in zip(*pages, strict=True)]
    return [column[columns[0].argsort()].tobytes() for column in columns]


def holder(cluster, key):
    [node] = [node for node in cluster.nodes if node.client.keys(key)]
    return node


def wait_for_child(host):
    busy = ("rdb_bgsave_in_progress", "aof_rewrite_in_progress", "aof_rewrite_scheduled")
    wait_until(lambda: not any(host.client.info("persistence")[name] for name in busy))


def restart(host):
    host.kill()
    host.start()
