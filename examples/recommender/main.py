"""Trains a recommender three times from the same start, and compares the results: on
torch.nn.Embedding, on embstore, and in two ranks while a third process serves recommendations."""

import argparse
import gc
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.managers import SyncManager
from pathlib import Path
from threading import Event

import ratings
import torch
import torch.distributed as dist
from torch import Tensor, nn

import embstore
import embstore.torch
from training import BATCH, DIM, LR, History, Recommender, Task, affinity, train

RANKS = 2


def tables(store: embstore.Store) -> list[embstore.Table]:
    """Every process may ask for them: the first one creates them."""
    options = {"init": ("normal", 0, 0.05), "optimizer": "adam", "lr": LR}
    return [store.create(name, DIM, dtype="f32", **options) for name in ("users", "movies")]


def on_embstore(name: str, store: embstore.Store, task: Task) -> History:
    users, movies = (embstore.torch.Embedding(table) for table in tables(store))
    model = Recommender(users, movies, task.known.stars.mean())
    return train(name, model, embstore.torch.Optimizer(model), task)


class InProcess(nn.Module):
    """torch.nn.Embedding with the table's initial values. It needs every id beforehand."""

    def __init__(self, table: embstore.Table, ids: Tensor) -> None:
        super().__init__()
        self.vocabulary = ids.unique()
        rows = torch.from_numpy(table.peek(self.vocabulary))
        self.rows = nn.Embedding(len(rows), DIM, sparse=True, _weight=rows)

    def forward(self, ids: Tensor) -> Tensor:
        rows: Tensor = self.rows(torch.searchsorted(self.vocabulary, ids))
        return rows


def on_pytorch(store: embstore.Store, task: Task) -> History:
    users, movies = (
        InProcess(table, torch.cat([task.known[column], task.held_out[column]]))
        for column, table in enumerate(tables(store))
    )
    adam = torch.optim.SparseAdam([users.rows.weight, movies.rows.weight], LR)
    model = Recommender(users, movies, task.known.stars.mean())
    return train("torch.nn.Embedding", model, adam, task)


def run_rank(rank: int, meeting: str, store: embstore.Store, task: Task) -> History:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", meeting, world_size=RANKS, rank=rank)
    try:
        return on_embstore(f"embstore, {RANKS} ranks", store, task)
    finally:
        gc.collect()  # PyTorch can deadlock if a DistributedDataParallel outlives its group
        dist.destroy_process_group()


def recommend(store: embstore.Store, user: int, candidates: Tensor, done: Event) -> str:
    """Ranks every movie for a user, again and again, from the rows as they are being trained."""
    torch.set_num_threads(1)
    users, movies = (embstore.torch.Embedding(table).eval() for table in tables(store))
    seconds: list[float] = []
    while not done.wait(0.01) or not seconds:
        start = time.perf_counter()
        with torch.no_grad():
            scores = affinity(users(torch.tensor(user)), movies(candidates))
        best = candidates[scores.topk(min(5, len(scores))).indices]
        seconds.append(time.perf_counter() - start)
    return (
        f"Served {len(seconds)} rankings of {len(candidates)} movies from "
        f"{'shared memory' if store.is_mapped else 'the socket'}, in a median of "
        f"{1000 * sorted(seconds)[len(seconds) // 2]:.1f} ms. For user {user}: {best.tolist()}"
    )


def in_ranks(store: embstore.Store, task: Task) -> History:
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        SyncManager(ctx=spawn) as manager,
        ProcessPoolExecutor(RANKS + 1, spawn) as workers,
    ):
        done = manager.Event()
        user, candidates = int(task.known.users[0]), task.known.movies.unique()
        serving = workers.submit(recommend, store, user, candidates, done)
        try:
            meeting = Path(folder, "meeting").as_uri()
            ranks = [workers.submit(run_rank, rank, meeting, store, task) for rank in range(RANKS)]
            histories = [rank.result() for rank in ranks]
        finally:
            done.set()
        print(serving.result())
    histories[0].losses = torch.tensor([one.losses for one in histories]).mean(0).tolist()
    return histories[0]


def report(histories: list[History]) -> None:
    print(f"{'':20} held-out RMSE   largest difference in a step's loss")
    for history in histories:
        gap = max(abs(a - b) for a, b in zip(history.losses, histories[0].losses, strict=True))
        print(f"{history.name:20} {history.held_out[-1]:13.5f}   {gap:.1e}")


def draw(histories: list[History], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((8, 2.8), layout="constrained")
    steps, epochs = figure.subplots(1, 2)
    # The curves coincide, so each is drawn thinner than the one beneath it.
    styles = [("#c4c4c4", 5, "-"), ("#0072b2", 2, "-"), ("#e69f00", 1, "--")]
    for history, (color, width, dashes) in zip(histories, styles, strict=True):
        style = {"color": color, "linewidth": width, "linestyle": dashes, "label": history.name}
        window = min(10, len(history.losses))
        smooth = torch.tensor(history.losses).unfold(0, window, window).mean(1)
        steps.plot(range(window, len(history.losses) + 1, window), smooth, **style)
        epochs.plot(range(1, len(history.held_out) + 1), history.held_out, **style)
    steps.set(title="Training loss (MSE, mean of 10 steps)", xlabel="step")
    epochs.set(title="Held-out error (RMSE, stars)", xlabel="epoch")
    epochs.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ratings", type=Path, help="a CSV with userId, movieId and rating")
    parser.add_argument("--epochs", type=int, default=4, help="(default: %(default)s)")
    parser.add_argument("--chart", type=Path, help="draw the curves here; needs matplotlib")
    options = parser.parse_args()
    if options.epochs < 1:
        parser.error(f"--epochs: expected 1 or more, got {options.epochs}")
    try:
        data = ratings.read(options.ratings).shuffled(seed=0)
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    if (count := len(data.stars)) < 2 * BATCH:
        sys.exit(f"{options.ratings}: expected at least {2 * BATCH} ratings, got {count}")
    tenth = count // 10
    task = Task(data.take(slice(tenth, None)), data.take(slice(tenth)), options.epochs)

    torch.set_num_threads(1)
    with embstore.serve() as store:
        histories = [on_pytorch(store, task), on_embstore("embstore", store, task)]
    with embstore.serve() as store:
        histories.append(in_ranks(store, task))
    report(histories)
    if options.chart:
        draw(histories, options.chart)


if __name__ == "__main__":
    main()
