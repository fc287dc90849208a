"""The suite that measures `embstore sync`."""

import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import count
from statistics import fmean, median

from .jobs import Driver, over_tcp
from .lab import Lab, note
from .race import in_turns
from .report import Figure, Row, Target
from .servers import BenchError, Server

ROWS_A_SECOND = 500_000
TABLE = "ADAGRAD"
MARKS = count(1)


def _delay_s(lab: Lab, source: Server, target: Server) -> float:
    """How long a row written to the source takes to be read on the target."""
    began = time.monotonic()
    source.call("EMB.MSET", TABLE, "-1", str([next(MARKS)] * lab.dim))
    row = source.call("EMB.PEEK", TABLE, "-1")
    target.wait_until(lambda: target.call("EMB.PEEK", TABLE, "-1") == row)
    return time.monotonic() - began


@contextmanager
def _following(lab: Lab, source: Server, target: Server) -> Iterator[None]:
    target.call("EMB.DROP", TABLE)
    command = [str(lab.settings.build / "embstore"), "sync", "--follow", TABLE]
    command += ["--from", source.address, "--to", target.address]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            assert process.stderr
            if b"copied" not in (line := process.stderr.readline()):
                raise BenchError(line.decode())
            yield
        finally:
            process.terminate()


def _paced_turn(lab: Lab, driver: Driver) -> tuple[float, float]:
    """Pushes a batch whenever one is due. Gives the mean time of one, and the rows a second."""
    batch, began = lab.settings.batch, time.monotonic()
    times_us = []
    for number in range(max(int(lab.settings.long_seconds * ROWS_A_SECOND / batch), 1)):
        time.sleep(max(began + number * batch / ROWS_A_SECOND - time.monotonic(), 0))
        times_us.append(1e6 * batch / driver.run(1e-9)["rows_per_second"])
    rate = len(times_us) * batch / (time.monotonic() - began)
    mean_us = fmean(times_us)
    note(f"  {rate:,.0f} rows/s; a push: mean {mean_us:.0f} us, median {median(times_us):.0f} us")
    return mean_us, rate


def _forget_follower(source: Server) -> None:
    """A table that comes from a checkpoint has no history."""
    source.call("EMB.CHECKPOINT", "RESTORE", "start")


def sync(lab: Lab) -> list[Row]:
    """Adagrad pushes over TCP, paced at 500,000 rows a second, while `embstore sync --follow` feeds
    a second server. Both have their logs on, and all of them share this machine. Lag is the longest
    that any of a series of marked rows took to be read on the target."""
    times_us: dict[bool, list[float]] = {False: [], True: []}
    delays_s, rates = [], []
    with (
        lab.own_embstore(1, logged=True) as source,
        lab.own_embstore(1, logged=True) as target,
        lab.trainable(source, TABLE),
        Driver(lab, replace(over_tcp(source, "push"), flags=("--optimizer", TABLE))) as driver,
        ThreadPoolExecutor(1) as pool,
    ):
        source.call("EMB.CHECKPOINT", "SAVE", "start")
        for followed in in_turns([False, True], lab.settings.long_rounds):
            _forget_follower(source)
            with _following(lab, source, target) if followed else nullcontext():
                for server in source, target:
                    server.wait_until(server.is_settled)
                note(f"dim {lab.dim}, {'followed' if followed else 'alone'}")
                driver.warm_up()
                times_us[followed].append(_paced_turn(lab, driver)[0])
                # A turn of its own, since polling the target takes time from the pushes.
                if followed:
                    turn = pool.submit(_paced_turn, lab, driver)
                    delays_s.append(_delay_s(lab, source, target))
                    while not turn.done():
                        delays_s.append(_delay_s(lab, source, target))
                    rates.append(turn.result()[1])
    alone_us, followed_us = median(times_us[False]), median(times_us[True])
    has_target = lab.dim == 16
    return [
        Row("Lag", lab.dim, "s", max(delays_s), Target(most=1 if has_target else None)),
        Row("The least pace kept meanwhile", lab.dim, "k rows/s", min(rates) / 1e3, Target()),
        Row(
            "A push while followed",
            lab.dim,
            "us",
            followed_us,
            Target(least_ratio=0.87 if has_target else None),
            peer=Figure(alone_us, "not followed"),
            lower_is_better=True,
        ),
    ]
