"""Matrix factorization, and one training loop for either kind of embedding layer."""

from dataclasses import dataclass, field

import torch
import torch.distributed as dist
from ratings import Ratings
from torch import Tensor, nn
from tqdm import tqdm

DIM = 17  # a bias, then 16 factors
BATCH = 1024
LR = 0.01
L2 = 0.1


def affinity(users: Tensor, movies: Tensor) -> Tensor:
    return users[..., 0] + movies[..., 0] + (users[..., 1:] * movies[..., 1:]).sum(-1)


class Recommender(nn.Module):
    def __init__(self, users: nn.Module, movies: nn.Module, mean_stars: Tensor) -> None:
        super().__init__()
        self.users = users
        self.movies = movies
        self.base = nn.Parameter(mean_stars)

    def forward(self, batch: Ratings) -> tuple[Tensor, Tensor]:
        """The mean squared error, and the mean squared length of the rows."""
        users, movies = self.users(batch.users), self.movies(batch.movies)
        errors = self.base + affinity(users, movies) - batch.stars
        return errors.square().mean(), (users.square() + movies.square()).sum(-1).mean()


@dataclass
class History:
    name: str
    losses: list[float] = field(default_factory=list)  # of each step
    held_out: list[float] = field(default_factory=list)  # the RMSE after each epoch


@dataclass(frozen=True)
class Task:
    known: Ratings
    held_out: Ratings
    epochs: int


def train(name: str, model: Recommender, sparse: torch.optim.Optimizer, task: Task) -> History:
    """`sparse` trains the embeddings. Under torch.distributed each rank takes part of a batch."""
    rank, ranks = (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)
    wrapped = nn.parallel.DistributedDataParallel(model) if ranks > 1 else model
    dense = torch.optim.SGD([model.base], LR)
    history = History(name)
    steps = task.epochs * (len(task.known.stars) // BATCH)
    with tqdm(desc=name, total=steps, unit="step", disable=rank != 0) as progress:
        for epoch in range(task.epochs):
            model.train()
            for batch in task.known.batches(BATCH, seed=epoch):
                model.zero_grad()
                error, size = wrapped(batch.take(slice(rank, None, ranks)))
                (error + L2 * size).backward()
                sparse.step()
                dense.step()
                history.losses.append(error.item())
                progress.update()
            model.eval()
            with torch.no_grad():
                history.held_out.append(model(task.held_out)[0].sqrt().item())
            progress.set_postfix(rmse=f"{history.held_out[-1]:.4f}")
    return history
