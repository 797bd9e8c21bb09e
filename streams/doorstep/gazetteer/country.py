"""One country's layers as one: what the parser, the geocoder and the verdict ask."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from msgspec import Struct

from doorstep.address.format.keys import Keys, house_key, house_number, loosely
from doorstep.address.text.tokens import Memo, fold, folded_words
from doorstep.earth import metres_apart
from doorstep.gazetteer.rows import WELL_KNOWN, Centre, Door, Layer, Street, Town
from doorstep.gazetteer.store import Key, Store
from doorstep.gazetteer.towns import Area, Towns
from doorstep.gazetteer.vocabulary import Vocabulary

# A component is missed where at least this share of the area's addresses have it.
NORMALLY = 0.9
# A street may run on into another postcode or town this far from where the address says it is.
NEXT_DOOR_M = 6000
# A state has hundreds of Main Streets. Past this many, they are looked up by place.
MANY_NAMESAKES = 32


class Match(Struct, frozen=True):
    """What the gazetteer holds of one address."""

    town: Town
    area: Area
    number: int | None
    streets: Sequence[Street]  # the stretches of its street in its town, and those that go on
    door: Door | None
    is_beside_its_town: bool = False  # its street is known only under a neighbouring town
    cross_streets: Sequence[Street] = ()  # at a corner


class CountryGazetteer:
    def __init__(self, learned: Store, atlas: Store | None) -> None:
        self.store, self.atlas, self.country = learned, atlas, learned.country
        self.threshold: float = learned.facts["threshold"]
        self.addresses: float = learned.facts["addresses"]
        self.towns = Towns(learned, atlas)
        self.keys = Keys(self.country, self.usual_words)
        self.townless = frozenset(learned.facts["townless"])
        # A history that never names a town is all one place.
        self.everywhere = (
            self.townless if len(self.townless) == learned.count("places") else frozenset()
        )
        weights = learned.values["streets.addresses"]
        self.street_rows: Memo[str, Sequence[int]] = Memo(
            lambda key: tuple(filter(weights.__getitem__, learned.rows[Key.STREET + key]))
        )
        self._by_place = Memo(self._group_by_place)
        self.has_city: Memo[str, bool] = Memo(lambda key: bool(self.city_size(key)))
        self.starts_a_street: Memo[str, bool] = Memo(
            lambda key: learned.has_prefix(Key.STREET + key)
        )
        stores = [learned, atlas] if atlas else [learned]
        self.starts_a_town: Memo[str, bool] = Memo(
            lambda key: any(s.has_prefix(Key.CITY + key) for s in stores)
        )
        self.names = Memo(self._names)
        self.is_listed_town: Memo[str, bool] = Memo(
            lambda key: bool(atlas and atlas.rows[Key.CITY + key])
        )
        self.is_stem: Memo[str, bool] = Memo(lambda key: bool(learned.find(Key.STEM + key)))
        self._has_postcode: Memo[str, bool] = Memo(
            lambda key: bool(learned.find(Key.POSTCODE + key))
        )
        self.has_postcode = self._has_postcode.__getitem__
        self.numbers_on: Memo[tuple[Street, ...], list[int]] = Memo(
            lambda streets: sorted(set().union(*(street.numbers for street in streets)))
        )
        self.norms = Memo(self._usual_components)
        self.words = Memo(folded_words)
        self.town = Memo(self._town)
        self._stretches = Memo(self._find_stretches)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.store)

    def is_named(self, words: Sequence[str]) -> bool:
        return bool(self.street_rows[self.country.name_key(words)])

    def named(self, words: Sequence[str], places: frozenset[int] | None = None) -> list[Street]:
        """The streets or localities of that name, in those places or anywhere."""
        key = self.country.name_key(words)
        if places is None or not self.street_rows[key]:
            return self._at(self.street_rows[key])
        return [street for street in self._in(key, places) if street.addresses]

    def _at(self, rows: Iterable[int]) -> list[Street]:
        return [*map(self.store.street.__getitem__, rows)]

    def _in(self, key: str, places: frozenset[int]) -> list[Street]:
        rows, place = self.store.rows[Key.STREET + key], self.store.values["streets.place"]
        if len(rows) > MANY_NAMESAKES:
            by_place = self._by_place[key]
            rows = sorted(
                [row for each in places | self.townless for row in by_place.get(each, ())]
            )
        return self._at([r for r in rows if place[r] in places or place[r] in self.townless])

    def _group_by_place(self, key: str) -> Mapping[int, tuple[int, ...]]:
        place = self.store.values["streets.place"]
        grouped: dict[int, tuple[int, ...]] = {}
        for row in self.store.rows[Key.STREET + key]:
            grouped[place[row]] = (*grouped.get(place[row], ()), row)
        return grouped

    def printed_as(self, line: str) -> Street | None:
        """The one stretch whose street and town are printed so, but for case and punctuation."""
        rules = self.country.rules
        rows = self.store.find(Key.LINE + loosely(line))
        is_usable = len(rows) == 1 and not rules.keeps_text and not rules.needs_whole_postcode
        return self.store.street[rows[0]] if is_usable else None

    def city_size(self, key: str) -> float:
        return sum([place.addresses for place in self.store.places(Key.CITY + key)])

    def is_well_known(self, city: str) -> bool:
        return self.city_size(city) >= WELL_KNOWN

    def _names(self, phrase: str) -> tuple[bool, bool, bool]:
        """Whether folded words are a known street, a known city, and the start of either."""
        words = phrase.split(" ")
        street, city = (
            self.country.name_key(words),
            "".join(map(self.country.in_full.__getitem__, words)),
        )
        starts_a_street, starts_a_city = (
            self.starts_a_street[street],
            self.store.has_prefix(Key.CITY + city),
        )
        return (
            starts_a_street and bool(self.street_rows[street]),
            starts_a_city and self.has_city[city],
            starts_a_street or starts_a_city,
        )

    def usual_words(self, words: list[str]) -> list[str]:
        """The phrase as the history usually spaces it: Indiranagar and Indira Nagar are one."""
        rows = self.street_rows[key := self.country.name_key(words)]
        usual = self.words[self.store.street[rows[0]].name] if rows else words
        return usual if self.country.name_key(usual) == key else words  # An alias keeps its key.

    def units(self, door_key: str) -> tuple[list[str], bool]:
        """The units that are known at a door, and whether most orders there name one."""
        for row in self.store.find(Key.UNITS + door_key):
            return self.store.texts["units.known"][row].split(), self.store.values[
                "units.is_needed"
            ][row]
        return [], False

    def _usual_components(self, places: frozenset[int]) -> tuple[bool, bool]:
        """Whether an area's addresses normally have a number, and a street."""
        total, numbers, streets = (
            sum(self.store.values[f"places.{name}"][row] for row in places)
            for name in ("addresses", "with_number", "with_street")
        )
        if total < WELL_KNOWN:
            is_expected = self.country.has_numbered_streets and not self.country.rules.keeps_text
            return is_expected, is_expected
        return numbers >= NORMALLY * total, streets >= NORMALLY * total

    def _town(self, written: tuple[str, str, str]) -> Town:
        city, state, postcode = written
        area, state = (
            self.country.split_postcode(postcode),
            self.country.state_forms.get(fold(state), state),
        )
        return Town(self.country.city_key(self.words[city]), state, area[0] if area else "")

    def town_of(self, components: Mapping[str, str]) -> Town:
        part = components.get
        return self.town[part("city", ""), part("state", ""), part("postcode", "")]

    def match(self, components: Mapping[str, str], key: str, street: str | None) -> Match:
        """`street` is the address's own, or a known one that resembles it."""
        town = self.town_of(components)
        area, house = self.towns.area[town], components.get("number", "")
        number = house_number(house)
        streets: Sequence[Street] = ()
        crossing: Sequence[Street] = ()
        is_beside = False
        if street and self.country.has_numbered_streets:
            streets, is_beside = self._stretches[street, town]
            if not streets and " & " in street:
                sides = [self._stretches[name, town] for name in street.split(" & ", 1)]
                (streets, is_beside), (crossing, _) = sorted(sides, key=lambda side: not side[0])
        if streets and number is not None and not is_beside:
            door = self.door_on(streets, number, house_key(house, self.country), area)
        else:
            door = next(map(self.store.door, self.store.find(Key.DOOR + key)), None)
        return Match(town, area, number, streets, door, is_beside, crossing)

    def _find_stretches(self, wanted: tuple[str, Town]) -> tuple[list[Street], bool]:
        name, town = wanted
        area = self.towns.area[town]
        key = self.country.name_key(self.words[name])
        if here := self._in(key, area.places | area.in_city):
            return here, False
        rows = self.store.rows[Key.STREET + key]
        place_of, places = self.store.values["streets.place"], self.store.place
        # A door that the history holds under this very town, which was too rare to be learned.
        if here := self._at(r for r in rows if places[place_of[r]].town == town):
            return here, False
        if not area.centre or area.is_contradictory:
            return [], False
        reach = min(area.centre.spread_m * 2, NEXT_DOOR_M) + NEXT_DOOR_M / 3
        points = ((row, places[place_of[row]].point) for row in rows)
        near = (
            row
            for row, point in points
            if point and metres_apart(point, area.centre.point) <= reach
        )
        return self._at(near), True

    def door_on(
        self, streets: Sequence[Street], number: int, house: str, area: Area
    ) -> Door | None:
        """In the named postcode if it has one, since a town can have two streets of one name."""
        if self.store.is_public:
            return None
        found = []
        for street in streets:
            for at in range(
                bisect_left(street.numbers, number), bisect_right(street.numbers, number)
            ):
                if self.store.house(street.first_door + at) == house:
                    door = self.store.door(street.first_door + at)
                    found.append((street.place.row in area.places, door.point is not None, door))
        if not found:
            return None
        is_here, _, door = max(found, key=lambda each: (*each[:2], each[2].fixes))
        has_namesake = any(s.place.row in area.places and s.spans(number) for s in streets)
        return door if is_here or not has_namesake else None

    def office_centre(self, components: Mapping[str, str], match: Match) -> Centre | None:
        """The post office of its postcode that is named after one of its localities."""
        localities = components.get("locality", "").split(", ")
        names = {match.town.city, *(self.country.city_key(self.words[name]) for name in localities)}
        offices = [
            place
            for place in self.towns.coded[match.town.postcode]
            if place.town.city in names and place.layer == Layer.ATLAS and place.point
        ]
        centre = match.area.centre
        if len(offices) != 1 or not offices[0].point or not centre or centre.layer != Layer.ATLAS:
            return None
        return None if match.area.is_contradictory else centre._replace(point=offices[0].point)

    def whole_postcode_centre(self, postcode: str) -> Centre | None:
        doors = map(self.store.door, self.store.rows[Key.WHOLE_POSTCODE + postcode])
        if not (points := sorted(door.point for door in doors if door.point)):
            return None
        middle = points[len(points) // 2]
        spread_m = max(metres_apart(point, middle) for point in points)
        return Centre(middle, spread_m, "postcode", Layer.HISTORY)
