"""What the drivers of in-process peers share. They take turns as bench-driver does."""

import argparse
import json
import sys
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Batches between two readings of the clock.
STRETCH = 16
BAG_IDS = 32

Ids = NDArray[np.int64]


class Operation(NamedTuple):
    prepare: Callable[[Ids], Callable[[], object]]  # only what it returns is timed
    verify: Callable[[Ids], bool]  # does the work once more, and checks the result


def draw_ids(options: argparse.Namespace, rng: np.random.Generator) -> Ids:
    fractions = rng.random(options.batch)
    places = (options.rows + 1) ** fractions - 1 if options.zipf else options.rows * fractions
    return np.asarray(np.minimum(places, options.rows - 1), np.int64)


def spread(places: Ids) -> Ids:
    """The ids that bench-driver gives those rows: SplitMix64's finalizer."""
    bits = places.view(np.uint64)
    bits = (bits ^ bits >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * np.uint64(0x94D049BB133111EB)
    return (bits ^ bits >> 31).view(np.int64)


def take_turn(
    operation: Operation, options: argparse.Namespace, seconds: float
) -> tuple[float, float]:
    """Returns rows a second: of the timed part, and of the whole turn."""
    rng = np.random.default_rng()
    done, timed = 0, 0.0
    end = time.perf_counter() + seconds
    while not done or time.perf_counter() < end:
        steps = [operation.prepare(draw_ids(options, rng)) for _ in range(STRETCH)]
        start = time.perf_counter()
        for step in steps:
            step()
        timed += time.perf_counter() - start
        done += STRETCH * options.batch
    whole = time.perf_counter() - end + seconds
    if not operation.verify(draw_ids(options, rng)):
        sys.exit(f"{options.operation} gave wrong rows")
    return done / timed, done / whole


def main(version: str, operations: Mapping[str, Callable[[argparse.Namespace], Operation]]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--version", action="version", version=version)
    parser.add_argument("operation", choices=operations)
    for name in ("--rows", "--dim", "--batch"):
        parser.add_argument(name, type=int, required=True)
    parser.add_argument("--optimizer", choices=("ADAGRAD", "ADAM"))
    parser.add_argument("--address")
    parser.add_argument("--zipf", action="store_true")
    options = parser.parse_args()

    operation = operations[options.operation](options)
    for line in sys.stdin:
        rate, wall_rate = take_turn(operation, options, float(line))
        print(json.dumps({"rows_per_second": rate, "wall_rows_per_second": wall_rate}), flush=True)
