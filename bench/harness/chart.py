"""The survey as a picture."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from .report import Row, by_group
from .servers import BenchError

# These read on a white page and on a dark one, so the picture has no background.
INK, MET, MISSED = "#78818b", "#2f81f7", "#e5622c"
STYLE = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
    "font.size": 11,
    "svg.hashsalt": "embstore",  # so that the same figures give the same file
}
LABELS = {
    "shm": "libembstore, shared memory",
    "unix": "libembstore, Unix socket",
    "tcp": "libembstore, TCP",
    "module": "libembstore, the module",
    "hiredis": "plain hiredis",
    "text": "text, as redis-cli sends it",
    "python": "Python",
    "pytorch": "PyTorch",
}


def draw(rows: Sequence[Row], path: Path) -> None:
    """A dot for each cell that has a ratio. The file's ending picks its format."""
    groups = by_group([row for row in rows if row.ratio])
    if not groups:
        raise BenchError("--chart: expected figures of the survey against Redis, got none")
    with rc_context(STYLE):
        figure = Figure((8.5, 1.4 + 0.42 * len(groups)), layout="constrained")
        axes = figure.subplots()
        dots = [
            (row.ratio, line + (i % 5 - 2) / 12, row.is_met)
            for line, members in enumerate(groups.values())
            for i, row in enumerate(members)
        ]
        for is_met, color, marker in ((True, MET, "o"), (False, MISSED, "X")):
            if places := [(x, y) for x, y, met in dots if met == is_met]:
                label = "on target" if is_met else "below its target"
                xs, ys = zip(*places, strict=True)
                axes.plot(xs, ys, marker, color=color, ms=7, mew=0, alpha=0.85, label=label)
        medians = [median(row.ratio or 0 for row in members) for members in groups.values()]
        axes.plot(medians, range(len(groups)), "|", color=INK, ms=22, mew=2, label="median")

        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}x")
        axes.set_xlabel("Speed against the best Redis on the same job")
        axes.set_yticks(range(len(groups)), [LABELS[name] for name in groups])
        axes.invert_yaxis()
        axes.axvline(1, color=INK, linewidth=1.2)
        axes.grid(axis="x", color=INK, alpha=0.25)
        axes.tick_params(which="both", length=0, labelbottom=True)
        axes.tick_params(which="minor", labelbottom=False)
        axes.spines[:].set_visible(False)
        figure.legend(loc="outside upper right", ncols=3, frameon=False, markerscale=0.9)
        metadata = {"Date": None, "Creator": None} if path.suffix == ".svg" else None
        figure.savefig(path, transparent=True, metadata=metadata)
