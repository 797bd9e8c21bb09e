"""The places that may be offered: streets and localities, each with its town."""

from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import csr_array

from doorstep.arrays import Floats, Ints
from doorstep.completion.words import DIRECTIONS, NO_BLOCK, key_of, spaced_words

SCHEMA = pa.schema(
    [
        ("lines", pa.list_(pa.string())),
        ("city", pa.string()),
        ("state", pa.string()),
        ("postcode", pa.string()),
        ("follows_number", pa.bool_()),
        ("lat", pa.float32()),
        ("lon", pa.float32()),
        ("blocks", pa.list_(pa.int16())),
        ("doors", pa.list_(pa.int32())),
        ("tokens", pa.list_(pa.int32())),
    ]
)
# What a door in another hundred-block says about this one, beside 1 for a door in the same.
NEXT_BLOCK = 0.15
ANY_BLOCK = 0.001
UNNUMBERED = 0.05
# A key this short is within one slip of too many places for a guess to help.
SHORTEST_WITH_TYPO = 4
LETTERS_BETWEEN_TYPOS = 4
_LAST_CHARACTER = chr(0x10FFFF)


class Place(NamedTuple):
    """What neighbours' addresses have in common. A missing part is empty."""

    lines: tuple[str, ...]  # streets, then localities
    city: str
    state: str
    postcode: str
    follows_number: bool  # as in the US, where the street comes straight after the house number

    @property
    def town(self) -> str:
        region = f"{self.state} {self.postcode}".strip()
        return (", " if self.state else " ").join(filter(None, (self.city, region)))

    @property
    def text(self) -> str:
        return ", ".join(filter(None, (*self.lines, self.town)))

    @property
    def parts(self) -> tuple[str, ...]:
        return (*self.lines, self.city, self.state, self.postcode)

    @property
    def key(self) -> str:
        return "".join(map(key_of, self.parts))

    def answers(self, other: "Place") -> bool:
        """Whether it is the other place, with any city, state or postcode that that one lacks."""
        parts = zip(other[1:4], self[1:4], strict=True)
        return self.lines == other.lines and all(part in ("", own) for part, own in parts)

    def begins_with(self, words: str) -> bool:
        """Letter for letter and space for space, where keys allow for abbreviations."""
        return "".join(map(spaced_words, self.parts)).startswith(words)


class Places:
    """A table of places in the order of their keys, so that a prefix is a range of rows."""

    def __init__(self, table: pa.Table) -> None:
        columns = (table[name].to_pylist() for name in Place._fields)
        places = [Place(tuple(lines), *rest) for lines, *rest in zip(*columns, strict=True)]
        keys = [place.key for place in places]
        order = sorted(range(len(keys)), key=keys.__getitem__)
        table = table.take(pa.array(order, pa.int64()))
        self.places = [places[row] for row in order]
        self.keys = [keys[row] for row in order]
        self.names = {name for place in places for name in (*place.lines, place.city) if name}
        self.name_keys = set(map(key_of, self.names))
        self.postcodes = np.array([place.postcode for place in self.places], dtype=str)
        self.follows_number = np.array([place.follows_number for place in self.places], dtype=bool)
        first_words = (place.text.partition(" ")[0].lower() for place in self.places)
        self.opens_with_direction = np.array([word in DIRECTIONS for word in first_words], bool)
        self.points = np.column_stack([table["lat"].to_numpy(), table["lon"].to_numpy()])
        self._tokens = table["tokens"].combine_chunks()
        blocks, doors = table["blocks"].combine_chunks(), table["doors"].combine_chunks()
        self._doors = csr_array(
            (doors.values.to_numpy(), blocks.values.to_numpy(), blocks.offsets.to_numpy()),
            shape=(len(places), NO_BLOCK + 1),
            dtype=np.float64,
        )
        self.doors: Floats = self._doors.sum(axis=1)

    @classmethod
    def load(cls, path: Path) -> "Places":
        return cls(pq.read_table(path))

    def tokens(self, rows: Ints) -> list[list[int]]:
        """Each place's word pieces, as far as it takes to tell it from every other place."""
        return list(self._tokens.take(rows).to_pylist())

    def popularity(self, rows: Ints, block: int) -> Floats:
        """The logarithm of how many doors each place has in and around a hundred-block."""
        if block == NO_BLOCK:
            return np.log(self.doors[rows])
        gap = np.abs(np.arange(NO_BLOCK + 1) - block)
        weight = ANY_BLOCK + NEXT_BLOCK / np.maximum(gap, 1) ** 2
        weight[block], weight[NO_BLOCK] = 1, UNNUMBERED
        return np.asarray(np.log(self._doors[rows] @ weight))

    def starting_with(self, key: str) -> range:
        return range(bisect_left(self.keys, key), bisect_left(self.keys, key + _LAST_CHARACTER))

    def nearly_starting_with(self, key: str, typos: int) -> Iterator[range]:
        """The rows that start with the key once that many slips, at most, are undone."""
        if len(key) >= SHORTEST_WITH_TYPO:
            yield from self._undo_typos(key, 0, typos)

    def _undo_typos(self, key: str, start: int, typos: int) -> Iterator[range]:
        for at in range(start, len(key)):
            if not self.starting_with(key[:at]):
                return
            for edited in self._edits(key[:at], key[at:]):
                if rows := self.starting_with(edited):
                    yield rows
                elif typos > 1:
                    yield from self._undo_typos(edited, at + 1 + LETTERS_BETWEEN_TYPOS, typos - 1)

    def _edits(self, stem: str, rest: str) -> Iterator[str]:
        """The ways to undo one slip just after the stem. Digits are taken as typed."""
        letters = [letter for letter in self._next_characters(stem) if letter.isalpha()]
        yield from (stem + letter + rest for letter in letters)
        if rest[0].isalpha():
            yield stem + rest[1:]
            yield from (stem + letter + rest[1:] for letter in letters if letter != rest[0])
            if rest[1:2].isalpha():
                yield stem + rest[1] + rest[0] + rest[2:]

    def _next_characters(self, stem: str) -> Iterator[str]:
        rows = self.starting_with(stem)
        row = bisect_left(self.keys, stem + "\0")
        while row < rows.stop:
            character = self.keys[row][len(stem)]
            yield character
            row = bisect_left(self.keys, stem + character + _LAST_CHARACTER)
