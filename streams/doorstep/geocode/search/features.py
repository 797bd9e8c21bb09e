"""Describes each candidate for the ranker: how its text matches, and what else is around it.

The strongest evidence is spatial. If the other places that mention "Ambience Mall" crowd around a
candidate, it is likely to be right whether or not its own text mentions the mall.

New features go last. A ranker reads as many as it was trained on, so older bundles keep working.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from doorstep.arrays import Floats, Ints
from doorstep.earth import closeness
from doorstep.geocode.search.lexical import LexicalIndex, Query
from doorstep.geocode.search.words import NEXT_NUMBER, STEM

SCALES_M = (120.0, 500.0, 2000.0)
# The most phrases that are read from a query, rarest first, and the doors sampled for each.
LIMITS, FORMAT_1_LIMITS = (40, 40), (24, 96)
PHRASE_FEATURES = 38
NO_ENTRY = -1


class Entries(NamedTuple):
    """The searchable doors, in random order."""

    lexical: LexicalIndex
    xyz: Floats
    density: Floats  # door, scale: how many doors lie around it


class Described(NamedTuple):
    entries: Ints
    cosine: Floats
    squared_m: Floats  # between each two candidates
    candidates: Floats  # candidate, feature
    phrases: Floats  # phrase of the query, candidate, feature


def squared_metres(first: Floats, second: Floats) -> Floats:
    return np.asarray(cdist(first, second, "sqeuclidean"), np.float32)


def describe(doors: Entries, query: Query, entries: Ints, without: int = NO_ENTRY) -> Described:
    """`without` is the query's own entry, when training treats a known place as a new one."""
    cosine, shared = doors.lexical.compare(query, entries)
    squared_m = squared_metres(doors.xyz[entries], doors.xyz[entries])
    density = doors.density[entries].T
    if without != NO_ENTRY:
        own = squared_metres(doors.xyz[[without]], doors.xyz[entries])[0]
        density = (density - [closeness(own, scale) for scale in SCALES_M]).clip(1)
    votes = np.exp(10 * (cosine - cosine.max()))
    votes /= votes.sum()
    near = np.array([closeness(squared_m, scale) for scale in SCALES_M])
    columns = (
        3 * cosine,
        5 * (cosine - cosine.max()),
        np.full(len(entries), 3 * cosine.max()),
        (shared > 0) @ query.weights / max(query.weights.sum(), 1e-6),
        3 * votes,
        *np.log1p(20 * np.abs(near @ votes - votes)),
        np.log(closeness(squared_m, 5.0).sum(1)) / 2,
        *np.log(near[:2].sum(2)) / 2,
        np.full(len(entries), len(query.phrases.words) / 10),
        *np.log(density) / 2 - 1,
        np.log(doors.lexical.norms[entries] + 1) - 3,
        np.full(len(entries), 3 * query.unknown),
        (shared > 1) @ query.weights / max(query.weights.sum(), 1e-6) * 3,
    )
    phrases = _phrase_features(doors, query, entries, shared, density, without)
    return Described(entries, cosine, squared_m, np.array(columns, np.float32).T, phrases)


def _phrase_features(
    doors: Entries, query: Query, entries: Ints, shared: Floats, density: Floats, without: int
) -> Floats:
    index, (words, lines, hashes, first, last, kinds) = doors.lexical, query.phrases
    positions = index.positions(hashes)
    columns = np.searchsorted(query.terms, positions)
    is_ours = np.append(query.terms, -2)[columns] == positions
    frequency = np.where(positions < 0, 0, index.frequency[positions])
    frequency -= (without != NO_ENTRY) & (is_ours | (kinds != NEXT_NUMBER)) & (positions >= 0)
    _, chosen = np.unique(positions, return_index=True)
    chosen = chosen[frequency[chosen] > 0]
    most, sample = LIMITS if index.by_line else FORMAT_1_LIMITS
    chosen = chosen[np.argsort(frequency[chosen], kind="stable")[:most]]
    if not len(chosen):
        return np.empty((0, len(entries), 0), np.float32)

    others, owners = index.sample(positions[chosen], sample)
    belongs = np.zeros((len(chosen), len(others)), np.float32)
    belongs[owners, np.arange(len(others))] = others != without
    sampled = belongs.sum(1, keepdims=True).clip(1)
    squared_m = squared_metres(doors.xyz[others], doors.xyz[entries])
    near = np.array([belongs @ closeness(squared_m, scale) for scale in SCALES_M])
    share, count = near / sampled, frequency[chosen]
    theirs = np.vstack((shared.T, np.zeros(len(entries), "f")))[np.where(is_ours, columns, -1)]
    ours = np.where(is_ours, np.append(query.counts, 0)[columns] - 1, 0)[chosen]
    first, last, kinds, times = first[chosen], last[chosen], kinds[chosen], theirs[chosen]
    is_number = np.array([word.isdigit() for word in words])
    start, end = lines.searchsorted(lines[first]), lines.searchsorted(lines[last], "right") - 1

    table = np.empty((PHRASE_FEATURES, len(chosen), len(entries)), np.float32)
    table[:3] = np.log(share + 0.01) / 2 + 1
    table[3:6] = np.log1p(near)
    table[6:9] = np.sqrt(share.max(2, keepdims=True))
    table[9:12] = times > 0, times > 1, times * ours[:, None] / 2
    table[12:-5] = np.array(
        [
            ours,
            np.log(count) / 3,
            1 / count,
            last > first,
            is_number[first] | is_number[last],
            first / len(words),
            np.log1p([*map(len, words)])[first] - 1.5,
            kinds == STEM,
            kinds == NEXT_NUMBER,
            is_number[first],
            last > first + 1,
            lines[first] != lines[last],
            first == start,
            last == end,
            *(lines[-1] - lines[last] == np.arange(3)[:, None]),
            # A line that opens with a common word, such as "Near", is a landmark.
            *np.log1p(frequency[np.array((first, last, start, end))]) / 3,
        ],
        np.float32,
    )[..., None]
    # How many of the doors around the candidate use the phrase.
    table[-5:-2] = np.log(share * count[:, None].astype("f") / density[:, None] + 0.01) / 2 + 1
    # A candidate with "Block" but not "5 Block" is in another block.
    table[-2:] = theirs[np.array((first, last))] > 0
    return table.transpose(1, 2, 0)
