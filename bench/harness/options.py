"""The command line."""

import argparse
from collections.abc import Callable
from itertools import chain
from pathlib import Path

from .lab import SERVER_PEERS
from .suites import SUITES, SUITES_WITH_TORCH

SUMMARY = "Tables go to standard output, and every contender's turns to standard error."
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
    "seconds": (0.06, 0.04, "the length of a turn"),
    "long_rounds": (3, 1, "turns where the disk is involved, and in the survey"),
    "long_seconds": (1.5, 0.5, "the length of a turn of logged writes"),
}


def names_among(*choices: str) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if not set(names := text.split(",")) <= set(choices):
            raise argparse.ArgumentTypeError(f"expected some of {','.join(choices)}, got {text!r}")
        return names

    return parse


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/bench", description=SUMMARY)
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
    add("--worst", type=int, default=10, metavar="N", help="survey cells to show (%(default)s)")
    add("--save", type=Path, metavar="FILE", help="add the figures to those in a JSON file")
    add("--load", type=Path, metavar="FILE", help="show saved figures, and measure nothing")
    add("--chart", type=Path, metavar="FILE", help="draw the survey, as FILE.svg or FILE.png")
    text = "rewrite what stands between its `<!-- figures: SUITE -->` and `<!-- end -->` lines"
    add("--page", type=Path, metavar="FILE", help=text)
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
