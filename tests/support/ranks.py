"""A job of two torch.distributed ranks, each a process of its own."""

import gc
import multiprocessing
from datetime import timedelta

import torch.distributed as dist

from support.build import SOURCE, TIMEOUT_S


def _run_rank(rank, meeting, work, arguments):
    timeout = timedelta(seconds=TIMEOUT_S)
    dist.init_process_group("gloo", f"file://{meeting}", timeout, world_size=2, rank=rank)
    work(*arguments)
    gc.collect()  # PyTorch can deadlock if a DistributedDataParallel outlives its group
    dist.destroy_process_group()


def run_in_two_ranks(monkeypatch, folder, work, *arguments):
    """Fails unless `work`, a function of a test's module, ends well in both."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.syspath_prepend(SOURCE)  # where the ranks find that module
    spawn = multiprocessing.get_context("spawn")
    shared = (folder / "meeting", work, arguments)
    ranks = [spawn.Process(target=_run_rank, args=(rank, *shared), daemon=True) for rank in (0, 1)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join(TIMEOUT_S)
    codes = [rank.exitcode for rank in ranks]
    assert codes == [0, 0], f"the ranks' exit codes: {codes}"
