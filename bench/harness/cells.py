"""The survey's space, and a seeded sample of it."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from itertools import islice, product
from typing import Any

# In the order in which a site runs them: lookups can check their rows only before the writes, and
# a table's writes cost more once it has a change feed.
COMMANDS = (
    *("get", "peek", "exists", "scan", "pool", "eval", "run", "topk"),
    *("del", "mset", "merge", "push", "train", "changes"),
)
ON_ROWS = ("get", "peek", "exists", "del", "mset", "merge", "pool", "push")
INTERFACES = {
    "text": tuple(name for name in COMMANDS if name != "changes"),
    "hiredis": COMMANDS,
    "tcp": COMMANDS,
    "unix": COMMANDS,
    "shm": ("get", "peek", "exists", "pool", "eval", "run"),
    "python": COMMANDS,
    "pytorch": ("get", "peek", "pool", "push"),
    "module": (*ON_ROWS, "scan", "topk"),
}
IN_PYTHON = ("python", "pytorch")

FLOATS = ("f32", "f16", "bf16", "f64")
INTEGERS = ("i8", "i16", "i32", "i64", "u8")
VALUE_BYTES = {name: int(name.lstrip("bfiuq")) // 8 for name in (*FLOATS, *INTEGERS, "q8")}
VALUE_BYTES["bool"] = 1
# For the commands that do not take them all.
DTYPES = {
    "merge": (*FLOATS, *INTEGERS),
    **dict.fromkeys(("push", "train"), FLOATS),
    **dict.fromkeys(("pool", "topk", "eval", "run"), (*FLOATS, "q8")),
}

# Each axis is dealt out to the sites, so a value comes as often as it stands here.
SITE_AXES: dict[str, list[Any]] = {
    "rows": [10_000] * 8 + [100_000] * 6 + [1_000_000] * 4 + [5_000_000, 50_000_000],
    "dim": [1, 7, 100, 384, 4096] * 4,
    "dtype": [*VALUE_BYTES, *["f32"] * 7, "f16", "bf16"],
    "ids": ["uniform", "zipf", "sequential", "strided"] * 5,
    "tables": [1] * 17 + [26] * 3,
    "logged": [False] * 15 + [True] * 5,
}
# A cell draws from each of these.
CELL_AXES: dict[str, list[Any]] = {
    "batch": [1, 37, 1000, 300_000],
    "misses": [False, False, True],
    "clients": [1, 1, 1, 4, 200],
    "pipeline": [1, 64],
}
CELLS_A_PAIR = 2


@dataclass(frozen=True)
class Site:
    """What some cells share: their servers and tables."""

    rows: int
    dim: int
    dtype: str
    ids: str
    tables: int
    logged: bool

    @property
    def optimizer(self) -> str:
        """Adam's small steps would be lost in the rounding of Redis's client."""
        return "ADAM" if self.dtype == "f32" else "ADAGRAD"

    @property
    def fits(self) -> bool:
        return self.rows * self.dim * VALUE_BYTES[self.dtype] <= max(500e6, 30 * self.rows)


@dataclass(frozen=True)
class Cell:
    command: str
    interface: str
    site: Site
    batch: int
    misses: bool
    clients: int
    pipeline: int

    @property
    def trains(self) -> bool:
        return self.command in ("push", "train")

    @property
    def call_ids(self) -> int:
        return self.batch * self.site.tables * self.pipeline

    @property
    def least_ratio(self) -> float:
        return (
            2.5 if self.interface != "text" and self.batch >= 1000 and self.site.dim <= 100 else 1
        )

    @property
    def exists(self) -> bool:
        """Whether embstore, and the driver of that interface, can do it."""
        site, in_python = self.site, self.interface in IN_PYTHON
        dtypes = set(DTYPES.get(self.command, VALUE_BYTES)) - ({"q8"} if in_python else set())
        if self.interface == "pytorch":
            dtypes &= {"f32"} if self.trains else set(FLOATS)
        if self.command not in ON_ROWS and (site.tables > 1 or self.pipeline > 1 or self.misses):
            return False
        if self.pipeline > 1 and (self.call_ids > self.pipeline or in_python):
            return False
        if self.clients > 1 and (in_python or self.command == "changes"):
            return False
        return site.dtype in dtypes and not (
            self.interface == "pytorch" and self.trains and self.misses
        )

    @property
    def fits(self) -> bool:
        """Whether it takes no more than a few seconds and gigabytes."""
        site, ids = self.site, self.call_ids * self.clients
        is_slow = self.interface in ("text", *IN_PYTHON) or self.trains
        if ids > 1.2e6 or ids * site.dim > (4.2e6 if is_slow else 32e6):
            return False
        if self.command in ("del", "scan", "changes") and ids > site.rows:
            return False
        if self.command == "topk":
            return ids <= 200 and ids * site.rows * max(site.dim, 16) <= 2e8
        fills_again = self.trains or self.interface == "module" or self.command == "changes"
        return not fills_again or site.rows * max(site.dim, 16) <= 1e8

    def traits(self) -> dict[str, object]:
        own = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "site"}
        return own | vars(self.site)

    def __str__(self) -> str:
        site = self.site
        unusual = {
            "misses": self.misses,
            f"clients={self.clients}": self.clients > 1,
            f"pipeline={self.pipeline}": self.pipeline > 1,
            f"tables={site.tables}": site.tables > 1,
            "logged": site.logged,
        }
        words = [self.command, self.interface, f"batch={self.batch}", f"dim={site.dim}"]
        words += [site.dtype, site.ids, f"rows={site.rows}"]
        return " ".join(words + [word for word, is_so in unusual.items() if is_so])


def _deal_sites(rng: random.Random) -> list[Site]:
    while True:
        decks = [rng.sample(values, len(values)) for values in SITE_AXES.values()]
        sites = [Site(*hand) for hand in zip(*decks, strict=True)]
        if all(site.fits for site in sites):
            return sites


def _features(cell: Cell) -> list[object]:
    """What the sample spreads itself over. The batch counts most, since small ones fit best."""
    sizes = [("batch", cell.batch)] * 3 + [("dim", cell.site.dim)]
    return [cell.site, *product((cell.interface, cell.command), sizes)]


def _draw_cells(rng: random.Random, sites: Sequence[Site]) -> list[Cell]:
    """For each command of each interface, the drawn cell that is least like those before it."""
    cells, seen = [], Counter[object]()
    pairs = [(command, name) for name, commands in INTERFACES.items() for command in commands]
    for pair in rng.sample(pairs * CELLS_A_PAIR, len(pairs) * CELLS_A_PAIR):
        drawn = (
            Cell(*pair, rng.choice(sites), *map(rng.choice, CELL_AXES.values()))
            for _ in range(2000)
        )
        possible = list(islice((cell for cell in drawn if cell.exists and cell.fits), 6))
        if not possible:
            return []
        cells.append(min(possible, key=lambda cell: sum(seen[each] for each in _features(cell))))
        seen.update(_features(cells[-1]))
    return cells


def _covers_every_value(cells: Iterable[Cell]) -> bool:
    seen = {trait for cell in cells for trait in cell.traits().items()}
    axes = SITE_AXES | CELL_AXES
    return all((name, value) in seen for name, values in axes.items() for value in values)


def sample(seed: int) -> dict[int, Cell]:
    """Cells by their numbers. Those of a site are together, in the order in which they must run."""
    rng = random.Random(seed)
    while not _covers_every_value(cells := _draw_cells(rng, sites := _deal_sites(rng))):
        pass
    cells.sort(key=lambda cell: (sites.index(cell.site), COMMANDS.index(cell.command)))
    return dict(enumerate(dict.fromkeys(cells), 1))


def is_picked(number: int, cell: Cell, picks: Sequence[str]) -> bool:
    """A pick is a number, a range such as 1-40, or words that must all be in the cell's name."""

    def matches(pick: str) -> bool:
        if bounds := re.fullmatch(r"(\d+)(?:-(\d+))?", pick):
            return int(bounds[1]) <= number <= int(bounds[2] or bounds[1])
        return set(pick.split()) <= set(str(cell).split())

    return not picks or any(map(matches, picks))
