"""Computing beside the rows, against fetching them. Every client of embstore here is Python's."""

import importlib
import itertools
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .jobs import over_tcp
from .lab import Lab, note
from .race import in_turns, race
from .report import Figure, Row, Target
from .servers import BenchError

if TYPE_CHECKING:
    from embstore import Store, Table

Ids = NDArray[np.int64]

DIM = 64
CANDIDATES = 1000
SEARCHED_ROWS = 1_000_000
FACTORS = "miss = dot(users[u], items[i]) - r; loss = mean(miss * miss)"


def _connect(lab: Lab, address: str) -> "Store":
    """The package of this checkout, on the library of this build."""
    os.environ["EMBSTORE_BUILD"] = str(lab.settings.build)
    sys.path.insert(0, str(Path(__file__).parents[2] / "python"))
    import embstore

    return embstore.connect(address)


def _seconds_each(
    lab: Lab, calls: Mapping[str, Callable[[], object]], turn_s: float
) -> dict[str, float]:
    """The median over turns of each call's mean time. The first two rounds warm up."""
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for name in in_turns(list(calls), lab.settings.rounds + 2):
        count, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < turn_s:
            calls[name]()
            count += 1
        samples[name].append(elapsed / count)
    for name, times in samples.items():
        note(f"dim {lab.dim}, {name}: {' '.join(f'{each * 1e6:.0f}' for each in times[2:])} us")
    return {name: median(times[2:]) for name, times in samples.items()}


def _row(name: str, ours: float, theirs: float | None, source: str, target: float | None) -> Row:
    peer = Figure(theirs * 1e6, source) if theirs else None
    return Row(name, DIM, "us", ours * 1e6, Target(target), peer, lower_is_better=True)


def _fill(store: "Store", name: str, rows: int) -> "Table":
    table = store.create(name, dim=DIM, init=("normal", 0, 0.1))
    for start in range(0, rows, 65536):
        table.get(np.arange(start, min(start + 65536, rows)))
    return table


def _batches(rows: int, size: int) -> Iterator[Ids]:
    """Enough of them that the rows do not stay in the cache."""
    return itertools.cycle(np.random.default_rng().integers(rows, size=(4_000_000 // size, size)))


def _agree(what: str, ours: ArrayLike, theirs: ArrayLike) -> None:
    if not np.allclose(ours, theirs, 1e-3, 1e-5):
        raise BenchError(f"{what}: the contenders' results differ")


def _scoring(lab: Lab, store: "Store", local: "Store") -> list[Row]:
    rows = lab.settings.rows
    users, items = _fill(store, "users", 1000), _fill(store, "items", rows)
    predictor = store.prepare("score", "score = dot(users[u], items[i])")
    batches, buffer = _batches(rows, CANDIDATES), np.empty((CANDIDATES, DIM), np.float32)
    seven, ids, scores = np.array(7), next(batches).copy(), np.empty(CANDIDATES, np.float32)
    remote = predictor.bind({"score": scores}, u=seven, i=ids)
    mapped = local.predictor("score").bind({"score": scores}, u=seven, i=ids)
    single = predictor.bind({"score": scores[:1]}, u=seven, i=ids[:1])
    user = users.peek(7)  # the rivals get it for nothing
    remote()
    _agree("scoring", scores, items.peek(ids) @ user)

    def on_fresh_ids(run: Callable[[], None]) -> None:
        ids[:] = next(batches)
        run()

    calls: dict[str, Callable[[], object]] = {
        "EMB.RUN": lambda: on_fresh_ids(remote),
        "one candidate": single,
        "unbound": lambda: predictor.run(u=seven, i=next(batches)),
        "shared memory": lambda: on_fresh_ids(mapped),
        "fetch": lambda: items.peek(next(batches), out=buffer) @ user,
        "NumPy alone": lambda: buffer @ user,
    }
    took = _seconds_each(lab, calls, lab.settings.seconds)
    # Through hiredis from C, which is several times as fast as redis-py.
    rates = race(
        lab, [over_tcp(peer, "get", CANDIDATES) for peer in lab.peers], lab.settings.rounds
    )
    best = max(rates, key=lambda job: rates[job], default=None)
    from_redis = CANDIDATES / rates[best] + took["NumPy alone"] if best else None
    name = f"score {CANDIDATES:,} candidates"
    return [
        _row(f"{name}, TCP", took["EMB.RUN"], took["fetch"], "EMB.PEEK, NumPy", 3),
        _row(f"{name}, TCP", took["EMB.RUN"], from_redis, f"{best and best.name}, NumPy", 15),
        _row(
            f"{name}, TCP, without bind()", took["unbound"], took["fetch"], "EMB.PEEK, NumPy", None
        ),
        _row(f"{name}, shared memory", took["shared memory"], took["fetch"], "the same, TCP", None),
        _row("score 1 candidate, TCP", took["one candidate"], None, "", None),
    ]


def _training(lab: Lab, store: "Store", label: str) -> Row:
    rows, size = min(lab.settings.rows, SEARCHED_ROWS), lab.settings.batch
    users, items = _fill(store, "users", rows), _fill(store, "items", rows)
    predictor = store.prepare("factors", FACTORS)
    batches, ratings = _batches(rows, size), np.random.default_rng().random(size, np.float32)
    left, right, gradient = np.empty((3, size, DIM), np.float32)

    def by_hand(u: Ids, i: Ids) -> float:
        users.get(u, out=left)
        items.get(i, out=right)
        miss = np.einsum("ij,ij->i", left, right) - ratings
        slope = (miss * np.float32(2 / size))[:, None]
        users.push(u, np.multiply(slope, right, out=gradient))
        items.push(i, np.multiply(slope, left, out=gradient))
        return float(miss @ miss) / size

    u, i = next(batches), next(batches)
    _agree("training", predictor.run(u=u, i=i, r=ratings)["loss"], by_hand(u, i))
    calls = {
        "EMB.TRAIN": lambda: predictor.train(u=next(batches), i=next(batches), r=ratings),
        "by hand": lambda: by_hand(next(batches), next(batches)),
    }
    took = _seconds_each(lab, calls, lab.settings.seconds)
    name = f"a step of matrix factorisation, {label}"
    return _row(name, took["EMB.TRAIN"], took["by hand"], "pull, NumPy, push", 2)


def _searching(lab: Lab, store: "Store") -> Row:
    rows = min(lab.settings.rows, SEARCHED_ROWS)
    table = _fill(store, "searched", rows)
    vector = np.random.default_rng().normal(size=(1, DIM)).astype(np.float32)
    calls = {"EMB.TOPK": lambda: table.topk(10, vector, metric="dot")}
    if "faiss" in lab.settings.programs:
        faiss = importlib.import_module("faiss")
        faiss.omp_set_num_threads(1)
        index = faiss.IndexFlatIP(DIM)
        index.add(np.concatenate([table.peek(ids) for ids in np.array_split(np.arange(rows), 16)]))
        calls["FAISS"] = lambda: index.search(vector, 10)
        _agree("searching", calls["EMB.TOPK"]()[1], calls["FAISS"]()[0])
    took = _seconds_each(lab, calls, lab.settings.seconds * 2)
    name = f"top 10 of {rows:,} rows, one thread"
    return _row(name, took["EMB.TOPK"], took.get("FAISS"), "FAISS IndexFlatIP, in process", 1)


def query(lab: Lab) -> list[Row]:
    """Microseconds for a call from Python, at dim 64 only."""
    if lab.dim != DIM:
        return []
    with lab.own_embstore(1) as server, _connect(lab, server.address) as store:
        with _connect(lab, server.unix_address) as local:
            rows = _scoring(lab, store, local)
        rows += [_searching(lab, store), _training(lab, store, "no log")]
    with lab.own_embstore(1, logged=True) as server, _connect(lab, server.address) as store:
        return [*rows, _training(lab, store, "logged")]
