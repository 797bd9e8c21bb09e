"""Whether addresses in one neighbourhood sit together in a vector space."""

from collections.abc import Callable, Sequence
from typing import Any

import h3
import numpy as np
from sklearn.metrics import silhouette_score

from doorstep_training.history import History

RESOLUTION = 7  # cells of about 5 km²
_SAMPLE = 2000


def silhouette(vectors_of: Callable[[Sequence[str]], Any], located: History) -> float | None:
    """From -1 to 1, by cosine distance, with the true point's H3 cell as the cluster."""
    _, rows = np.unique(located.address, return_index=True)
    sample = located.take(np.random.default_rng(0).permutation(rows)[:_SAMPLE])
    cells = [h3.latlng_to_cell(*at, RESOLUTION) for at in zip(sample.lat, sample.lon, strict=True)]
    if not 1 < len(set(cells)) < len(cells):
        return None
    return float(silhouette_score(vectors_of(sample.address.tolist()), cells, metric="cosine"))
