"""Builds the search's indexes, and trains its ranker on their own doors, each left out in turn."""

import math
from collections.abc import Callable, Sequence
from itertools import product, repeat
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn

from doorstep.arrays import Array, Floats, Ints, Mask
from doorstep.earth import closeness, distance, to_degrees
from doorstep.geocode.network import Networks
from doorstep.geocode.search import Search
from doorstep.geocode.search.features import SCALES_M, Entries, describe
from doorstep.geocode.search.index import (
    COSINE_WEIGHT,
    LEXICAL_CANDIDATES,
    SEARCH_BATCH,
    Fusion,
    Index,
    probabilities,
)
from doorstep.geocode.search.lexical import LexicalIndex
from doorstep.geocode.search.mixture import AGREEMENT_M, WIDTHS_M, kernel_logits
from doorstep.geocode.search.vectors import VectorIndex
from doorstep_training.geocoder.networks import MIN_EXAMPLES, fit, perceptron

MAX_QUERIES = 10_000
# Doors on numbered streets seldom come to the ranker, so they get a smaller say in it.
MAX_NUMBERED_QUERIES = 1000
MIN_FUSION_QUERIES = 50
POOLED = 12
NOTES = 6
HIDDEN = 32
BATCH = 16
EPOCHS = 14
MAX_STEPS = 4000
PHRASE_DROPOUT = 0.1
DENSITY_NEIGHBOURS = 256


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
    index = Index(doors[order], Entries(LexicalIndex.build(texts), xyz, _density(xyz)), vectors)
    if ranker_from:
        index.networks, index.fusion = ranker_from.index.networks, ranker_from.index.fusion
    else:
        index.networks = Networks(_train_ranker(index.entries, texts, is_numbered[order], effort))
    return Search(index)


def tune_search(search: Search, texts: Sequence[str], embeddings: Floats, truth: Floats) -> None:
    """Weighs the ranker against the embedding, on addresses that neither has seen."""
    if len(texts) < MIN_FUSION_QUERIES:
        return
    index = search.index
    scored = index.score(texts, embeddings)
    misses = [
        distance(index.entries.xyz[each.described.entries], true) ** 2
        for each, true in zip(scored, truth, strict=True)
    ]

    def likelihood(fusion: Fusion) -> float:
        weights = (probabilities(each, fusion) for each in scored)
        return sum(map(math.log, map(_likelihood, weights, misses, repeat(WIDTHS_M))))

    choices = product((0.8, 0.9, 1.0), (0.0, 1.0, 2.0, 4.0, 8.0))
    index.fusion = max(map(Fusion._make, choices), key=likelihood)


def _likelihood(weights: Any, squared_miss_m: Any, widths_m: Any) -> Any:
    """The mixture's density at the true point. The floor keeps a wild fix from steering the fit."""
    kernels = closeness(squared_miss_m[..., None], widths_m) / widths_m**2
    return (weights * kernels).sum((-2, -1)) + 1e-11


def _density(xyz: Floats) -> Floats:
    """Counts the nearest doors only, and as though the rest lay no closer than the last of them."""
    tree, parts = KDTree(xyz), []
    for start in range(0, len(xyz), 10_000):
        metres = tree.query(xyz[start : start + 10_000], DENSITY_NEIGHBOURS)[0]
        parts.append(np.stack([closeness(metres**2, scale).sum(1) for scale in SCALES_M], 1))
    return np.concatenate(parts, dtype=np.float32)


class Examples(NamedTuple):
    candidates: Tensor
    prior: Tensor
    offsets: Tensor  # of each candidate, from the true point
    phrases: list[Tensor]


def _examples(doors: Entries, texts: list[str], entries: Ints) -> Examples:
    rows, phrases = [], []
    for start in range(0, len(entries), SEARCH_BATCH):
        batch = entries[start : start + SEARCH_BATCH]
        queries = [doors.lexical.query(texts[row], is_entry=True) for row in batch]
        searches = doors.lexical.search(queries, LEXICAL_CANDIDATES + 1)
        for entry, query, found in zip(batch, queries, searches, strict=True):
            found = found[found != entry][:LEXICAL_CANDIDATES]
            if len(found) and (seen := describe(doors, query, found, entry)).phrases.size:
                # A short list is filled up with copies that can't be chosen.
                full = np.arange(LEXICAL_CANDIDATES) % len(found)
                prior = COSINE_WEIGHT * seen.cosine[full]
                prior[len(found) :] = -1e4
                rows.append(
                    (seen.candidates[full], prior, doors.xyz[found[full]] - doors.xyz[entry])
                )
                phrases.append(torch.from_numpy(seen.phrases[:, full]).half())
    columns = (np.array([row[at] for row in rows], np.float32) for at in range(3))
    features, priors, offsets = map(torch.from_numpy, columns)
    return Examples(features, priors, offsets, phrases)


def _train_ranker(
    doors: Entries, texts: list[str], is_numbered: Mask, effort: float
) -> dict[str, Array]:
    """Sees no embeddings: GeoGround has memorized these places, and would look infallible."""
    free, numbered = np.flatnonzero(~is_numbered), np.flatnonzero(is_numbered)
    entries = np.concatenate((free[:MAX_QUERIES], numbered[:MAX_NUMBERED_QUERIES]))
    examples = _examples(
        doors, texts, entries[: max(2 * MIN_EXAMPLES, math.ceil(effort * MAX_QUERIES))]
    )
    return _fit_ranker(examples, effort) if len(examples.prior) >= MIN_EXAMPLES else {}


def _fit_ranker(examples: Examples, effort: float) -> dict[str, Array]:
    candidates, prior, offsets, phrases = examples
    phrase = perceptron(phrases[0].shape[2], HIDDEN, POOLED, start_at_zero=False)
    for weight in phrase[-1].parameters():
        weight.data *= 0.1  # Dozens of phrases are summed.
    ranker = perceptron(candidates.shape[2] + POOLED, HIDDEN, 1 + NOTES, start_at_zero=True)
    heard = (len(AGREEMENT_M) + 2) * (1 + NOTES)
    mixture = perceptron(heard, HIDDEN, len(WIDTHS_M), start_at_zero=False)
    widths_m = torch.from_numpy(WIDTHS_M)

    def loss_of(batch: Tensor) -> Tensor:
        chosen = [phrases[row] for row in batch.tolist()]
        owners = torch.repeat_interleave(torch.tensor([*map(len, chosen)]))
        kept = torch.rand(len(owners)) > PHRASE_DROPOUT
        each = phrase(torch.cat(chosen)[kept].float()) / (1 - PHRASE_DROPOUT)
        pooled = torch.zeros(len(batch), *each.shape[1:]).index_add(0, owners[kept], each)
        ranked = ranker(torch.cat((candidates[batch], pooled), 2))
        ranked = ranked + nn.functional.pad(prior[batch, :, None], (0, NOTES))
        squared_m = torch.cdist(offsets[batch], offsets[batch]).square()
        logits = kernel_logits(torch, mixture, ranked, squared_m)
        weights = logits.flatten(1).softmax(1).view_as(logits)
        loss: Tensor = -_likelihood(weights, offsets[batch].square().sum(2), widths_m).log().mean()
        return loss

    steps = math.ceil(min(effort, 2) * min(MAX_STEPS, EPOCHS * len(prior) / BATCH))
    modules = nn.ModuleDict({"ranker": ranker, "phrase": phrase, "mixture": mixture})
    return fit(modules, loss_of, len(prior), BATCH, steps)
