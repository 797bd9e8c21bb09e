"""Geocodes free text: gathers candidates, ranks them, and aggregates those that agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file, save_file

from doorstep.address import Address, numbers_follow_streets
from doorstep.arrays import Floats, Ints
from doorstep.geocode.earth import closeness, distance
from doorstep.geocode.estimate import Estimate, Evidence
from doorstep.geocode.features import NO_ENTRY, Described, describe
from doorstep.geocode.lexical import LexicalIndex
from doorstep.geocode.network import Networks
from doorstep.geocode.vectors import VectorIndex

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


def search_text(address: Address) -> str:
    """Free text keeps its order and its repeats, which a key drops and the ranker reads."""
    return address.key if numbers_follow_streets(address.country) else address.standardized


def usefulness(squared_m: Floats) -> Floats:
    """What an answer that far from the truth is worth, in training and in aggregation."""
    return 0.35 * closeness(squared_m, 150.0) + 0.65 * closeness(squared_m, 700.0)


def probabilities(scored: Scored, fusion: Fusion) -> Floats:
    scores = fusion.ranker * scored.ranker + fusion.embedding * scored.embedding
    odds: Floats = np.exp(scores - scores.max())
    return odds / float(odds.sum())


@dataclass
class Retrieval:
    rows: Ints  # the place that each entry of the two indexes stands for
    xyz: Floats
    lexical: LexicalIndex
    vectors: VectorIndex

    @classmethod
    def load(cls, folder: Path, places_xyz: Floats) -> "Retrieval":
        rows = load_file(folder / "entries.safetensors")["rows"]
        lexical = LexicalIndex.load(folder / "lexical.safetensors")
        return cls(rows, places_xyz[rows], lexical, VectorIndex.load(folder / "vectors.faiss"))

    def save(self, folder: Path) -> None:
        save_file({"rows": self.rows}, folder / "entries.safetensors")
        self.lexical.save(folder / "lexical.safetensors")
        self.vectors.save(folder / "vectors.faiss")

    def score(self, texts: Sequence[str], embeddings: Floats, networks: Networks) -> list[Scored]:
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
                ranked = _rank(described, networks)
                scored.append(Scored(described._replace(phrases=np.empty(0)), ranked, similarity))
        return scored

    def aggregate(self, scored: Scored, fusion: Fusion) -> Estimate:
        """Climbs from the best-supported candidate to the middle of those that agree with it."""
        described = scored.described
        chances = probabilities(scored, fusion)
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
        evidence = Evidence(
            self.rows[described.entries[order]], {name: part[order] for name, part in parts.items()}
        )
        # Candidates that disagree, and a poor best match, both mean a larger error.
        scatter = np.sqrt(distance(points, point) + 100) @ chances
        scale = scatter**2 * (1.3 - min(float(described.cosine @ chances), 1))
        return Estimate(point, "locality", "retrieval", float(scale), evidence=evidence)


def _rank(described: Described, networks: Networks) -> Floats:
    scores: Floats = COSINE_WEIGHT * described.cosine
    if "ranker" not in networks:
        return scores
    pooled = np.zeros((len(scores), networks.weights["phrase.2.bias"].size), np.float32)
    if described.phrases.size:
        pooled = networks.run("phrase", described.phrases).sum(1)
    inputs = np.concatenate((described.candidates, pooled), 1)
    return scores + networks.run("ranker", inputs)[:, 0]
