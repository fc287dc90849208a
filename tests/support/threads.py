"""Running clients against each other."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager


def together(work, arguments):
    """Calls `work` on each argument, all at once, and returns the results."""
    arguments = list(arguments)
    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(work, arguments))


@contextmanager
def meanwhile(*steps):
    """Repeats each step on a thread of its own while the block runs, and at least once."""
    done = threading.Event()

    def repeat(step):
        step()
        while not done.is_set():
            step()

    with ThreadPoolExecutor(len(steps)) as pool:
        futures = [pool.submit(repeat, step) for step in steps]
        try:
            yield
        finally:
            done.set()
        for future in futures:
            future.result()
