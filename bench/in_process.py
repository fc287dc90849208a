"""What the drivers of in-process peers share. They take turns as bench-driver does."""

import argparse
import json
import math
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Between two readings of the clock.
STRETCH_BATCHES = 16
STRETCH_VALUES = 1 << 22
BAG_IDS = 32
FIRST_MISSING = 1 << 40

Ids = NDArray[np.int64]


class Operation(NamedTuple):
    """Its functions take row numbers: a batch for each table, one after another."""

    prepare: Callable[[Ids], Callable[[], Any]]  # only what it returns is timed
    verify: Callable[[Ids], bool]  # does the work once more, and checks the result
    restore: Callable[[Ids], object] | None = None  # undoes the creation or deletion of rows
    is_paged: bool = False  # a step gives the number of rows that count


def draw_places(options: argparse.Namespace, rng: np.random.Generator) -> Ids:
    """Row numbers, as bench-driver picks them."""
    rows, shape = options.rows // options.tables, (options.tables, options.batch)
    if options.misses:
        return FIRST_MISSING + rng.integers(FIRST_MISSING) + np.arange(math.prod(shape))
    if options.ids in ("sequential", "strided"):
        places = (rng.integers(rows) + np.arange(options.batch)) % rows
    else:
        fractions = rng.random(shape)
        places = (rows + 1) ** fractions - 1 if options.ids == "zipf" else rows * fractions
    firsts = rows * np.arange(options.tables)[:, None]
    return np.asarray(firsts + np.minimum(places, rows - 1).astype(np.int64)).ravel()


def ids_of(options: argparse.Namespace, places: Ids) -> Ids:
    """The ids that bench-driver gives those rows. The scattered ones are SplitMix64's."""
    if options.ids in ("sequential", "strided"):
        return places << (20 if options.ids == "strided" else 0)
    bits = (places + 1).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * np.uint64(0x94D049BB133111EB)
    return (bits ^ bits >> 31).view(np.int64)


def take_turn(
    operation: Operation, options: argparse.Namespace, seconds: float
) -> tuple[float, float]:
    """Returns rows a second: of the timed part, and of the whole turn."""
    rng = np.random.default_rng()
    step_ids = options.batch * options.tables
    step_values = step_ids * max(options.dim, 64)
    stretch = 1 if options.time_each else min(STRETCH_BATCHES, STRETCH_VALUES // step_values or 1)
    done, timed = 0, 0.0
    end = time.perf_counter() + seconds
    while not done or time.perf_counter() < end:
        batches = [draw_places(options, rng) for _ in range(stretch)]
        steps = [operation.prepare(places) for places in batches]
        start = time.perf_counter()
        for step in steps:
            result = step()
            done += result if operation.is_paged else step_ids
            del result  # so that the next step can have its memory
        timed += time.perf_counter() - start
        if operation.restore:
            for places in batches:
                operation.restore(places)
    whole = time.perf_counter() - end + seconds
    return done / timed, done / whole


def main(version: str, operations: Mapping[str, Callable[[argparse.Namespace], Operation]]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--version", action="version", version=version)
    parser.add_argument("operation", choices=operations)
    for name in ("--rows", "--dim", "--batch"):
        parser.add_argument(name, type=int, required=True)
    parser.add_argument("--optimizer", choices=("ADAGRAD", "ADAM"))
    parser.add_argument("--address")
    parser.add_argument("--dtype", default="f32")
    parser.add_argument("--tables", type=int, default=1)
    parser.add_argument("--ids", default="uniform")
    parser.add_argument("--misses", action="store_true")
    parser.add_argument("--time-each", action="store_true")
    parser.add_argument("--redis", choices=("strings", "hashes"), help="the server is Redis")
    options = parser.parse_args()

    operation = operations[options.operation](options)
    for turn, line in enumerate(sys.stdin):
        rate, wall_rate = take_turn(operation, options, float(line))
        # A check can take many times as long as a turn.
        if turn == 0 and not operation.verify(draw_places(options, np.random.default_rng())):
            sys.exit(f"{options.operation} gave wrong rows")
        print(json.dumps({"rows_per_second": rate, "wall_rows_per_second": wall_rate}), flush=True)
