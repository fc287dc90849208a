"""The in-process peer TFRA: its cuckoo hash table under tf.function, on one thread.

A row's optimizer state lies in the same value, which spares TFRA a table for each slot.
"""

import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial

import numpy as np
import tensorflow as tf
from in_process import BAG_IDS, Ids, Operation, main

with redirect_stdout(sys.stderr):  # it prints warnings where the results go
    import tensorflow_recommenders_addons as tfra


def filled_table(rows: int, width: int) -> tfra.dynamic_embedding.CuckooHashTable:
    table = tfra.dynamic_embedding.CuckooHashTable(
        tf.int64, tf.float32, tf.zeros(width), init_size=2 * rows
    )
    for ids in np.array_split(np.arange(rows), 32):
        table.insert(ids, tf.random.uniform((len(ids), width)))
    return table


def pool(options: Namespace) -> Operation:
    table = filled_table(options.rows, options.dim)
    bags = tf.range(options.batch) // BAG_IDS
    step = tf.function(lambda ids: tf.math.segment_sum(table.lookup(ids), bags))

    def verify(ids: Ids) -> bool:
        sums = np.add.reduceat(table.lookup(ids).numpy(), np.arange(0, len(ids), BAG_IDS))
        return np.allclose(step(ids), sums, atol=1e-3)

    return Operation(lambda ids: partial(step, tf.constant(ids)), verify)


def adagrad(gradient: tf.Tensor, row: tf.Tensor, squares: tf.Tensor) -> list[tf.Tensor]:
    squares += gradient * gradient
    return [row - 0.01 * gradient / (tf.sqrt(squares) + 1e-10), squares]


def adam(
    gradient: tf.Tensor, row: tf.Tensor, mean: tf.Tensor, square: tf.Tensor
) -> list[tf.Tensor]:
    mean += 0.1 * (gradient - mean)
    square += 0.001 * (gradient * gradient - square)
    return [row - 0.001 * mean / (tf.sqrt(square) + 1e-8), mean, square]


def push(options: Namespace) -> Operation:
    parts = 2 if options.optimizer == "ADAGRAD" else 3
    update: Callable[..., list[tf.Tensor]] = adagrad if options.optimizer == "ADAGRAD" else adam
    table = filled_table(options.rows, parts * options.dim)
    gradients = tf.ones((options.batch, options.dim))

    def train(ids: tf.Tensor, gradients: tf.Tensor) -> None:
        distinct, places = tf.unique(ids)
        sums = tf.math.unsorted_segment_sum(gradients, places, tf.size(distinct))
        values = tf.split(table.lookup(distinct), parts, axis=1)
        table.insert(distinct, tf.concat(update(sums, *values), axis=1))

    step = tf.function(train)

    def verify(ids: Ids) -> bool:
        before = table.lookup(ids).numpy()[:, 0]
        step(tf.constant(ids), gradients)
        return bool(np.mean(table.lookup(ids).numpy()[:, 0] < before) > 0.5)

    return Operation(lambda ids: partial(step, tf.constant(ids), gradients), verify)


if __name__ == "__main__":
    main(f"TFRA {tfra.__version__}", {"pool": pool, "push": push})
