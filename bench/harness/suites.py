"""Every suite. Its docstring is printed above its table."""

from collections.abc import Callable, Iterable

from . import (
    cluster,
    formats,
    python,
    queries,
    report,
    scale,
    serving,
    speed,
    storage,
    survey,
    training,
)
from .lab import Lab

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
# These run at the first dim alone.
AT_ONE_DIM = {"survey", "growth", "sync"}
SUITES_WITH_TORCH = {"layers", "pool", "push", "shm", "survey"}
