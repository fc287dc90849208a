"""The suite that measures `embstore import`."""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
from safetensors.numpy import save_file

from .jobs import Driver, over_tcp
from .lab import Lab, note
from .race import in_turns
from .report import Figure, Row, Target
from .servers import BenchError, output_of

TEXT_SHARE = 20
MILLION = 1e6
NEW, EXISTING = "`EMB.MSET`, new rows", "`EMB.MSET`, existing rows"

Contender = Callable[[], float]


def _importer(lab: Lab, path: Path, rows: int) -> Contender:
    def rate() -> float:
        server = lab.embstore
        start = time.perf_counter()
        output_of(lab.settings.build / "embstore", "import", "new", path, "--url", server.address)
        seconds = time.perf_counter() - start
        if server.call("EMB.EXISTS", "new", str(rows - 1), str(rows)) != [1, 0]:
            raise BenchError(f"importing {path.name} did not give {rows:,} rows")
        server.call("EMB.DROP", "new")
        return rows / seconds

    return rate


def _warmed(contender: Contender) -> Contender:
    """A virtual machine may hand free memory back to its host within seconds. Whoever ran first
    after a pause would then pay for fetching it."""

    def rate() -> float:
        contender()
        return contender()

    return rate


def _filler(lab: Lab) -> Contender:
    def rate() -> float:
        with lab.own_embstore(1) as server:
            start = time.perf_counter()
            lab.fill(server, lab.settings.rows)
            return lab.settings.rows / (time.perf_counter() - start)

    return rate


def _overwriter(lab: Lab) -> Contender:
    def rate() -> float:
        with Driver(lab, over_tcp(lab.embstore, "mset")) as driver:
            driver.warm_up()
            return driver.rate()

    return rate


def _gensim(path: Path) -> Contender:
    from gensim.models import KeyedVectors

    def rate() -> float:
        start = time.perf_counter()
        return len(KeyedVectors.load_word2vec_format(path)) / (time.perf_counter() - start)

    return rate


def _write_word2vec(path: Path, rows: "np.typing.NDArray[np.float32]") -> None:
    """With six decimals, as the original tool writes it."""
    numbered = np.column_stack([np.arange(len(rows)), rows])
    count, dim = rows.shape
    np.savetxt(path, numbered, "w%d" + " %.6f" * dim, header=f"{count} {dim}", comments="")


def imports(lab: Lab) -> list[Row]:
    """`embstore import` from the page cache into a new table, over TCP and with no log, from the
    start of the process to its end. Arrays are set against `EMB.MSET` twice: filling a table,
    with the rows made on the way, and on rows that exist. Each run that fills a table from
    arrays follows an untimed one. The text has a twentieth of the rows."""
    count = lab.settings.rows
    rows = np.random.default_rng(0).standard_normal((count, lab.dim), np.float32)
    npy, tensors, text = (lab.folder / f"rows.{kind}" for kind in ("npy", "safetensors", "vec"))
    np.save(npy, rows)
    save_file({"weight": rows}, tensors)
    words = max(count // TEXT_SHARE, 1)
    _write_word2vec(text, rows[:words])
    del rows

    contenders = {
        "npy": _warmed(_importer(lab, npy, count)),
        "safetensors": _warmed(_importer(lab, tensors, count)),
        "word2vec text": _importer(lab, text, words),
        NEW: _warmed(_filler(lab)),
        EXISTING: _overwriter(lab),
        "gensim": _gensim(text),
    }
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for name in in_turns(list(contenders), lab.settings.long_rounds):
        rates[name].append(contenders[name]() / MILLION)
        note(f"dim {lab.dim}, {name}: {rates[name][-1]:.3f} M rows/s")
    for path in (npy, tensors, text):
        path.unlink()

    def row_of(name: str, peer: str, ratio: float) -> Row:
        ours, against = median(rates[name]), Figure(median(rates[peer]), peer)
        return Row(f"Import {name}", lab.dim, "M rows/s", ours, Target(ratio), against)

    return [
        *(row_of(name, peer, 0.7) for name in ("safetensors", "npy") for peer in (NEW, EXISTING)),
        row_of("word2vec text", "gensim", 5),
    ]
