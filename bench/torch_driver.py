"""The in-process peer: PyTorch on one thread. It takes turns as bench-driver does."""

import argparse
import json
import sys
import time
from collections.abc import Callable

import torch

# Batches between two readings of the clock.
STRETCH = 32

Step = Callable[[torch.Tensor], object]
Verify = Callable[[torch.Tensor], bool]


def index_select(rows: int, dim: int, batch: int) -> tuple[Step, Verify]:
    table = torch.rand(rows, dim)
    out = torch.empty(batch, dim)
    return (
        lambda ids: torch.index_select(table, 0, ids, out=out),
        lambda ids: bool(torch.equal(out, table[ids])),
    )


OPERATIONS = {"index_select": index_select}


def take_turn(step: Step, verify: Verify, rows: int, batch: int, seconds: float) -> float:
    """Returns rows a second."""
    done, timed = 0, 0.0
    end = time.perf_counter() + seconds
    while not done or time.perf_counter() < end:
        batches = torch.randint(rows, (STRETCH, batch)).unbind()
        start = time.perf_counter()
        for ids in batches:
            step(ids)
        timed += time.perf_counter() - start
        done += STRETCH * batch
    if not verify(batches[-1]):
        sys.exit("PyTorch gave wrong rows")
    return done / timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", action="version", version=f"PyTorch {torch.__version__}")
    parser.add_argument("operation", choices=OPERATIONS)
    for name in ("--rows", "--dim", "--batch"):
        parser.add_argument(name, type=int, required=True)
    options = parser.parse_args()

    torch.set_num_threads(1)
    torch.seed()
    step, verify = OPERATIONS[options.operation](options.rows, options.dim, options.batch)
    for line in sys.stdin:
        rate = take_turn(step, verify, options.rows, options.batch, float(line))
        print(json.dumps({"rows_per_second": rate}), flush=True)


if __name__ == "__main__":
    main()
