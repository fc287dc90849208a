import pytest

from support.disk import Disk


@pytest.fixture
def new_disk(new_server):
    """Makes a server that is not started yet, and gives the Disk that it will run on."""
    disks = []

    def make(*flags, power_cuts=False):
        disks.append(Disk(new_server(*flags), power_cuts))
        return disks[-1]

    yield make
    for disk in disks:
        disk.mend()
