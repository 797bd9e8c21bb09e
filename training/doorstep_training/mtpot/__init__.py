"""MTPOT: an ensemble of one-layer transformers, spread along the Pareto front."""

from pathlib import Path

import torch

from doorstep_training.mtpot.network import Mtpot
from doorstep_training.saving.weights import load_weights

__all__ = ["Mtpot", "example_inputs", "load"]


def load(folder: Path) -> Mtpot:
    return load_weights(folder, Mtpot)


def example_inputs(model: Mtpot, batch: int, length: int) -> tuple[torch.Tensor, ...]:
    return (torch.arange(batch * length).view(batch, length) % model.embedding.num_embeddings,)
