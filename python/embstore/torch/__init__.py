"""PyTorch layers whose rows live in embstore, and the optimizer that trains them.

layer = embstore.torch.Embedding(store.create("items", dim=64, optimizer="adam"))
optimizer = embstore.torch.Optimizer(layer)
"""

from ._checkpoint import checkpoints, live
from ._embedding import Embedding
from ._embedding_bag import EmbeddingBag
from ._optimizer import Optimizer

__all__ = ["Embedding", "EmbeddingBag", "Optimizer", "checkpoints", "live"]
