"""An inverted index over the words, word pairs and character n-grams of known places."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.sparse import csr_array

from doorstep.arrays import Array, Floats, Ints
from doorstep.geocode.search.words import NEXT_NUMBER, PHRASE_BIT, Phrases, phrase_hash, phrases_of

# A term lists no more places than this, so a query's cost doesn't grow with the history.
MAX_POSTINGS = 300
MAX_REPEATS = 3
RARE_SHARE = 0.05
GRAM_WEIGHT = 0.5


def _terms_of(phrases: Phrases) -> tuple[Array, Array]:
    """Sorted hashes, and how often each comes: people repeat the name that matters most."""
    codes = np.frombuffer(f" {''.join(phrases.words)} ".encode("utf-32-le"), np.uint32)
    grams = ((codes[:-3] * 1009 + codes[1:-2]) * 1009 + codes[2:-1]) * 1009 + codes[3:]
    terms = np.concatenate((grams % PHRASE_BIT, phrases.hashes[phrases.kinds != NEXT_NUMBER]))
    hashes, counts = np.unique(terms, return_counts=True)
    return hashes, np.minimum(counts, MAX_REPEATS).astype(np.uint8)


class Query(NamedTuple):
    phrases: Phrases
    terms: Ints  # those that the index holds, as sorted positions in it
    counts: Ints
    unknown: float  # how much of the text no entry has
    weights: Floats  # times a place's counts, over its norm, they sum to the cosine


class LexicalIndex:
    """Entries must come in random order: a term's first postings then sample it fairly."""

    def __init__(self, arrays: dict[str, Array]) -> None:
        self._arrays = arrays
        self._terms, self.frequency = arrays["terms"], arrays["frequency"]
        self.norms = arrays["norms"]
        self.by_line = "by_line" in arrays
        self.size = len(self.norms)
        postings = arrays["postings"]
        self._inverted = csr_array(
            (arrays["posting_counts"] / self.norms[postings], postings, arrays["posting_starts"]),
            shape=(len(self._terms), self.size),
        )

    @classmethod
    def build(cls, texts: Sequence[str]) -> "LexicalIndex":
        """Needs at least one text."""
        hashes, counts = zip(
            *(_terms_of(phrases_of(text, by_line=True)) for text in texts), strict=True
        )
        starts = np.cumsum([0, *map(len, hashes)])
        terms, forward = np.unique(np.concatenate(hashes), return_inverse=True)
        forward, forward_counts = forward.astype(np.int32), np.concatenate(counts)
        matrix = csr_array((forward_counts, forward, starts), shape=(len(texts), len(terms)))
        by_term = matrix.tocsc()
        frequency = np.diff(by_term.indptr)
        posted = np.arange(by_term.nnz) - np.repeat(by_term.indptr[:-1], frequency) < MAX_POSTINGS
        squared_norms = matrix.power(2) @ _weights(terms, frequency, len(texts)) ** 2
        arrays = {
            "by_line": np.ones(1, bool),
            "terms": terms,
            "frequency": frequency.astype(np.int32),
            "norms": np.sqrt(squared_norms).clip(1e-6).astype(np.float32),
            "forward": forward,
            "forward_counts": forward_counts,
            "forward_starts": starts,
            "postings": by_term.indices[posted].astype(np.int32),
            "posting_counts": by_term.data[posted],
            "posting_starts": np.cumsum([0, *frequency.clip(max=MAX_POSTINGS)], dtype=np.int32),
        }
        return cls(arrays)

    @classmethod
    def load(cls, path: Path) -> "LexicalIndex":
        return cls(load_file(path))

    def save(self, path: Path) -> None:
        save_file(self._arrays, path)

    def positions(self, hashes: Array) -> Ints:
        """Where each hash is among the terms, or -1."""
        found = np.searchsorted(self._terms, hashes).clip(max=len(self._terms) - 1)
        return np.where(self._terms[found] == hashes, found, -1)

    def has_rare(self, words: list[str]) -> bool:
        """Whether any of these words is rare enough to point at a neighbourhood."""
        positions = self.positions(np.array([*map(phrase_hash, words)], np.uint32))
        frequency = self.frequency[positions[positions >= 0]]
        return bool((frequency <= max(3, RARE_SHARE * self.size)).any())

    def query(self, text: str, *, is_entry: bool = False) -> Query:
        """`is_entry` scores an indexed text as if the index lacked it, for training."""
        phrases = phrases_of(text, by_line=self.by_line)
        hashes, counts = _terms_of(phrases)
        positions = self.positions(hashes)
        frequency = np.where(positions >= 0, self.frequency[positions] - is_entry, 0)
        rarity = _weights(hashes, frequency, self.size)
        weights = counts * rarity**2 / max(float(np.linalg.norm(counts * rarity)), 1e-6)
        held = frequency > 0
        unknown = float(weights[~held].sum() / max(weights.sum(), 1e-6))
        return Query(phrases, positions[held], counts[held], unknown, weights[held])

    def search(self, queries: Sequence[Query], count: int) -> list[Ints]:
        """The best entries for each query, in no order."""
        starts = np.cumsum([0, *(len(query.terms) for query in queries)], dtype=np.int32)
        terms = np.concatenate([query.terms for query in queries]).astype(np.int32)
        weights = np.concatenate([query.weights for query in queries])
        shape = (len(queries), len(self._terms))
        scores = csr_array((weights, terms, starts), shape=shape) @ self._inverted
        found = []
        for start, end in pairwise(scores.indptr.tolist()):
            entries = scores.indices[start:end]
            if len(entries) > count:
                entries = entries[np.argpartition(-scores.data[start:end], count)[:count]]
            found.append(entries)
        return found

    def compare(self, query: Query, entries: Ints) -> tuple[Floats, Floats]:
        """Each entry's cosine with the query, and how often it has each of the query's terms."""
        spots, owners = _spans(self._arrays["forward_starts"], entries)
        theirs = self._arrays["forward"][spots]
        shared = np.zeros((len(entries), len(query.terms)), np.float32)
        if len(query.terms):
            columns = np.searchsorted(query.terms[:-1], theirs)
            same = query.terms[columns] == theirs
            shared[owners[same], columns[same]] = self._arrays["forward_counts"][spots[same]]
        return shared @ query.weights / self.norms[entries], shared

    def sample(self, terms: Ints, most: int) -> tuple[Ints, Ints]:
        """Up to `most` entries for each term, and the place in `terms` that each came from."""
        spots, owners = _spans(self._arrays["posting_starts"], terms, most)
        return self._arrays["postings"][spots], owners


def _weights(hashes: Array, frequency: Ints, entries: int) -> Floats:
    rarity = np.log((entries + 2) / (frequency + 1))
    weights: Floats = np.where(hashes >= PHRASE_BIT, rarity, GRAM_WEIGHT * rarity)
    return weights.astype(np.float32)


def _spans(starts: Ints, rows: Ints, most: int = 2**31 - 1) -> tuple[Ints, Ints]:
    """Every position in some rows of a compressed matrix, and which of `rows` each is in."""
    lengths = np.minimum(starts[rows + 1] - starts[rows], most)
    owners = np.repeat(np.arange(len(rows)), lengths)
    first = starts[rows] - lengths.cumsum() + lengths
    return first[owners] + np.arange(len(owners)), owners
