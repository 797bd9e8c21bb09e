"""Short names for the array types that the stages pass to each other."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

# One model: arrays in, arrays out, each with the batch as its first dimension.
RunModel = Callable[..., tuple[Array, ...]]

# Columns as the compiled modules read them, one plain number at a time. Each name is a C type.
Uint8s: TypeAlias = "memoryview[int]"
Int32s: TypeAlias = "memoryview[int]"
Uint32s: TypeAlias = "memoryview[int]"
Int64s: TypeAlias = "memoryview[int]"
Float32s: TypeAlias = "memoryview[float]"
Float64s: TypeAlias = "memoryview[float]"
IntBuffer: TypeAlias = "memoryview[int]"
FloatBuffer: TypeAlias = "memoryview[float]"


def cells(column: Array) -> Any:
    """A flat view of an array, as one of the types above."""
    flat = np.ascontiguousarray(column).reshape(-1)
    return (flat.view(np.uint8) if flat.dtype == bool else flat).data
