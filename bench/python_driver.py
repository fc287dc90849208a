"""embstore through its Python package, on the tables that bench-driver has filled."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

import numpy as np
from in_process import BAG_IDS, Ids, Operation, main, spread

import embstore

# As in bench-driver, whose checks allow for rows that move by the same in every column.
INCREMENT = 1 / 256


def open_table(options: Namespace) -> embstore.Table:
    return embstore.connect(options.address).table(options.optimizer or "bench")


def rows_for(options: Namespace, count: int) -> np.ndarray:
    return np.full((count, options.dim), INCREMENT, np.float32)


def get(options: Namespace) -> Operation:
    table = open_table(options)

    def verify(places: Ids) -> bool:
        reply = table.store.command("EMB.PEEK", "bench", "BLOB", spread(places), "MISSING", "ZEROS")
        return bool(table.get(spread(places)).tobytes() == reply)

    return Operation(lambda places: partial(table.get, spread(places)), verify)


def pool(options: Namespace) -> Operation:
    table = open_table(options)
    offsets = np.arange(0, options.batch, BAG_IDS)

    def verify(places: Ids) -> bool:
        sums = np.add.reduceat(table.get(spread(places)), offsets)
        return np.allclose(table.pool(spread(places), offsets), sums, atol=1e-3)

    return Operation(lambda places: partial(table.pool, spread(places), offsets), verify)


def writing(options: Namespace, table: embstore.Table, write: Callable[..., object]) -> Operation:
    rows = rows_for(options, options.batch)
    rng = np.random.default_rng()

    def verify(places: Ids) -> bool:
        before = table.get(spread(places))
        write(spread(places), rows * rng.uniform(2, 3))
        return bool((table.get(spread(places)) != before).mean() > 0.9)

    return Operation(lambda places: partial(write, spread(places), rows), verify)


def mset(options: Namespace) -> Operation:
    """On a table of its own, since bench-driver would not know these rows."""
    table = embstore.connect(options.address).create("python", options.dim)
    for places in np.array_split(np.arange(options.rows), 100):
        table.mset(spread(places), rows_for(options, len(places)))
    return writing(options, table, table.mset)


def merge(options: Namespace) -> Operation:
    table = open_table(options)
    return writing(options, table, table.merge)


def push(options: Namespace) -> Operation:
    table = open_table(options)
    return writing(options, table, table.push)


if __name__ == "__main__":
    main("embstore", {each.__name__: each for each in (get, pool, mset, merge, push)})
