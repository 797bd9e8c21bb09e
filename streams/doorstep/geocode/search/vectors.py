"""GeoGround's embeddings of the known places, in a FAISS index."""

import math
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from doorstep.arrays import Floats, Ints

# Below this many places, an exact search is as quick as an approximate one.
EXACT_SEARCH_LIMIT = 4096
PROBES = 8


class VectorIndex:
    def __init__(self, index: Any) -> None:
        self._index = index
        if (lists := faiss.try_extract_index_ivf(index)) is not None:
            lists.nprobe = PROBES
            lists.make_direct_map()

    @classmethod
    def build(cls, vectors: Floats) -> "VectorIndex":
        count, width = vectors.shape
        lists = f"IVF{math.isqrt(count)}," if count > EXACT_SEARCH_LIMIT else ""
        index = faiss.index_factory(width, f"{lists}SQfp16", faiss.METRIC_INNER_PRODUCT)
        index.train(vectors[: 40 * math.isqrt(count) + 40])
        index.add(vectors)
        return cls(index)

    @classmethod
    def load(cls, path: Path) -> "VectorIndex":
        return cls(faiss.read_index(str(path)))

    def save(self, path: Path) -> None:
        faiss.write_index(self._index, str(path))

    def search(self, queries: Floats, count: int) -> list[Ints]:
        _, found = self._index.search(queries, count)
        return [entries[entries >= 0] for entries in found]

    def similarity(self, query: Floats, entries: Ints) -> Floats:
        cosines: Floats = self._index.reconstruct_batch(entries.astype(np.int64)) @ query
        return cosines
