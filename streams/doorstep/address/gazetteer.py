"""The towns of a history, and the streets or localities in each."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from doorstep.address.country import Country
from doorstep.address.tokens import fold, texts, tokenize

# A value is unambiguous when it has this share of the addresses. The rest are taken for slips.
UNAMBIGUOUS = 0.9
# With fewer addresses than this, the history can't say what is normal in a town.
WELL_KNOWN = 20


class Place(msgspec.Struct, array_like=True, frozen=True):
    """A city, state and postcode that were written together. Any of them may be empty."""

    city: str
    state: str
    postcode: str
    addresses: float
    with_number: float
    with_street: float


class Name(msgspec.Struct, array_like=True):
    """A street, or where addresses are phrases a locality, within one place."""

    text: str
    place: int
    addresses: float
    numbers: list[int]  # ascending

    def has(self, number: int | None) -> bool:
        if number is None:
            return False
        at = bisect_left(self.numbers, number)
        return self.numbers[at : at + 1] == [number]

    def spans(self, number: int | None) -> bool:
        return (
            number is not None
            and bool(self.numbers)
            and self.numbers[0] <= number <= self.numbers[-1]
        )

    def blocks_from(self, number: int) -> int:
        """How many hundreds lie between the number and the nearest that is known."""
        at = bisect_left(self.numbers, number)
        nearest = self.numbers[max(0, at - 1) : at + 1]
        return min((abs(known // 100 - number // 100) for known in nearest), default=0)


class Town(NamedTuple):
    """What an address says of its town: the city's key, the state and the short postcode."""

    city: str = ""
    state: str = ""
    postcode: str = ""


def unambiguous(votes: Iterable[tuple[str, float]]) -> str | None:
    totals: dict[str, float] = defaultdict(float)
    for value, weight in votes:
        totals[value] += weight
    best = max(totals, key=totals.__getitem__, default=None)
    return best if best and totals[best] >= UNAMBIGUOUS * sum(totals.values()) else None


class Gazetteer:
    def __init__(self, country: Country, places: Sequence[Place], names: Sequence[Name]) -> None:
        self.country, self.places = country, places
        city_keys = {
            city: country.city_key(texts(tokenize(city)))
            for city in {place.city for place in places}
        }
        self.city_keys = [city_keys[place.city] for place in places]
        self.by_city: dict[str, list[int]] = {}
        self.by_postcode: dict[str, list[int]] = {}
        for number, place in enumerate(places):
            self.by_city.setdefault(self.city_keys[number], []).append(number)
            self.by_postcode.setdefault(place.postcode, []).append(number)
        self.townless = frozenset(self.by_city.pop("", ())) & {*self.by_postcode.pop("", ())}
        # A history that never names a town is all one place.
        self.everywhere = frozenset() if self.by_city or self.by_postcode else self.townless
        self.city_words = frozenset(word for city in city_keys for word in map(fold, city.split()))

        self.by_name: dict[str, list[Name]] = {}
        self.in_place: dict[int, list[Name]] = defaultdict(list)
        self.stems: set[str] = set()  # streets as they would be typed without their suffix
        self.words = words = {text: texts(tokenize(text)) for text in {name.text for name in names}}
        for name in names:
            self.by_name.setdefault(country.name_key(words[name.text]), []).append(name)
            self.in_place[name.place].append(name)
        for name_words in words.values():
            if len(name_words) > 1 and name_words[-1] in country.all_suffixes:
                self.stems.add(country.name_key(name_words[:-1]))

    def named(self, words: Sequence[str]) -> list[Name]:
        return self.by_name.get(self.country.name_key(words), [])

    def usual_words(self, words: list[str]) -> str:
        """The phrase as the history usually spaces it: Indiranagar and Indira Nagar are one."""
        if named := self.named(words):
            words = self.words[named[0].text]
        return self.country.key_words(words)

    def in_state(self, places: Iterable[int], state: str) -> list[int]:
        """Those of the places that could lie in that state."""
        return [
            number
            for number in places
            if not state
            or self.places[number].state == state
            or (not self.places[number].state and self._could_be_in(self.places[number], state))
        ]

    def _could_be_in(self, place: Place, state: str) -> bool:
        return not place.postcode or self.country.fits_state(place.postcode, state)

    def addresses(self, places: Iterable[int]) -> float:
        return sum(self.places[number].addresses for number in places)
