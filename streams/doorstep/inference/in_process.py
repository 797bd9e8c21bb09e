"""Runs a bundle's models in this process, for work that has no Triton."""

import threading
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from doorstep.common.arrays import Array, RunModel
from doorstep.inference import model_name
from doorstep.inference.order import OrderNetwork
from doorstep.inference.waiting import waited_for

BATCH = 1024


class InProcessModels:
    """Loads each model on first use: torch takes seconds to import, and may not be needed."""

    device = "cpu"

    def __init__(self, repository: Path, bundle_id: str) -> None:
        self._repository = repository
        self._bundle_id = bundle_id
        self._models: dict[str, RunModel] = {}
        self._loading = threading.Lock()

    def run(self, role: str, *inputs: Array) -> tuple[Array, ...]:
        return waited_for(lambda: self.model(role)(*inputs))

    def model(self, role: str) -> RunModel:
        with self._loading:
            if role not in self._models:
                self._models[role] = self._load(role)
        return self._models[role]

    def _load(self, role: str) -> RunModel:
        weights = self._repository.with_name("models") / role
        if role == "order":
            return OrderNetwork(weights)
        if role == "geoground":
            from doorstep.inference.geoground import CompactNetwork, is_compact

            if is_compact(weights):
                return CompactNetwork(weights)
        folder = self._repository / model_name(role, self._bundle_id)
        return partial(run_module, load_torchscript(folder / "1" / "model.pt"))


def load_torchscript(path: Path) -> Any:
    import torch

    with warnings.catch_warnings():
        # Triton's PyTorch backend serves TorchScript, so the deprecated API is the one we need.
        warnings.filterwarnings("ignore", message=".*torch.jit.*")
        module = torch.jit.load(path, map_location="cpu").eval()  # type: ignore[no-untyped-call]
    if getattr(module, "prefers_bfloat16", False) and has_native_bfloat16():
        module.to(torch.bfloat16)
    return module


def has_native_bfloat16() -> bool:
    import torch

    # Elsewhere bfloat16 is emulated, and slower than float32.
    return bool(torch.cpu._is_avx512_bf16_supported())


def run_module(module: Any, *inputs: Array) -> tuple[Array, ...]:
    import torch

    results = []
    # The optimizer recompiles for each new shape, which costs small models more than it saves.
    with torch.inference_mode(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
        for start in range(0, max(len(inputs[0]), 1), BATCH):
            outputs = module(*(torch.tensor(array[start : start + BATCH]) for array in inputs))
            results.append(outputs if isinstance(outputs, tuple) else (outputs,))
    return tuple(
        np.concatenate([part.numpy() for part in parts]) for parts in zip(*results, strict=True)
    )
