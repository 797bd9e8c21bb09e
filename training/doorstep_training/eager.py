"""Runs a model that has not been exported yet through the interface that serving uses."""

import numpy as np
import torch
from torch import nn

from doorstep.arrays import Array, RunModel

BATCH = 1024


def runner(model: nn.Module) -> RunModel:
    model = model.cpu().eval()

    @torch.inference_mode()
    def run(*inputs: Array) -> tuple[Array, ...]:
        results = []
        for start in range(0, len(inputs[0]), BATCH):
            outputs = model(*(torch.from_numpy(array[start : start + BATCH]) for array in inputs))
            results.append(outputs if isinstance(outputs, tuple) else (outputs,))
        return tuple(np.concatenate(parts) for parts in zip(*results, strict=True))

    return run
