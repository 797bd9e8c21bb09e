"""Writes a bundle's Triton model repository: each saved model, scripted, with its configuration."""

import importlib
import warnings
from importlib.resources import files
from pathlib import Path

import torch
from torch import nn

from doorstep.bundle import MODEL_REPOSITORY
from doorstep.inference import model_name


def roles_in(bundle: Path) -> list[str]:
    return sorted(config.parent.name for config in bundle.glob("models/*/config.json"))


def load_model(bundle: Path, role: str) -> nn.Module:
    model: nn.Module = importlib.import_module(f"doorstep_training.{role}").load(
        bundle / "models" / role
    )
    return model


def export_models(bundle: Path, bundle_id: str) -> None:
    for role in roles_in(bundle):
        folder = bundle / MODEL_REPOSITORY / model_name(role, bundle_id)
        (folder / "1").mkdir(parents=True)
        config = files("doorstep") / "assets" / "triton_models" / role / "config.pbtxt"
        (folder / "config.pbtxt").write_text(config.read_text())
        with warnings.catch_warnings():
            # Triton's PyTorch backend serves TorchScript, so the deprecated API is the one we need.
            warnings.filterwarnings("ignore", message=".*torch.jit.*")
            torch.jit.script(load_model(bundle, role)).save(folder / "1" / "model.pt")
