"""The searchable doors, with the ranker that chooses among them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
from safetensors.numpy import load_file, save_file

from doorstep.arrays import Array, Floats, Ints
from doorstep.earth import closeness, distance, to_xyz
from doorstep.geocode.network import Networks
from doorstep.geocode.search import Found
from doorstep.geocode.search.features import SCALES_M, Described, Entries, describe
from doorstep.geocode.search.lexical import LexicalIndex
from doorstep.geocode.search.mixture import best_point, kernel_logits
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
    ranker: Floats  # candidate, kernel
    embedding: Floats


def probabilities(scored: Scored, fusion: Fusion) -> Floats:
    scores = fusion.ranker * scored.ranker + fusion.embedding * scored.embedding[:, None]
    odds: Floats = np.exp(scores - scores.max())
    return odds / float(odds.sum())


@dataclass
class Index:
    doors: Ints  # the id of the door that each entry stands for
    entries: Entries
    vectors: VectorIndex
    networks: Networks = field(default_factory=lambda: Networks({}))
    fusion: Fusion = field(default_factory=Fusion)

    @classmethod
    def load(cls, folder: Path) -> "Index":
        arrays = load_file(folder / "entries.safetensors")
        if "xyz" not in arrays:
            arrays |= _format_1_arrays(folder, arrays["rows"])
        lexical = LexicalIndex.load(folder / "lexical.safetensors")
        return cls(
            arrays.pop("rows"),
            Entries(lexical, arrays.pop("xyz"), arrays.pop("density")),
            VectorIndex.load(folder / "vectors.faiss"),
            fusion=Fusion(*arrays.pop("fusion").tolist()),
            networks=Networks(arrays),
        )

    def save(self, folder: Path) -> None:
        lexical, xyz, density = self.entries
        arrays = {
            "rows": self.doors,
            "xyz": xyz,
            "density": density,
            "fusion": np.array(self.fusion),
        }
        save_file(arrays | self.networks.weights, folder / "entries.safetensors")
        lexical.save(folder / "lexical.safetensors")
        self.vectors.save(folder / "vectors.faiss")

    def score(self, texts: Sequence[str], embeddings: Floats) -> list[Scored]:
        scored, lexical = [], self.entries.lexical
        for start in range(0, len(texts), SEARCH_BATCH):
            queries = [lexical.query(text) for text in texts[start : start + SEARCH_BATCH]]
            embedded = embeddings[start : start + SEARCH_BATCH]
            by_text = lexical.search(queries, LEXICAL_CANDIDATES)
            by_vector = self.vectors.search(embedded, EMBEDDING_CANDIDATES)
            for query, embedding, *found in zip(queries, embedded, by_text, by_vector, strict=True):
                # Entry 0 stands in where both searches come back empty.
                entries = np.union1d(*found) if any(map(len, found)) else np.zeros(1, np.int64)
                described = describe(self.entries, query, entries)
                similarity = self.vectors.similarity(embedding, entries)
                ranked = _rank(described, self.networks)
                scored.append(Scored(described._replace(phrases=np.empty(0)), ranked, similarity))
        return scored

    def aggregate(self, scored: Scored) -> Found:
        described, weights = scored.described, probabilities(scored, self.fusion)
        chances, squared_m = weights.sum(1), described.squared_m
        support = (
            0.35 * closeness(squared_m, 150.0) + 0.65 * closeness(squared_m, 700.0)
        ) @ chances
        points = self.entries.xyz[described.entries]
        if "mixture" in self.networks:
            point, scale_m = best_point(weights, points, squared_m)
        else:
            point, scale_m = _consensus(chances, points, points[support.argmax()], described.cosine)
        parts = {
            "lexical": described.cosine,
            "embedding": scored.embedding,
            "ranker": scored.ranker.max(1) - scored.ranker.max(),
            "probability": chances,
            "support": support,
        }
        order = np.argsort(-support * chances**0.25, kind="stable")
        ordered = {name: part[order] for name, part in parts.items()}
        return Found(point, scale_m, self.doors[described.entries[order]], ordered)


def _consensus(
    chances: Floats, points: Floats, point: Floats, cosine: Floats
) -> tuple[Floats, float]:
    """Climbs to the middle of the candidates that agree: for format 1, and for a tiny history."""
    for _ in range(3):
        squared_m = distance(points, point) ** 2
        pull = chances * closeness(squared_m, 700.0) / np.sqrt(squared_m + 40.0**2)
        point = pull @ points / pull.sum()
    # Candidates that disagree, and a poor best match, both mean a larger error.
    scatter = np.sqrt(distance(points, point) + 100) @ chances
    return point, float(scatter**2 * (1.3 - min(float(cosine @ chances), 1)))


def _format_1_arrays(folder: Path, rows: Ints) -> dict[str, Array]:
    """Format 1 kept the points and the ranker in files that it shared with interpolation."""
    import pyarrow.parquet as pq

    places = pq.read_table(folder / "places.parquet", columns=["lat", "lon"])
    fusion = orjson.loads((folder / "calibration.json").read_bytes())["fusion"]
    return load_file(folder / "networks.safetensors") | {
        "xyz": to_xyz(places["lat"].to_numpy(), places["lon"].to_numpy())[rows],
        "density": np.ones((len(rows), len(SCALES_M))),
        "fusion": np.array(Fusion(**fusion)),
    }


def _rank(described: Described, networks: Networks) -> Floats:
    scores: Floats = COSINE_WEIGHT * described.cosine[:, None]
    if "ranker" not in networks:
        return scores
    phrase_width = networks.weights["phrase.0.weight"].shape[1]
    pooled = np.zeros((len(scores), networks.weights["phrase.2.bias"].size), np.float32)
    if described.phrases.size:
        pooled = networks.run("phrase", described.phrases[..., :phrase_width]).sum(0)
    width = networks.weights["ranker.0.weight"].shape[1] - pooled.shape[1]
    ranked = networks.run("ranker", np.concatenate((described.candidates[:, :width], pooled), 1))
    ranked[:, :1] += scores
    if "mixture" in networks:
        ranked = kernel_logits(np, partial(networks.run, "mixture"), ranked, described.squared_m)
    return ranked
