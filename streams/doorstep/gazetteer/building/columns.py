"""Turns a lexicon, with any doors and areas, into a store's columns and trie."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, dropwhile, islice
from typing import Any, NamedTuple

import marisa_trie
import msgspec
import numpy as np
import orjson

from doorstep.address.countries import Country, country_rules
from doorstep.address.format.keys import house_key, line_key
from doorstep.address.parse.street_names import stem_spellings, without_type
from doorstep.address.text.tokens import SKELETON, Memo, fold, folded_words
from doorstep.arrays import Array
from doorstep.gazetteer.building.lexicon import Lexicon, Tables
from doorstep.gazetteer.building.privacy import CONTACT, households_needed
from doorstep.gazetteer.rows import SHARED, Layer, Town
from doorstep.gazetteer.store import Key, Store
from doorstep.gazetteer.vocabulary import letter_runs, near_keys

# Raised when the columns or the keys change, so that older indexes are built again.
INDEX_VERSION = 1
LETTER_MODEL_WORDS = 20_000
SHORTEST_ALIAS = 5
DOOR_COLUMNS = {
    "street": np.int32, "number": np.int32, "house": np.int32, "postcode": np.int32,
    "lat": np.float64, "lon": np.float64, "spread_m": np.float32, "fixes": np.int32,
    "layer": np.uint8,
}  # fmt: skip


@dataclass
class Doors:
    """`street`, `house` and `postcode` index the lists. A street of -1 takes the next key."""

    columns: dict[str, Array] = field(
        default_factory=lambda: {name: np.zeros(0, kind) for name, kind in DOOR_COLUMNS.items()}
    )
    streets: Sequence[tuple[str, str, str, str]] = ()  # name, city, state, postcode
    houses: Sequence[str] = ()
    postcodes: Sequence[str] = ("",)
    keys: Sequence[str] = ()


class AreaRow(NamedTuple):
    name: str  # postcode/US/21204, city/US/md/towson or locality/IN/pune/aundh
    lat: float
    lon: float
    spread_m: float


def stamp(country: Country) -> str:
    """Changes with anything that an index's keys depend on."""
    return hashlib.sha256(msgspec.json.encode((INDEX_VERSION, country.rules))).hexdigest()[:16]


class Builder:
    def __init__(self, country: Country) -> None:
        self.country = country
        self.columns: dict[str, Array] = {}
        self.index: dict[str, list[int]] = defaultdict(list)
        self.facts: dict[str, Any] = {
            "country": country.code,
            "is_number_first": country.is_number_first,
            "stamp": stamp(country),
        }

    def add(self, table: str, dtype: Any, **columns: Iterable[Any]) -> None:
        for name, values in columns.items():
            values = values if isinstance(values, np.ndarray) else list(values)
            self.columns[f"{table}.{name}"] = np.ascontiguousarray(values, dtype)

    def add_texts(self, name: str, texts: Iterable[str]) -> None:
        lines = np.frombuffer("".join([f"{text}\n" for text in texts]).encode(), np.uint8)
        starts = np.concatenate(([0], np.flatnonzero(lines == ord("\n")) + 1))
        self.columns |= {name: lines, f"{name}.starts": starts.astype(np.uint32)}

    def add_towns(self, towns: Sequence[tuple[str, str, str]], **columns: Iterable[float]) -> None:
        for at, name in enumerate(("city", "state", "postcode")):
            self.add_texts(f"places.{name}", [town[at] for town in towns])
        self.add("places", np.float32, **columns)
        keys: Memo[str, str] = Memo(
            lambda city: self.country.city_key(folded_words(city)), len(towns) + 1
        )
        for row, (city, _, postcode) in enumerate(towns):
            for kind, key in ((Key.CITY, keys[city]), (Key.POSTCODE, postcode)):
                if key:
                    self.index[kind + key].append(row)

    def finish(self) -> Store:
        trie = marisa_trie.Trie(list(self.index))
        postings = [rows for _, rows in sorted(self.index.items(), key=lambda item: trie[item[0]])]
        self.columns["postings"] = np.fromiter(chain(*postings), np.int32)
        self.add("postings", np.int32, starts=np.cumsum([0, *map(len, postings)]))
        packed = trie.tobytes()
        # As whole words, so that it is aligned wherever it is loaded.
        self.columns["trie"] = np.frombuffer(packed + bytes(-len(packed) % 8), np.uint64)
        self.columns["facts"] = np.frombuffer(orjson.dumps(self.facts), np.uint8)
        return Store(self.columns)


def build(
    code: str, lexicon: Lexicon, doors: Doors | None = None, areas: Sequence[AreaRow] = ()
) -> Store:
    builder = _HistoryBuilder(country_rules(code, lexicon.tables.is_number_first), lexicon.tables)
    builder.add_doors(doors or Doors())
    public_words = builder.add_streets()
    builder.add_places(builder.add_areas(areas))
    builder.add_words(lexicon, public_words)
    builder.add_units()
    builder.add_landmarks()
    return builder.finish()


@dataclass(slots=True)
class _Place:
    city: str
    town: Town
    counts: tuple[float, float, float] = (0.0, 0.0, 0.0)
    is_public: bool = False


@dataclass(slots=True)
class _Street:
    name: str
    place: int
    addresses: float = 0.0
    numbers: Sequence[int] = ()
    households: int | None = None


class _HistoryBuilder(Builder):
    def __init__(self, country: Country, tables: Tables) -> None:
        super().__init__(country)
        self._tables = tables
        self._words = Memo(folded_words, 1 << 22)
        self._place_rows: dict[Town, int] = {}
        self._street_rows: dict[tuple[str, int], int] = {}
        self._places: list[_Place] = []
        self._streets: list[_Street] = []
        rows = [self._place(each.city, each.state, each.postcode) for each in tables.places]
        for row, each in zip(rows, tables.places, strict=True):
            self._places[row].counts = each.addresses, each.with_number, each.with_street
        for name in tables.names:
            street = self._streets[self._street(name.text, rows[name.place])]
            street.addresses += name.addresses
            street.numbers = [*street.numbers, *name.numbers]
            if name.households is not None:
                street.households = (street.households or 0) + name.households
        self.facts |= {"threshold": tables.threshold, "min_doors": tables.min_doors}
        self.facts["typo_model"] = tables.typo_model

    def _place(self, city: str, state: str, postcode: str) -> int:
        state = self.country.state_forms.get(fold(state), state)
        town = Town(self.country.city_key(self._words[city]), state, postcode.upper())
        if (row := self._place_rows.setdefault(town, len(self._places))) == len(self._places):
            self._places.append(_Place(_titled(city), town))
        return row

    def _street(self, name: str, place: int) -> int:
        key = self.country.name_key(self._words[name]), place
        if (row := self._street_rows.setdefault(key, len(self._streets))) == len(self._streets):
            self._streets.append(_Street(_titled(name), place))
        return row

    def add_doors(self, doors: Doors) -> None:
        """By street and number, one for each house, and after them those on no numbered street."""
        rows = [self._street(name, self._place(*town)) for name, *town in doors.streets]
        columns = dict(doors.columns)
        off_street = len(self._streets)
        columns["street"] = np.array([*rows, off_street], np.int32)[columns["street"]]
        houses: dict[str, int] = {}
        ids = [houses.setdefault(house_key(h, self.country), len(houses)) for h in doors.houses]
        columns["house"] = np.array([*ids, 0], np.int32)[columns["house"]]
        columns = self._with_unplaced_doors(columns, houses)
        street, house = columns["street"], columns["house"]
        order = np.lexsort((-columns["layer"].astype(np.int8), house, columns["number"], street))
        is_keyed = street == off_street
        order = np.concatenate((order[: len(order) - is_keyed.sum()], np.flatnonzero(is_keyed)))
        is_new = np.diff(street[order], prepend=-1) | np.diff(house[order], prepend=-1) != 0
        firsts = np.flatnonzero(is_new | is_keyed[order])
        is_reference = columns["layer"][order] == Layer.REFERENCE
        self.add("doors", bool, is_reference=np.logical_or.reduceat(is_reference, firsts))
        order = order[firsts]
        for name, kind in DOOR_COLUMNS.items():
            self.add("doors", kind, **{name: columns[name][order]})
        street = self.columns.pop("doors.street")
        self.add("streets", np.int32, doors=street.searchsorted(np.arange(off_street + 1)))
        self.add_texts("houses", houses or [""])
        self.add_texts("postcodes", doors.postcodes)
        for row, key in enumerate(doors.keys, len(order) - len(doors.keys)):
            self.index[Key.DOOR + key].append(row)
        postcodes = self.columns["doors.postcode"]
        for row in np.flatnonzero(np.array([*map(bool, doors.postcodes)])[postcodes]).tolist():
            self.index[Key.WHOLE_POSTCODE + doors.postcodes[postcodes[row]]].append(row)

    def _with_unplaced_doors(
        self, columns: dict[str, Array], houses: dict[str, int]
    ) -> dict[str, Array]:
        """A number that was delivered to with no point is a door all the same."""
        listed = np.array(
            [row << 32 | n for row, street in enumerate(self._streets) for n in street.numbers],
            np.int64,
        )
        placed = columns["street"].astype(np.int64) << 32 | columns["number"]
        new = np.setdiff1d(listed, placed) if len(listed) else listed  # It imports numpy.ma.
        numbers = new & 0xFFFFFFFF
        ids = [houses.setdefault(str(number), len(houses)) for number in numbers.tolist()]
        added: dict[str, Any] = {
            "street": new >> 32,
            "number": numbers,
            "house": ids,
            "layer": Layer.HISTORY,
        }
        added |= {"lat": np.nan, "lon": np.nan}
        return {
            name: np.concatenate(
                (columns[name], np.broadcast_to(added.get(name, 0), len(new)).astype(kind))
            )
            for name, kind in DOOR_COLUMNS.items()
        }

    def add_streets(self) -> set[str]:
        """Gives the words of the streets that strangers may see."""
        country, streets, starts = self.country, self._streets, self.columns["streets.doors"]
        references = np.diff(
            np.append(0, self.columns["doors.is_reference"].cumsum())[starts]
        ).tolist()
        stems: list[tuple[int, str, int]] = []
        spellings: Memo[str, set[str]] = Memo(
            lambda name: stem_spellings(self._words[name], country), 1 << 20
        )
        public_words: set[str] = set()
        is_public, shown_towns = [], self._shown_towns()
        households: Counter[str] = Counter()
        for (key, _), row in self._street_rows.items():
            households[key] += streets[row].households or 0
        for (key, _), row in self._street_rows.items():
            street, words = streets[row], self._words[streets[row].name]
            place, stem = self._places[street.place], without_type(words, country)
            self.index[Key.STREET + key].append(row)
            street.addresses = max(street.addresses, references[row])
            doors = int(starts[row + 1] - starts[row]) or street.addresses
            if street.households is not None:
                doors = households[key] if not country.has_numbered_streets else street.households
            needed = households_needed(street.name, words, country, has_type=bool(stem))
            is_shared = doors >= max(needed, self._tables.min_doors)
            is_shown = references[row] or (is_shared and shown_towns[street.place])
            is_public.append(bool(street.addresses and is_shown))
            if is_public[-1]:
                place.is_public = True
                public_words.update(words)
                proper = list(dropwhile(country.leading_words.__contains__, words))
                if 0 < len(proper) < len(words):
                    self.index[Key.PROPER_NAME + country.name_key(proper)].append(row)
            if street.addresses and stem:
                self.index[Key.STEM + country.name_key(stem)].append(row)
            if street.addresses and country.has_numbered_streets:
                stems += [(street.place, stem, row) for stem in spellings[street.name]]
                line = line_key(street.name, place.city, *place.town[1:], country)
                self.index[Key.LINE + line].append(row)
        for alias, name in self._tables.aliases.items():
            rows = self.index.get(Key.STREET + country.name_key(self._words[name]), [])
            self.index.setdefault(Key.STREET + country.name_key(self._words[alias]), rows)
        stems.sort()
        self.add_texts("stems.text", [stem for _, stem, _ in stems])
        self.add("stems", np.int32, street=[row for *_, row in stems])
        bounds = np.searchsorted([place for place, *_ in stems], range(len(self._places) + 1))
        self.add("places", np.int32, stems=bounds)
        self.add_texts("streets.name", [street.name for street in streets])
        self.add("streets", np.int32, place=[street.place for street in streets])
        self.add("streets", np.float32, addresses=[street.addresses for street in streets])
        self.add("streets", np.int32, households=[street.households or 0 for street in streets])
        self.add("streets", bool, is_public=is_public)
        is_listed = np.array(references) == np.diff(starts).clip(1)
        self.add("streets", np.uint8, layer=np.where(is_listed, Layer.REFERENCE, Layer.HISTORY))
        return public_words

    def _shown_towns(self) -> list[bool]:
        """A rare city may be a customer's name, unless it is the usual one for its postcode."""
        in_city: dict[str, float] = defaultdict(float)
        usual: dict[str, str] = {}
        for place in sorted(self._places, key=lambda place: place.counts[0]):
            in_city[place.town.city] += place.counts[0]
            if place.city and place.town.postcode and self.country.has_numbered_streets:
                usual[place.town.postcode] = place.town.city
        return [
            not CONTACT.search(city)
            and (not city or in_city[city] >= SHARED or usual.get(postcode) == city)
            for city, _, postcode in (place.town for place in self._places)
        ]

    def add_landmarks(self) -> None:
        landmarks = self._tables.landmarks
        for row, name in enumerate(landmarks):
            self.index[Key.LANDMARK + self.country.name_key(self._words[name])].append(row)
        self.add_texts("landmarks.name", landmarks)
        self.add("landmarks", np.int32, households=landmarks.values())
        self.add(
            "landmarks", bool, is_public=[n >= self._tables.min_doors for n in landmarks.values()]
        )

    def add_areas(self, areas: Sequence[AreaRow]) -> dict[str, AreaRow]:
        states, by_name = [], {}
        for row, area in enumerate(areas):
            kind, _, *parts = area.name.split("/", 3)
            states.append(parts.pop(0) if kind == "city" else "")
            if kind != "postcode":
                parts[0] = self.country.city_key(self._words[parts[0]])
            name = "/".join([kind, *parts])
            self.index[Key.AREA + name].append(row)
            by_name[f"{name}/{states[-1]}"] = area
        self.add_texts("areas.state", states)
        self.add_texts("areas.name", [area.name for area in areas])
        for name in ("lat", "lon", "spread_m"):
            self.add("areas", np.float64, **{name: [getattr(area, name) for area in areas]})
        return by_name

    def add_places(self, areas: Mapping[str, AreaRow]) -> None:
        places, nowhere = self._places, AreaRow("", np.nan, np.nan, 0.0)
        centres = [
            areas.get(f"postcode/{postcode}/" if postcode else f"city/{city}/{state.casefold()}")
            for city, state, postcode in (place.town for place in places)
        ]
        counts = np.array([place.counts for place in places]).reshape(-1, 3).T
        points = np.array([(centre or nowhere)[1:] for centre in centres]).reshape(-1, 3).T
        names = ("addresses", "with_number", "with_street", "lat", "lon", "spread_m")
        self.add_towns(
            [(place.city, *place.town[1:]) for place in places],
            **dict(zip(names, (*counts, *points), strict=True)),
        )
        self.add("places", np.uint8, layer=[Layer.HISTORY] * len(places))
        self.add("places", bool, is_town=[bool(place.city) for place in places])
        for row, place in enumerate(places):
            is_shared = place.counts[0] >= max(SHARED, self._tables.min_doors)
            place.is_public |= is_shared and not CONTACT.search(place.city)
            words = self._words[place.city]
            parts = [part for at in range(1, len(words)) for part in (words[:at], words[at:])]
            for part in parts if self.country.has_numbered_streets else ():
                if len("".join(part)) >= SHORTEST_ALIAS and self.country.same.keys().isdisjoint(
                    part
                ):
                    self.index[Key.CITY_ALIAS + self.country.city_key(part)].append(row)
        self.add("places", bool, is_public=[place.is_public for place in places])
        self.facts["addresses"] = float(counts[0].sum())
        self.facts["townless"] = [
            row for row, place in enumerate(places) if not (place.town.city or place.town.postcode)
        ]

    def add_words(self, lexicon: Lexicon, public_words: set[str]) -> None:
        country, counts = self.country, list(lexicon.tables.words.values())
        self.facts |= {
            "words": sum(counts) + len(country.words),
            "commonest_word": max(counts, default=1.0),
            "words_seen_once": sum(count < 2 for count in counts),
        }
        forms = {fold(form): form for form in lexicon.tables.words}
        ids = {fold(form): number for number, form in enumerate(lexicon.tables.words)}
        for word, form in country.words.items():
            if word not in ids:
                forms[word], ids[word] = form, ids.get(country.same.get(word, word), len(counts))
                counts.append(1.0)
        names = [(row, word) for row, word in enumerate(forms) if not word[0].isdigit()]
        for row, word in names:
            for key in near_keys(word, country) if len(word) > 2 else ():
                self.index[Key.NEAR_WORD + key].append(row)
            if word.isalpha():
                self.index[Key.SKELETON + word.translate(SKELETON)].append(row)
        for place in self._places:
            if place.is_public:
                public_words.update(self._words[" ".join((place.city, *place.town[1:]))])
        runs = letter_runs(word for _, word in islice(names, LETTER_MODEL_WORDS))
        self.add_texts("words.text", forms)
        self.add_texts("words.form", forms.values())
        self.add_texts("letters.run", runs)
        self.add("letters", np.int32, count=runs.values())
        self.add("words", np.int32, id=ids.values())
        self.add("words", np.float32, count=counts)
        self.add("words", bool, is_public=[w in public_words or w in country.words for w in forms])
        self.columns |= {"pairs": lexicon.pairs, "pairs.count": lexicon.pair_counts}

    def add_units(self) -> None:
        needing = set(self._tables.doors_with_units)
        doors = sorted(needing.union(self._tables.units))
        for row, key in enumerate(doors):
            self.index[Key.UNITS + key].append(row)
        self.add_texts("units.known", [" ".join(self._tables.units.get(key, ())) for key in doors])
        self.add("units", bool, is_needed=[key in needing for key in doors])


def _titled(name: str) -> str:
    """Format 1 kept a door's street and city in lower case."""
    return name.title() if name.islower() else name
