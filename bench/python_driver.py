"""embstore's Python package, or redis-py, on the tables that bench-driver has filled."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from itertools import chain, repeat
from typing import Any

import numpy as np
from in_process import BAG_IDS, Ids, Operation, ids_of, main
from redis_table import RedisTable

import embstore

# As in bench-driver, whose checks allow for rows that move by the same in every column.
INCREMENT = 1 / 256
NORMS = "norms = dot(bench[i], bench[i])"


class Tables:
    """The job's tables. Redis has them all in one key space, so there a step is one call."""

    def __init__(self, options: Namespace) -> None:
        self.options = options
        self.each: list[Any]
        if options.redis:
            self.each = [RedisTable(options)]
        else:
            store, name = embstore.connect(options.address), options.optimizer or "bench"
            self.each = [store.table(f"{name}{number or ''}") for number in range(options.tables)]
        self.first = self.each[0]
        self.call_ids = options.batch * options.tables // len(self.each)
        self.offsets = np.arange(0, self.call_ids, BAG_IDS)

    def bind(self, method: str, places: Ids, *arguments: object) -> Callable[[], Any]:
        parts = zip(self.each, np.split(ids_of(self.options, places), len(self.each)), strict=True)
        calls: list[Any] = [(getattr(table, method), ids, *arguments) for table, ids in parts]
        return partial(*calls[0]) if len(calls) == 1 else partial(self.first.store.pipeline, calls)

    def call(self, method: str, places: Ids, *arguments: object) -> np.ndarray:
        """The tables' results, end to end."""
        results = self.bind(method, places, *arguments)()
        joined = np.array([results] if len(self.each) == 1 else results)
        return joined.reshape(-1, *joined.shape[2:])

    def peek(self, places: Ids) -> np.ndarray:
        return self.call("peek", places).astype(np.float64)

    def constant(self, value: float, dtype: type | None = None) -> np.ndarray:
        return np.full((self.call_ids, self.options.dim), value).astype(dtype or self.first.dtype)

    def sum_bags(self, rows: np.ndarray) -> np.ndarray:
        parts = np.split(rows, len(self.each))
        return np.concatenate([np.add.reduceat(part, self.offsets) for part in parts])

    def delete_new(self, places: Ids) -> None:
        if self.options.misses:
            self.call("delete", places)

    def operation(
        self, method: str, holds: Callable[[Ids], object], *arguments: object
    ) -> Operation:
        def verify(places: Ids) -> bool:
            result = bool(holds(places))
            self.delete_new(places)
            return result

        return Operation(
            lambda places: self.bind(method, places, *arguments), verify, self.delete_new
        )


def lookup(options: Namespace) -> Operation:
    tables = Tables(options)

    def holds(places: Ids) -> object:
        rows = tables.call(options.operation, places)
        if options.misses:
            created = tables.call("exists", places) == (options.operation == "get")
            return created.all() and (np.abs(rows) < 0.051).all()
        ids = ids_of(options, places[:1])
        tables.first.mset(ids, tables.constant(1)[:1])
        found = tables.call(options.operation, places)
        tables.first.mset(ids, rows[:1])
        return np.array_equal(found, np.where((places == places[0])[:, None], 1, rows))

    return tables.operation(options.operation, holds)


def exists(options: Namespace) -> Operation:
    tables = Tables(options)
    return tables.operation(
        "exists", lambda places: (tables.call("exists", places) != options.misses).all()
    )


def mset(options: Namespace) -> Operation:
    tables = Tables(options)

    def holds(places: Ids) -> object:
        tables.call("mset", places, tables.constant(0))
        return not tables.peek(places).any()

    return tables.operation("mset", holds, tables.constant(1))


def adding(options: Namespace) -> Operation:
    """Integers get zeros, since their sums would soon overflow."""
    tables, method = Tables(options), options.operation
    dtype = np.float32 if options.dtype == "f16" or method == "push" else None

    def holds(places: Ids) -> object:
        if tables.first.dtype.kind != "f":  # each id once, for the same reason
            places = places[: len(tables.each)] if options.misses else places[:1]
        ids = ids_of(options, places[: tables.call_ids])
        before = tables.first.get(ids)
        getattr(tables.first, method)(ids, tables.constant(1, dtype)[: len(ids)])
        after = tables.first.peek(ids)
        tables.first.mset(ids, before)
        if method == "merge":
            return (after > before).all()
        # In 16 bits, rounding may leave the values as they are.
        return (after <= before).all() and ("16" in options.dtype or (after < before).any())

    return tables.operation(method, holds, tables.constant(INCREMENT, dtype))


def delete(options: Namespace) -> Operation:
    tables = Tables(options)
    rows = tables.constant(1)

    def restore(places: Ids) -> None:
        if not options.misses:
            tables.call("mset", places, rows)

    def verify(places: Ids) -> bool:
        deleted, left = tables.call("delete", places).sum(), tables.call("exists", places).any()
        restore(places)
        return bool(deleted == (0 if options.misses else len(np.unique(places))) and not left)

    return Operation(partial(tables.bind, "delete"), verify, restore)


def pool(options: Namespace) -> Operation:
    tables = Tables(options)

    def holds(places: Ids) -> bool:
        sums = tables.call("pool", places, tables.offsets)
        return np.allclose(sums, tables.sum_bags(tables.peek(places)), 1e-4, 1e-3)

    return tables.operation("pool", holds, tables.offsets)


def paging(
    tables: Tables, next_page: Callable[[], Any], before: Callable[[Ids], object]
) -> Operation:
    def prepare(places: Ids) -> Callable[[], int]:
        before(places)
        return lambda: len(next_page()[0])

    def verify(places: Ids) -> bool:
        before(places)
        ids, rows = next_page()
        return len(ids) > 0 and np.array_equal(rows, tables.first.peek(ids))

    return Operation(prepare, verify, is_paged=True)


def scan(options: Namespace) -> Operation:
    tables = Tables(options)
    pages = chain.from_iterable(each.scan(count=options.batch) for each in repeat(tables.first))
    return paging(tables, filter(lambda page: len(page[0]), pages).__next__, len)


def changes(options: Namespace) -> Operation:
    tables = Tables(options)
    rows, cursor = tables.constant(1), "0"

    def next_page(count: int | None = options.batch) -> tuple[Ids, np.ndarray]:
        nonlocal cursor
        page = tables.first.changes(cursor, count=count)
        cursor = page.cursor
        return page.ids, page.rows

    while len(next_page(None)[0]):
        pass
    return paging(tables, next_page, lambda places: tables.call("mset", places, rows))


def topk(options: Namespace) -> Operation:
    tables = Tables(options)

    def prepare(places: Ids) -> Callable[[], Any]:
        return partial(tables.first.topk, 10, tables.peek(places).astype(np.float32), metric="l2")

    return Operation(prepare, lambda places: np.allclose(prepare(places)()[1][:, 0], 0, atol=1e-2))


def norms(options: Namespace) -> Operation:
    tables = Tables(options)
    table = tables.first

    def on_redis(ids: Ids) -> object:
        rows = np.asarray(table.peek(ids), np.float32)
        return np.einsum("ij,ij->i", rows, rows)

    compute: Callable[[Ids], Any] = on_redis
    if not options.redis:
        predictor = table.store.prepare("bench", NORMS)
        compute = {
            "run": lambda ids: predictor.run(i=ids)["norms"],
            "eval": lambda ids: table.store.eval(NORMS, i=ids),
        }[options.operation]

    def verify(places: Ids) -> bool:
        return np.allclose(
            compute(ids_of(options, places)), (tables.peek(places) ** 2).sum(1), 1e-3
        )

    return Operation(lambda places: partial(compute, ids_of(options, places)), verify)


def train(options: Namespace) -> Operation:
    tables = Tables(options)
    predictor = tables.first.store.prepare(options.optimizer, f"loss = sum({options.optimizer}[i])")

    def prepare(places: Ids) -> Callable[[], float]:
        return partial(predictor.train, i=ids_of(options, places))

    def verify(places: Ids) -> bool:
        before = tables.peek(places)
        loss, after = prepare(places)(), tables.peek(places)
        tables.delete_new(places)
        is_right = abs(loss - before.sum()) <= 1e-3 * np.abs(before).sum()
        return bool(is_right and (after <= before).all())

    return Operation(prepare, verify, tables.delete_new)


OPERATIONS = {
    **{each.__name__: each for each in (exists, mset, pool, scan, changes, topk, train)},
    **dict.fromkeys(("get", "peek"), lookup),
    **dict.fromkeys(("merge", "push"), adding),
    **dict.fromkeys(("eval", "run"), norms),
    "del": delete,
}

if __name__ == "__main__":
    main("embstore", OPERATIONS)
