"""Builds the search's indexes, and trains its ranker on their own doors, each left out in turn."""

import math
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn

from doorstep.arrays import Array, Floats, Ints, Mask
from doorstep.earth import distance, to_degrees
from doorstep.geocode.network import Networks
from doorstep.geocode.search import Search
from doorstep.geocode.search.features import (
    CANDIDATE_FEATURES,
    MAX_PHRASES,
    PHRASE_FEATURES,
    describe,
)
from doorstep.geocode.search.index import (
    COSINE_WEIGHT,
    LEXICAL_CANDIDATES,
    SEARCH_BATCH,
    Fusion,
    Index,
    probabilities,
    usefulness,
)
from doorstep.geocode.search.lexical import LexicalIndex
from doorstep.geocode.search.vectors import VectorIndex
from doorstep_training.geocoder.networks import MIN_EXAMPLES, fit, perceptron

MAX_QUERIES = 10_000
# Doors on numbered streets seldom come to the ranker, so they get a smaller say in it.
MAX_NUMBERED_QUERIES = 1000
MIN_FUSION_QUERIES = 50
POOLED = 8


def build_search(
    doors: Ints,
    texts: Sequence[str],
    xyz: Floats,
    is_numbered: Mask,
    embed_points: Callable[[Floats], Floats],
    *,
    seed: int,
    effort: float,
    ranker_from: Search | None = None,
) -> Search:
    """The first four have an entry for each door. `ranker_from` saves training a ranker again."""
    order = np.random.default_rng(seed).permutation(len(doors))
    texts, xyz = [texts[row] for row in order], xyz[order]
    vectors = VectorIndex.build(embed_points(to_degrees(xyz)))
    index = Index(doors[order], xyz, LexicalIndex.build(texts), vectors)
    if ranker_from:
        index.networks, index.fusion = ranker_from.index.networks, ranker_from.index.fusion
    else:
        index.networks = Networks(_train_ranker(index, texts, is_numbered[order], effort))
    return Search(index)


def tune_search(search: Search, texts: Sequence[str], embeddings: Floats, truth: Floats) -> None:
    """Weighs the ranker against the embedding, on addresses that neither has seen."""
    if len(texts) < MIN_FUSION_QUERIES:
        return
    index = search.index
    scored = index.score(texts, embeddings)
    worth = [
        usefulness(distance(index.xyz[each.described.entries], true) ** 2)
        for each, true in zip(scored, truth, strict=True)
    ]

    def likelihood(fusion: Fusion) -> float:
        pairs = zip(scored, worth, strict=True)
        return sum(math.log(probabilities(each, fusion) @ value + 0.01) for each, value in pairs)

    index.fusion = max(
        map(Fusion._make, product((0.6, 0.8, 1.0), (0.0, 2.0, 4.0, 8.0))), key=likelihood
    )


def _ranker_examples(index: Index, texts: list[str], entries: Ints) -> list[Tensor]:
    shape = (len(entries), LEXICAL_CANDIDATES)
    candidates = np.zeros((*shape, CANDIDATE_FEATURES), np.float32)
    phrases = np.zeros((*shape, MAX_PHRASES, PHRASE_FEATURES), np.float16)
    has_phrase = np.zeros((len(entries), 1, MAX_PHRASES, 1), np.float32)
    prior, worth = np.full(shape, -1e4, np.float32), np.zeros(shape, np.float32)
    lexical, xyz = index.lexical, index.xyz
    for start in range(0, len(entries), SEARCH_BATCH):
        batch = entries[start : start + SEARCH_BATCH]
        queries = [lexical.query(texts[row], is_entry=True) for row in batch]
        searches = zip(batch, queries, lexical.search(queries, LEXICAL_CANDIDATES + 1), strict=True)
        for example, (entry, query, found) in enumerate(searches, start):
            found = found[found != entry][:LEXICAL_CANDIDATES]
            if len(found):
                described = describe(lexical, xyz, query, found, without=entry)
                count, phrase_count, _ = described.phrases.shape
                candidates[example, :count] = described.candidates
                phrases[example, :count, :phrase_count] = described.phrases
                has_phrase[example, :, :phrase_count] = 1
                prior[example, :count] = COSINE_WEIGHT * described.cosine
                worth[example, :count] = usefulness(distance(xyz[found], xyz[entry]) ** 2)
    return [torch.from_numpy(array) for array in (candidates, phrases, has_phrase, prior, worth)]


def _train_ranker(
    index: Index, texts: list[str], is_numbered: Mask, effort: float
) -> dict[str, Array]:
    """Sees no embeddings: GeoGround has memorized these places, and would look infallible."""
    free, numbered = np.flatnonzero(~is_numbered), np.flatnonzero(is_numbered)
    entries = np.concatenate((free[:MAX_QUERIES], numbered[:MAX_NUMBERED_QUERIES]))
    if len(entries) < MIN_EXAMPLES:
        return {}
    entries = entries[: max(MIN_EXAMPLES, math.ceil(effort * MAX_QUERIES))]
    candidates, phrases, has_phrase, prior, worth = _ranker_examples(index, texts, entries)
    phrase = perceptron(PHRASE_FEATURES, 24, POOLED, start_at_zero=False)
    ranker = perceptron(CANDIDATE_FEATURES + POOLED, 32, 1, start_at_zero=True)

    def loss_of(batch: Tensor) -> Tensor:
        pooled = (phrase(phrases[batch].float()) * has_phrase[batch]).sum(2)
        scores = prior[batch] + ranker(torch.cat((candidates[batch], pooled), 2))[..., 0]
        loss: Tensor = -((scores.softmax(1) * worth[batch]).sum(1) + 0.01).log().mean()
        return loss

    steps = math.ceil(min(effort, 2) * min(1500, 12 * len(entries) / 48))
    modules = nn.ModuleDict({"ranker": ranker, "phrase": phrase})
    return fit(modules, loss_of, len(entries), 48, steps)
