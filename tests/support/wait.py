"""Waiting on a condition rather than on the clock."""

import time

from support.build import TIMEOUT_S


def wait_until(condition, what="the condition"):
    """Polls `condition` and returns its first true result."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.002)
    return result
