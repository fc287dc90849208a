"""`embstore bench` on a cluster."""

import pytest

from support.build import TOOL, run


@pytest.mark.hosts("debian")
def test_it_loads_every_node_and_leaves_no_key(cluster):
    for node in cluster.nodes:
        node.client.config_resetstat()
    output = run(TOOL, "bench", "--url", cluster.address, "--rows", 500, "--seconds", 0.01).stdout
    commands = [line.split()[0] for line in output.splitlines()[3:]]
    assert commands == ["peek", "pool", "mset", "merge", "push"]
    for node in cluster.nodes:
        assert "cmdstat_emb.push" in map(str.lower, node.client.info("commandstats"))
        assert node.client.dbsize() == 0
