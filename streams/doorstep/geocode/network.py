"""The geocoder's learned parts, run in numpy: they are too small to be worth a trip to Triton."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from doorstep.arrays import Array, Floats


class Networks:
    """Perceptrons by name, as torch saves a `Sequential` of linear layers with ReLU between."""

    def __init__(self, weights: dict[str, Array]) -> None:
        self.weights = weights
        self._layers: dict[str, list[tuple[Array, Array]]] = {}
        for key in sorted(weights):
            if key.endswith(".weight"):
                layer = weights[key].T.copy(), weights[key.removesuffix("weight") + "bias"]
                self._layers.setdefault(key.partition(".")[0], []).append(layer)

    @classmethod
    def load(cls, path: Path) -> "Networks":
        return cls(load_file(path))

    def __contains__(self, name: str) -> bool:
        return name in self._layers

    def run(self, name: str, inputs: Floats) -> Floats:
        values = inputs.reshape(-1, inputs.shape[-1])
        for depth, (weight, bias) in enumerate(self._layers[name]):
            values = (np.maximum(values, 0) if depth else values) @ weight + bias
        return values.reshape(*inputs.shape[:-1], -1)
