"""Describes each candidate for the ranker: how its text matches, and what else is around it.

The strongest evidence is spatial. If the other places that mention "Ambience Mall" crowd around a
candidate, it is likely to be right whether or not its own text mentions the mall.
"""

from typing import NamedTuple

import numpy as np

from doorstep.arrays import Floats, Ints
from doorstep.earth import closeness
from doorstep.geocode.search.lexical import LexicalIndex, Query, phrases_of

SCALES_M = (120.0, 500.0, 2000.0)
MAX_PHRASES = 24
SAMPLE_PER_PHRASE = 96
PHRASE_FEATURES = 19
CANDIDATE_FEATURES = 12
NO_ENTRY = -1


class Described(NamedTuple):
    entries: Ints
    cosine: Floats
    squared_m: Floats  # between each two candidates
    candidates: Floats  # candidate, feature
    phrases: Floats  # candidate, phrase of the query, feature


def _squared_metres(first: Floats, second: Floats) -> Floats:
    first, second = first - first[0], second - first[0]
    squares = (first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T
    return np.asarray(np.abs(squares), np.float32)


def describe(
    index: LexicalIndex, xyz: Floats, query: Query, entries: Ints, without: int = NO_ENTRY
) -> Described:
    """`without` is the query's own entry, when training treats a known place as a new one."""
    cosine, shared = index.compare(query, entries)
    squared_m = _squared_metres(xyz[entries], xyz[entries])
    phrases = _phrase_features(index, xyz, query, entries, shared, without)

    votes = np.exp(10 * (cosine - cosine.max()))
    votes /= votes.sum()
    agreement = [closeness(squared_m, scale) @ votes - votes for scale in SCALES_M]
    columns = (
        3 * cosine,
        5 * (cosine - cosine.max()),
        np.full(len(entries), 3 * cosine.max()),
        (shared > 0) @ query.weights / max(query.weights.sum(), 1e-6),
        3 * votes,
        *(np.log1p(20 * np.abs(share)) for share in agreement),
        *(np.log(closeness(squared_m, scale).sum(1)) / 2 for scale in (5.0, *SCALES_M[:2])),
        np.full(len(entries), len(query.words) / 10),
    )
    return Described(entries, cosine, squared_m, np.stack(columns, 1, dtype=np.float32), phrases)


def _phrase_features(
    index: LexicalIndex, xyz: Floats, query: Query, entries: Ints, shared: Floats, without: int
) -> Floats:
    count = len(query.words)
    positions = index.positions(phrases_of(query.words))
    _, chosen = np.unique(positions, return_index=True)
    frequency = index.frequency[positions] - (without != NO_ENTRY)
    chosen = chosen[(positions[chosen] >= 0) & (frequency[chosen] > 0)]
    chosen = chosen[np.argsort(frequency[chosen], kind="stable")[:MAX_PHRASES]]
    terms = positions[chosen]
    features = np.empty((len(entries), len(terms), PHRASE_FEATURES), np.float32)
    if not len(terms):
        return features

    others, owners = index.sample(terms, SAMPLE_PER_PHRASE)
    belongs = np.zeros((len(others), len(terms)), np.float32)
    belongs[np.arange(len(others)), owners] = others != without
    sampled = belongs.sum(0).clip(1)
    squared_m = _squared_metres(xyz[entries], xyz[others])
    for column, scale in enumerate(SCALES_M):
        near = closeness(squared_m, scale) @ belongs
        features[..., column] = np.log(near / sampled + 0.01) / 2 + 1
        features[..., 3 + column] = np.log1p(near)
        features[..., 6 + column] = np.sqrt(near.max(0) / sampled)

    is_pair = chosen >= count
    first_word = chosen - count * is_pair
    is_number = np.array([word.isdigit() for word in query.words])
    columns = np.searchsorted(query.terms, terms)
    theirs, ours = shared[:, columns], query.counts[columns] - 1
    features[..., 9] = theirs > 0
    features[..., 10] = theirs > 1
    features[..., 11] = theirs * ours / 2
    features[..., 12:] = np.array(
        [
            ours,
            np.log(frequency[chosen]) / 3,
            1 / frequency[chosen],
            is_pair,
            is_number[first_word] | is_number[first_word + is_pair],
            first_word / count,
            np.log1p([len(query.words[word]) for word in first_word]) - 1.5,
        ]
    ).T
    return features
