"""The searchable doors, with the ranker that chooses among them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
from safetensors.numpy import load_file, save_file

from doorstep.arrays import Array, Floats, Ints
from doorstep.earth import closeness, distance, to_xyz
from doorstep.geocode.network import Networks
from doorstep.geocode.search import Found
from doorstep.geocode.search.features import NO_ENTRY, Described, describe
from doorstep.geocode.search.lexical import LexicalIndex
from doorstep.geocode.search.vectors import VectorIndex

LEXICAL_CANDIDATES = 32
EMBEDDING_CANDIDATES = 8
# The text match alone ranks tolerably, which serves a history too small to train a ranker on.
COSINE_WEIGHT = 10.0
SEARCH_BATCH = 256


class Fusion(NamedTuple):
    """Weights of the ranker and the embedding, fitted on places that neither was trained on."""

    ranker: float = 1.0
    embedding: float = 0.0


class Scored(NamedTuple):
    described: Described
    ranker: Floats
    embedding: Floats


def usefulness(squared_m: Floats) -> Floats:
    """What an answer that far from the truth is worth, in training and in aggregation."""
    return 0.35 * closeness(squared_m, 150.0) + 0.65 * closeness(squared_m, 700.0)


def probabilities(scored: Scored, fusion: Fusion) -> Floats:
    scores = fusion.ranker * scored.ranker + fusion.embedding * scored.embedding
    odds: Floats = np.exp(scores - scores.max())
    return odds / float(odds.sum())


@dataclass
class Index:
    doors: Ints  # the id of the door that each entry stands for
    xyz: Floats
    lexical: LexicalIndex
    vectors: VectorIndex
    networks: Networks = field(default_factory=lambda: Networks({}))
    fusion: Fusion = field(default_factory=Fusion)

    @classmethod
    def load(cls, folder: Path) -> "Index":
        arrays = load_file(folder / "entries.safetensors")
        if "xyz" not in arrays:
            arrays |= _format_1_arrays(folder, arrays["rows"])
        return cls(
            arrays.pop("rows"),
            arrays.pop("xyz"),
            LexicalIndex.load(folder / "lexical.safetensors"),
            VectorIndex.load(folder / "vectors.faiss"),
            fusion=Fusion(*arrays.pop("fusion").tolist()),
            networks=Networks(arrays),
        )

    def save(self, folder: Path) -> None:
        arrays = {"rows": self.doors, "xyz": self.xyz, "fusion": np.array(self.fusion)}
        save_file(arrays | self.networks.weights, folder / "entries.safetensors")
        self.lexical.save(folder / "lexical.safetensors")
        self.vectors.save(folder / "vectors.faiss")

    def score(self, texts: Sequence[str], embeddings: Floats) -> list[Scored]:
        scored = []
        for start in range(0, len(texts), SEARCH_BATCH):
            queries = [self.lexical.query(text) for text in texts[start : start + SEARCH_BATCH]]
            embedded = embeddings[start : start + SEARCH_BATCH]
            by_text = self.lexical.search(queries, LEXICAL_CANDIDATES)
            by_vector = self.vectors.search(embedded, EMBEDDING_CANDIDATES)
            for query, embedding, *found in zip(queries, embedded, by_text, by_vector, strict=True):
                # Entry 0 stands in where both searches come back empty.
                entries = np.union1d(*found) if any(map(len, found)) else np.zeros(1, np.int64)
                described = describe(self.lexical, self.xyz, query, entries, NO_ENTRY)
                similarity = self.vectors.similarity(embedding, entries)
                ranked = _rank(described, self.networks)
                scored.append(Scored(described._replace(phrases=np.empty(0)), ranked, similarity))
        return scored

    def aggregate(self, scored: Scored) -> Found:
        """Climbs from the best-supported candidate to the middle of those that agree with it."""
        described = scored.described
        chances = probabilities(scored, self.fusion)
        support = usefulness(described.squared_m) @ chances
        points = self.xyz[described.entries]
        point = points[support.argmax()]
        for _ in range(3):
            squared_m = distance(points, point) ** 2
            pull = chances * closeness(squared_m, 700.0) / np.sqrt(squared_m + 40.0**2)
            point = pull @ points / pull.sum()

        order = np.argsort(-support * chances**0.25, kind="stable")
        parts = {
            "lexical": described.cosine,
            "embedding": scored.embedding,
            "ranker": scored.ranker - scored.ranker.max(),
            "probability": chances,
            "support": support,
        }
        # Candidates that disagree, and a poor best match, both mean a larger error.
        scatter = np.sqrt(distance(points, point) + 100) @ chances
        scale = scatter**2 * (1.3 - min(float(described.cosine @ chances), 1))
        ordered = {name: part[order] for name, part in parts.items()}
        return Found(point, float(scale), self.doors[described.entries[order]], ordered)


def _format_1_arrays(folder: Path, rows: Ints) -> dict[str, Array]:
    """Format 1 kept the points and the ranker in files that it shared with interpolation."""
    import pyarrow.parquet as pq

    places = pq.read_table(folder / "places.parquet", columns=["lat", "lon"])
    fusion = orjson.loads((folder / "calibration.json").read_bytes())["fusion"]
    return load_file(folder / "networks.safetensors") | {
        "xyz": to_xyz(places["lat"].to_numpy(), places["lon"].to_numpy())[rows],
        "fusion": np.array(Fusion(**fusion)),
    }


def _rank(described: Described, networks: Networks) -> Floats:
    scores: Floats = COSINE_WEIGHT * described.cosine
    if "ranker" not in networks:
        return scores
    pooled = np.zeros((len(scores), networks.weights["phrase.2.bias"].size), np.float32)
    if described.phrases.size:
        pooled = networks.run("phrase", described.phrases).sum(1)
    inputs = np.concatenate((described.candidates, pooled), 1)
    return scores + networks.run("ranker", inputs)[:, 0]
