"""Tables go to standard output, and every contender's turns to standard error."""

import argparse
import inspect
import signal
import sys
from collections.abc import Callable
from itertools import chain, zip_longest
from pathlib import Path

import redis

from . import cluster, formats, python, queries, report, serving, speed, storage, training
from .lab import SERVER_PEERS, Lab, Settings
from .servers import BenchError

# In the order in which they run: `snapshot` restarts the shared servers, so it goes last.
SUITES: dict[str, Callable[[Lab], list[report.Row]]] = {
    "wire": speed.wire,
    "shm": speed.shm,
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
SUITES_WITH_TORCH = {"layers", "pool", "push", "shm"}
USUAL_PEERS = (*SERVER_PEERS, "torch", "hiredis", "faiss")
# TFRA takes gigabytes to install, and each slows a run by minutes.
PEERS = (*USUAL_PEERS, "fbgemm", "tfra")
LAYOUTS = ("strings", "hashes")

# Name: the default, the default with --quick, and the meaning.
SIZES: dict[str, tuple[float, float, str]] = {
    "rows": (2_000_000, 200_000, "rows in the table"),
    "large_rows": (20_000_000, 0, "rows in the memory suite's second table; 0 for none"),
    "batch": (4096, 4096, "ids in a batch"),
    "rounds": (5, 3, "turns for each contender"),
    "seconds": (0.1, 0.05, "the length of a turn"),
    "long_rounds": (3, 1, "turns where the disk is involved"),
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
    options.peers = [name for name in useful if name in (options.peers or USUAL_PEERS)]
    return options


def run(options: argparse.Namespace) -> None:
    settings = Settings(
        build=options.build.resolve(),
        programs={name: Path(path).absolute() for name, path in options.program},
        layouts=options.layouts,
        io_threads=not options.no_io_threads,
        **{name: getattr(options, name) for name in SIZES},
    )
    print(report.header(settings), flush=True)
    results: dict[str, list[list[report.Row]]] = {}
    try:
        for dim in options.dim or (16, 64):
            with Lab(settings, dim, options.dir.resolve()) as lab:
                for name in options.suites:
                    rows = SUITES[name](lab)
                    results.setdefault(name, []).append(rows)
    finally:  # what was measured before a failure is still worth seeing
        for name, rows_by_dim in results.items():
            table = report.table(row for row in chain(*zip_longest(*rows_by_dim)) if row)
            print(f"\n## {name}\n\n{inspect.getdoc(SUITES[name])}\n\n{table}")


def main() -> None:
    options = parse_options()
    if options.print_peers:
        print(*options.peers)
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
