"""Runs the suites, and shows, saves and draws their figures."""

import inspect
import signal
import sys
import time
from argparse import Namespace
from collections import Counter
from pathlib import Path

import redis

from . import cells, machine, markdown, saved
from .lab import Lab, Settings, note
from .options import SIZES, parse_options
from .servers import BenchError
from .suites import AT_ONE_DIM, SUITES


def settings_of(options: Namespace) -> Settings:
    return Settings(
        build=options.build.resolve(),
        programs={name: Path(path).absolute() for name, path in options.program},
        layouts=options.layouts,
        io_threads=not options.no_io_threads,
        seed=options.seed,
        cells=[pick for picks in options.cells for pick in picks.split(",")],
        **{name: getattr(options, name) for name in SIZES},
    )


def measure(options: Namespace, results: saved.Results) -> None:
    """A suite that fails does not keep the others from running."""
    settings, failures, took_s = settings_of(options), [], Counter[str]()
    results.header = machine.describe(settings)
    for number, dim in enumerate(options.dim or (16, 64)):
        with Lab(settings, dim, options.dir.resolve()) as lab:
            for name in (name for name in options.suites if not (number and name in AT_ONE_DIM)):
                began = time.monotonic()
                try:
                    for row in SUITES[name](lab):
                        results.suites.setdefault(name, []).append(row)
                except (BenchError, redis.RedisError) as error:
                    failures.append(f"{name}: {error}")
                took_s[name] += round(time.monotonic() - began)
    note(f"took {', '.join(f'{name} {seconds} s' for name, seconds in took_s.items())}")
    if failures:
        raise BenchError("\n".join(failures))


def tables(results: saved.Results, worst: int) -> dict[str, str]:
    return {
        name: markdown.ranking(rows, worst) if name == "survey" else markdown.table(rows)
        for name, rows in results.suites.items()
    }


def show(options: Namespace, results: saved.Results) -> None:
    print(results.header)
    texts = tables(results, options.worst)
    for name in (name for name in options.suites if name in texts):
        print(f"\n## {name}\n\n{inspect.getdoc(SUITES[name])}\n\n{texts[name]}")


def run(options: Namespace) -> None:
    results = saved.load(options.load) if options.load else saved.Results()
    if options.save:
        results.save(options.save)  # so that a bad file is found now, and not after the run
    try:
        if not options.load:
            measure(options, results)
    finally:  # what was measured before a failure is still worth having
        show(options, results)
        if options.save:
            results.save(options.save)
    if options.page:
        markdown.update(options.page, {"machine": results.header, **tables(results, options.worst)})
    if options.chart:
        from . import chart  # only this needs matplotlib

        chart.draw(results.suites.get("survey", []), options.chart)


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
