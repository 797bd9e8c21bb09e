"""One country's rows in one source: columns that are mapped from disk, and a trie over them."""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any

import marisa_trie
import numpy as np
import orjson

from doorstep.address.countries import Country, country_rules
from doorstep.address.text.tokens import Memo, folded_words
from doorstep.arrays import Array
from doorstep.gazetteer.rows import BLOCK_SIZE, Centre, Door, Layer, Place, Street, Town, point_of

Columns = Mapping[str, Array]
_LAYERS = tuple(Layer)


class Key(StrEnum):
    """The first character of a key in the trie, which says what rows it leads to."""

    CITY = "c"
    CITY_ALIAS = "a"  # the Timonium of Lutherville Timonium
    POSTCODE = "z"
    STREET = "s"
    STEM = "m"  # a street without its type
    PROPER_NAME = "p"  # a street or locality from its first distinctive word
    LANDMARK = "b"
    LINE = "l"  # a street with its town, as it is printed
    DOOR = "d"  # a door that is on no numbered street
    WHOLE_POSTCODE = "w"
    UNITS = "u"
    AREA = "r"
    NEAR_WORD = "n"
    SKELETON = "k"


# The table whose `is_public` column hides a key's rows from strangers. Other keys hide them all.
_SHOWN_BY = dict.fromkeys((Key.CITY, Key.CITY_ALIAS, Key.POSTCODE), "places")
_SHOWN_BY |= dict.fromkeys((Key.STREET, Key.STEM, Key.PROPER_NAME, Key.LINE), "streets")
_SHOWN_BY[Key.LANDMARK] = "landmarks"
_SHOWN_BY |= dict.fromkeys((Key.NEAR_WORD, Key.SKELETON), "words")


class Texts:
    """A column of texts, stored as the lines of one UTF-8 buffer."""

    def __init__(self, lines: Array, starts: Array | None) -> None:
        self._lines = lines.data
        if starts is None:
            starts = np.concatenate(([0], np.flatnonzero(lines == ord("\n")) + 1))
        self._starts = starts.data

    def __getitem__(self, row: int) -> str:
        return str(self._lines[self._starts[row] : self._starts[row + 1] - 1], "utf-8")

    def between(self, start: int = 0, end: int = -1) -> list[str]:
        return str(self._lines[self._starts[start] : self._starts[end]], "utf-8").split("\n")[:-1]


def map_columns(folder: Path) -> Columns:
    """All are mapped at once, so they outlive a bundle that is replaced."""
    return {
        path.stem: np.load(path, mmap_mode="r").view(np.ndarray) for path in folder.glob("*.npy")
    }


def save_columns(columns: Columns, folder: Path) -> None:
    folder.mkdir(parents=True)
    for name, column in columns.items():
        np.save(folder / f"{name}.npy", column)


class Store:
    """Rows become objects only when they are asked for, so opening costs the same at any size.

    A public store shows only what a stranger may see: no door but a reference's.
    """

    def __init__(self, columns: Columns, *, is_public: bool = False) -> None:
        self.columns, self.is_public = columns, is_public
        self.facts: dict[str, Any] = orjson.loads(columns["facts"].tobytes())
        self.values: Memo[str, Any] = Memo(lambda name: columns[name].data)
        self.texts: Memo[str, Texts] = Memo(lambda n: Texts(columns[n], columns.get(f"{n}.starts")))
        self._trie = marisa_trie.Trie().map(columns["trie"].data)
        self.rows = Memo(self.find, 1 << 17)
        self.place = Memo(self._place)
        self.street = Memo(self._street)

    @cached_property
    def country(self) -> Country:
        return country_rules(self.facts["country"], self.facts["is_number_first"])

    def count(self, table: str) -> int:
        return len(self.columns[f"{table}.layer"])

    def find(self, key: str) -> Sequence[int]:
        """`rows` remembers its answers, and this is for keys that seldom come twice."""
        if (number := self._trie.get(key)) is None:
            return ()
        starts = self.values["postings.starts"]
        rows = tuple(self.values["postings"][starts[number] : starts[number + 1]].tolist())
        if self.is_public:
            table = _SHOWN_BY.get(Key(key[0]))
            return [row for row in rows if table and self.values[f"{table}.is_public"][row]]
        return rows

    def has_prefix(self, prefix: str) -> bool:
        return next(self._trie.iterkeys(prefix), None) is not None

    def keys_from(self, prefix: str) -> Iterator[str]:
        """The keys that start with it, for completion."""
        return (key for key in self._trie.iterkeys(prefix) if self.rows[key])

    def places(self, key: str) -> list[Place]:
        return [self.place[row] for row in self.rows[key]]

    def _place(self, row: int) -> Place:
        values, texts = self.values, self.texts
        city = texts["places.city"][row]
        town = Town(
            self.country.city_key(folded_words(city)),
            texts["places.state"][row],
            texts["places.postcode"][row],
        )
        return Place(
            row, _LAYERS[values["places.layer"][row]], town, city, values["places.is_town"][row],
            values["places.addresses"][row],
            point_of(values["places.lat"][row], values["places.lon"][row]),
            values["places.spread_m"][row],
        )  # fmt: skip

    def _street(self, row: int) -> Street:
        values = self.values
        start, end = values["streets.doors"][row : row + 2]
        numbers = values["doors.number"][start:end].tolist()
        has_doors = True
        if self.is_public:
            layers = values["doors.is_reference"][start:end]
            listed = [number for number, layer in zip(numbers, layers, strict=True) if layer]
            blocks = sorted({number - number % BLOCK_SIZE for number in numbers})
            numbers = listed or [n for block in blocks for n in (block, block + BLOCK_SIZE - 1)]
            has_doors = bool(listed)
        return Street(
            row, _LAYERS[values["streets.layer"][row]], self.texts["streets.name"][row],
            self.place[values["streets.place"][row]], values["streets.addresses"][row],
            start, tuple(numbers), has_doors,
        )  # fmt: skip

    def door(self, row: int) -> Door:
        values = self.values
        return Door(
            _LAYERS[values["doors.layer"][row]],
            point_of(values["doors.lat"][row], values["doors.lon"][row]),
            values["doors.spread_m"][row],
            values["doors.fixes"][row],
            self.texts["postcodes"][values["doors.postcode"][row]],
        )

    def doors_of(self, street: Street) -> tuple[list[int], tuple[float, float] | None]:
        """Its doors' numbers and its middle door's point, to be coarsened before any is shown."""
        start, end = self.values["streets.doors"][street.row : street.row + 2]
        middle = self.door((start + end) // 2).point if end > start else None
        return self.values["doors.number"][start:end].tolist(), middle

    def house(self, row: int) -> str:
        """A door's number as its key has it: 12a, 38-40."""
        return self.texts["houses"][self.values["doors.house"][row]]

    def stems(self, place: int) -> tuple[list[str], list[int]]:
        """Each way to spell the stem of each of a place's streets, and that street's row."""
        start, end = self.values["places.stems"][place : place + 2]
        stems = self.texts["stems.text"].between(start, end)
        streets: list[int] = self.values["stems.street"][start:end].tolist()
        if self.is_public:
            shown = [at for at, row in enumerate(streets) if self.values["streets.is_public"][row]]
            return [stems[at] for at in shown], [streets[at] for at in shown]
        return stems, streets

    def centre(self, kind: str, name: str, state: str = "") -> Centre | None:
        """Where the history's addresses in an area lie."""
        values = self.values
        for row in self.rows[f"{Key.AREA}{kind}/{name}"]:
            if not state or self.texts["areas.state"][row] in ("", state.casefold()):
                point = values["areas.lat"][row], values["areas.lon"][row]
                return Centre(point, values["areas.spread_m"][row], kind, Layer.HISTORY)
        return None
