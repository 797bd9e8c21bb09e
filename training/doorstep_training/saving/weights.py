"""A model's lasting form: its constructor's arguments in JSON, and its weights in safetensors."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import orjson
from safetensors.torch import load_file, save_file
from torch import nn

Model = TypeVar("Model", bound=nn.Module)


def save_weights(folder: Path, model: nn.Module, arguments: Mapping[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_bytes(orjson.dumps(arguments, option=orjson.OPT_INDENT_2))
    weights = {name: value.cpu().contiguous() for name, value in model.state_dict().items()}
    save_file(weights, folder / "weights.safetensors")


def load_weights(folder: Path, build: Callable[..., Model]) -> Model:
    model = build(**orjson.loads((folder / "config.json").read_bytes()))
    model.load_state_dict(load_file(folder / "weights.safetensors"))
    return model.eval()
