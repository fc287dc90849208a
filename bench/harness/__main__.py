"""Tables go to standard output, and every contender's turns to standard error."""

import argparse
import inspect
import signal
import sys
from collections.abc import Callable, Iterable
from itertools import chain, zip_longest
from pathlib import Path

import redis

from . import (
    cells,
    cluster,
    formats,
    python,
    queries,
    report,
    saved,
    scale,
    serving,
    speed,
    storage,
    survey,
    training,
)
from .lab import SERVER_PEERS, Lab, Settings
from .servers import BenchError

# In the order in which they run: `snapshot` restarts the shared servers, so it goes last.
SUITES: dict[str, Callable[[Lab], Iterable[report.Row]]] = {
    "survey": survey.survey,
    "wire": speed.wire,
    "shm": speed.shm,
    "large": scale.large,
    "crowded": scale.crowded,
    "growth": scale.growth,
    "pool": training.pool,
    "push": training.push,
    "python": python.python,
    "layers": python.layers,
    "query": queries.query,
    "cluster": cluster.cluster,
    "memory": storage.memory,
    "log": speed.log,
    "import": formats.imports,
    "sync": serving.sync,
    "snapshot": storage.snapshot,
}
AT_ONE_DIM = {"survey", "growth"}
SUITES_WITH_TORCH = {"layers", "pool", "push", "shm", "survey"}
USUAL_PEERS = (*SERVER_PEERS, "torch", "hiredis", "faiss")
# TFRA takes gigabytes to install, and each slows a run by minutes.
PEERS = (*USUAL_PEERS, "fbgemm", "tfra")
LAYOUTS = ("strings", "hashes")

# Name: the default, the default with --quick, and the meaning.
SIZES: dict[str, tuple[float, float, str]] = {
    "rows": (2_000_000, 200_000, "rows in the table"),
    "large_rows": (20_000_000, 0, "rows in the memory suite's second table; 0 for none"),
    "most_rows": (50_000_000, 2_000_000, "rows in the largest table of survey and growth"),
    "batch": (4096, 4096, "ids in a batch"),
    "rounds": (5, 3, "turns for each contender"),
    "seconds": (0.1, 0.05, "the length of a turn"),
    "long_rounds": (3, 1, "turns where the disk is involved, and in the survey"),
    "long_seconds": (2.0, 0.5, "the length of a turn of logged writes"),
}


def names_among(*choices: str) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if not set(names := text.split(",")) <= set(choices):
            raise argparse.ArgumentTypeError(f"expected some of {','.join(choices)}, got {text!r}")
        return names

    return parse


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", type=names_among(*SUITES), help=f"{', '.join(SUITES)} (default: all)")
    add("--quick", action="store_true", help="smaller defaults, for tuning")
    add("--peers", type=names_among(*PEERS, "none"), help=f"some of {','.join(PEERS)}, or none")
    add("--layouts", type=names_among(*LAYOUTS), default=list(LAYOUTS), help=",".join(LAYOUTS))
    add("--no-io-threads", action="store_true", help="leave out the peers with I/O threads")
    add("--dim", type=int, action="append", help="repeatable (default: 16 and 64)")
    add("--seed", type=int, default=1, help="of the survey's sample (%(default)s)")
    text = "the survey's to run, with commas: 17, 1-40, or words of a name such as 'get text'"
    add("--cells", action="append", default=[], metavar="PICKS", help=text)
    add("--list-cells", action="store_true", help="show the survey's sample")
    add("--save", type=Path, metavar="FILE", help="add the figures to those in a JSON file")
    add("--load", type=Path, metavar="FILE", help="show saved figures, and measure nothing")
    add("--chart", type=Path, metavar="FILE", help="draw the survey, as FILE.svg or FILE.png")
    # /tmp is often in memory.
    add("--dir", type=Path, default=Path("/var/tmp"), help="on the disk to measure (%(default)s)")
    for name, (full, quick, meaning) in SIZES.items():
        text = f"{meaning} ({full:,}; quick: {quick:,})"
        add(f"--{name.replace('_', '-')}", type=type(full), metavar="N", help=text)
    # For scripts/bench, which installs the peers and builds.
    add("--print-peers", action="store_true", help=argparse.SUPPRESS)
    add("--program", nargs=2, action="append", default=[], help=argparse.SUPPRESS)
    add("--build", type=Path, default=Path("build/plain"), help=argparse.SUPPRESS)

    options = parser.parse_intermixed_args()
    for name, (full, quick, _) in SIZES.items():
        if (value := getattr(options, name)) is None:
            setattr(options, name, quick if options.quick else full)
        elif not (0 < value < 2**32 or (value == 0 and name == "large_rows")):
            parser.error(f"--{name.replace('_', '-')}: expected a positive number, got {value}")
    asked = set(chain(*options.suites)) or set(SUITES)
    options.suites = [name for name in SUITES if name in asked]
    suited = PEERS if asked & SUITES_WITH_TORCH else SERVER_PEERS
    useful = [name for name in suited if name != "faiss"] + ["faiss"] * ("query" in asked)
    wanted = () if options.load or options.list_cells else options.peers or USUAL_PEERS
    options.peers = [name for name in useful if name in wanted]
    return options


def measure(options: argparse.Namespace, results: saved.Results) -> None:
    settings = Settings(
        build=options.build.resolve(),
        programs={name: Path(path).absolute() for name, path in options.program},
        layouts=options.layouts,
        io_threads=not options.no_io_threads,
        seed=options.seed,
        cells=[pick for picks in options.cells for pick in picks.split(",")],
        **{name: getattr(options, name) for name in SIZES},
    )
    results.header = report.header(settings)
    for number, dim in enumerate(options.dim or (16, 64)):
        with Lab(settings, dim, options.dir.resolve()) as lab:
            for name in options.suites:
                for row in () if number and name in AT_ONE_DIM else SUITES[name](lab):
                    results.suites.setdefault(name, []).append(row)


def show(results: saved.Results, names: list[str]) -> None:
    print(results.header)
    for name in names:
        if rows := results.suites.get(name):
            text = report.ranking(rows) if name == "survey" else report.table(_dims_together(rows))
            print(f"\n## {name}\n\n{inspect.getdoc(SUITES[name])}\n\n{text}")


def _dims_together(rows: list[report.Row]) -> Iterable[report.Row]:
    dims = sorted({row.dim for row in rows})
    by_dim = [[row for row in rows if row.dim == dim] for dim in dims]
    return filter(None, chain(*zip_longest(*by_dim)))


def run(options: argparse.Namespace) -> None:
    results = saved.load(options.load) if options.load else saved.Results()
    try:
        if not options.load:
            measure(options, results)
    finally:  # what was measured before a failure is still worth having
        show(results, options.suites)
        if options.save:
            results.save(options.save)
    if options.chart:
        from . import chart  # only this needs matplotlib

        if not any(row.ratio for row in results.suites.get("survey", [])):
            raise BenchError("--chart: expected figures of the survey against Redis, got none")
        chart.draw(results.suites["survey"], options.chart)


def main() -> None:
    options = parse_options()
    if options.print_peers:
        print(*options.peers, *["matplotlib"] * bool(options.chart))
        return
    if options.list_cells:
        print(*(f"{n}: {cell}" for n, cell in cells.sample(options.seed).items()), sep="\n")
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        run(options)
    except (BenchError, OSError, redis.RedisError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit("bench: interrupted")


if __name__ == "__main__":
    main()
