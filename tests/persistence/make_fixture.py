"""Usage: PYTHONPATH=tests python tests/persistence/make_fixture.py NEW-FOLDER

Makes a small data folder with every kind of file, frame and record. Run it once for each new
format; test_format.py opens the results, which are never made again.
"""

import shutil
import sys
import tempfile

from support.disk import KILL, Disk
from support.server import Server


def send(server, script):
    client = server.raw()
    for line in script.strip().splitlines():
        client.call(*line.split())


with tempfile.TemporaryDirectory() as root:
    server = Server(root, "--appendfsync", "always")
    disk = Disk(server)
    send(
        server.start(),
        """
        EMB.CREATE users DIM 2 INIT CONSTANT 0.5 OPTIMIZER ADAGRAD LR 0.25
        EMB.CREATE counts DIM 1 DTYPE i64
        EMB.CREATE 半/half DIM 3 DTYPE f16 INIT NORMAL 0 1 SEED 42
        EMB.CREATE doomed DIM 1
        EMB.MSET users 1 [1,2] -9223372036854775808 [3,4] 7 [7,7]
        EMB.MERGE counts 1 [10] ONCE saved 5
        EMB.MSET 半/half 1 [0.5,-2,65504]
        SAVE
        EMB.GET users 2
        EMB.MERGE users 1 [1,1] 3 [2,4] SCALE 0.5
        EMB.DEL users 7
        EMB.ALTER users LR 0.125
        EMB.DROP doomed
        """,
    )
    disk.rule(KILL, "rename", path="snapshot-")
    send(server, "BGSAVE")
    server.wait()
    disk.mend()
    send(
        server.start(),
        """
        MULTI
        EMB.CREATE draft DIM 2 DTYPE u8
        EMB.MSET draft 9 [1,255]
        EMB.RENAME draft bytes
        EXEC
        EMB.MERGE counts 1 [5] ONCE logged 1
        """,
    )
    server.kill()
    shutil.copytree(server.dir, sys.argv[1], ignore=shutil.ignore_patterns("lock", "*.sock"))
