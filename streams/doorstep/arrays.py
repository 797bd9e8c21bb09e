"""Short names for the array types that the stages pass to each other."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

# One model: arrays in, arrays out, each with the batch as its first dimension.
RunModel = Callable[..., tuple[Array, ...]]
