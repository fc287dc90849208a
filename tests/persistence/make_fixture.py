"""Usage: PYTHONPATH=tests python tests/persistence/make_fixture.py NEW-FOLDER

Makes a small data folder with every kind of file, frame and record. Run it once for each new
format; test_format.py opens the results, which are never made again.
"""

import shutil
import sys
import tempfile

from support.disk import KILL, Disk
from support.resp import Error
from support.server import Server
from support.table import pack

LEFT_OUT = "lock", "*.sock", "checkpoints"


def send(server, script):
    client = server.raw()
    for line in script.strip().splitlines():
        reply = client.call(*line.split())
        assert not isinstance(reply, Error), (line, reply)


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
        EMB.CREATE recent DIM 1 INIT ZEROS OPTIMIZER SGD LR 1 ADMIT 2 MAXROWS 2 EVICT LFU
        EMB.ALTER recent TTL 1000000
        EMB.MSET recent 1 [1] 2 [2]
        EMB.MSET recent 1 [1]
        EMB.PUSH recent 3 [1]
        EMB.PREPARE saved users[i]
        SAVE
        EMB.GET users 2
        EMB.MERGE users 1 [1,1] 3 [2,4] SCALE 0.5
        EMB.DEL users 7
        EMB.ALTER users LR 0.125
        EMB.DROP doomed
        EMB.PUSH recent 3 [2] 4 [2] SCALE 2 LR 0.5 STEP 7
        EMB.CREATE left DIM 1 INIT CONSTANT 1 OPTIMIZER SGD LR 1
        EMB.CREATE right DIM 1 INIT CONSTANT 3 OPTIMIZER ADAM LR 0 MAXROWS 2 EVICT LFU
        EMB.PREPARE logged loss=sum(left[i]*right[i])
        EMB.TRAIN logged i [5]
        EMB.TRAIN logged i [5]
        """,
    )
    bag = "POOL", "SUM", "OFFSETS", pack([0]), "WEIGHTS", pack([1, 2], "f32")
    server.client().execute_command("EMB.PUSH", "left", "BLOB", pack([8, 9]), pack(2, "f32"), *bag)
    disk.rule(KILL, "rename", path="snapshot-")
    server.raw().send(b"BGSAVE\r\n")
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
        EMB.CHECKPOINT SAVE kept right
        EMB.DEL right 5
        EMB.CHECKPOINT RESTORE kept
        EMB.CHECKPOINT DROP kept
        EMB.MSET right 6 [6]
        EMB.ALTER right MAXROWS 1
        """,
    )
    server.kill()
    shutil.copytree(server.dir, sys.argv[1], ignore=shutil.ignore_patterns(*LEFT_OUT))
