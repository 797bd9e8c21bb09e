"""Finds the history's own typos: a rare spelling beside a common one is not a name."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rapidfuzz.distance import OSA

from doorstep.address.country import Country
from doorstep.address.gazetteer import Gazetteer
from doorstep.address.lexicon import DEFAULT_THRESHOLD
from doorstep.address.reader import Reader
from doorstep.address.spelling import allowed_edits
from doorstep.address.towns import WELL_KNOWN
from doorstep_training.cleaning.sightings import Line, Sighting, words_in
from doorstep_training.cleaning.tally import tally

# The most that customers make any one slip, as a share of those who get the name right.
SAME_TYPO = 0.04
SAME_OMISSION = 0.3


def _could_be_slips(rare: float, common: float, share: float = SAME_TYPO, least: float = 3) -> bool:
    return common >= least * rare and rare <= 1 + share * common


@dataclass
class Slips:
    country: Country
    cities: set[str] = field(default_factory=set)  # by key
    postcodes: set[tuple[str, str]] = field(default_factory=set)  # with the city's key
    streets: set[tuple[str, str, str]] = field(default_factory=set)  # key, city's key, postcode
    words: set[str] = field(default_factory=set)

    def removed_from(self, sighting: Sighting) -> Sighting:
        """The same object if it holds none of them."""
        city = self.country.city_key(words_in(sighting.get("city")))
        postcode = sighting.get("postcode")

        def is_slip(line: Line) -> bool:
            label, text = line
            if label == "city":
                return city in self.cities or not self.words.isdisjoint(words_in(text))
            if label == "postcode":
                return (city, postcode) in self.postcodes
            if label == "street" and self.streets:
                return (self.country.name_key(words_in(text)), city, postcode) in self.streets
            return not self.words.isdisjoint(words_in(text))

        lines = tuple(line for line in sighting.lines if not is_slip(line))
        return sighting if len(lines) == len(sighting.lines) else sighting._replace(lines=lines)


def find_slips(sightings: Sequence[Sighting], country: Country) -> Slips:
    reader = Reader(country, tally(sightings, country))
    slips = Slips(country, set(_cities(reader.gazetteer)), set(_postcodes(reader.gazetteer)))
    if country.has_street_line:
        slips.streets = set(_streets(reader))
    else:
        slips.words = set(_words(reader, sightings))
    return slips


def _cities(gazetteer: Gazetteer) -> Iterator[str]:
    country, places = gazetteer.country, gazetteer.places
    sizes = {city: gazetteer.addresses(found) for city, found in gazetteer.by_city.items()}
    commonest = sorted(sizes, key=lambda city: -sizes[city])[:50]
    spelled = {
        city: "".join(words_in(places[found[0]].city)) for city, found in gazetteer.by_city.items()
    }
    for city, found in gazetteer.by_city.items():
        if city in country.cities:
            continue
        postcodes = {places[number].postcode for number in found} - {""}
        beside = [number for postcode in postcodes for number in gazetteer.by_postcode[postcode]]
        rivals = {gazetteer.city_keys[number] for number in beside} - {""} or commonest
        is_typo = any(
            _could_be_slips(sizes[city], sizes[rival])
            and (
                OSA.distance(spelled[city], spelled[rival]) <= min(2, allowed_edits(city))
                or (rival in city and country.has_street_line)
            )
            for rival in rivals
        )
        # "Blue house" before a state is no town, and nor is a locality that came last.
        if country.has_street_line:
            is_stray = gazetteer.addresses(beside) > 50 * sizes[city]
        else:
            key = country.name_key(words_in(places[found[0]].city))
            is_stray = sum(name.addresses for name in gazetteer.by_name.get(key, ())) > sizes[city]
        if is_typo or is_stray:
            yield city


def _postcodes(gazetteer: Gazetteer) -> Iterator[tuple[str, str]]:
    """Pairs of city and postcode that are rare for the city, and for the postcode too or tiny."""
    pairs: Counter[tuple[str, str]] = Counter()
    for city, place in zip(gazetteer.city_keys, gazetteer.places, strict=True):
        if city and place.postcode:
            pairs[city, place.postcode] += round(place.addresses)
    sizes = {city: gazetteer.addresses(found) for city, found in gazetteer.by_city.items()}
    for (city, postcode), count in pairs.items():
        is_rare = gazetteer.addresses(gazetteer.by_postcode[postcode]) > WELL_KNOWN * count
        is_tiny = count <= 2 and sizes[city] > 1000 and gazetteer.country.has_street_line
        if is_tiny or (is_rare and sizes[city] > WELL_KNOWN * count):
            yield city, postcode


def _streets(reader: Reader) -> Iterator[tuple[str, str, str]]:
    gazetteer, country = reader.gazetteer, reader.country
    areas: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for number, place in enumerate(gazetteer.places):
        found = gazetteer.by_postcode.get(place.postcode) or gazetteer.by_city.get(
            gazetteer.city_keys[number]
        )
        areas[tuple(found or gazetteer.townless)].append(number)
    for area, places in areas.items():
        sizes: dict[str, float] = defaultdict(float)
        for place_number in area:
            for name in gazetteer.in_place.get(place_number, ()):
                sizes[name.text] += name.addresses
        largest = max(sizes.values(), default=0)
        for name in (name for number in places for name in gazetteer.in_place.get(number, ())):
            size, words = sizes[name.text], words_in(name.text)
            is_bare = words[-1] not in country.suffixes
            if not _could_be_slips(size, largest, SAME_OMISSION if is_bare else SAME_TYPO):
                continue
            index = reader.resolver.street_index(area)
            as_typed = sum(index.as_typed(words).values())
            for match in index.matches(words, name.numbers[0] if name.numbers else None):
                # Oak Ct beside Oak Rd, and Main St beside N Main St, are usually real.
                if match.parts.keys() & {"suffix", "direction"}:
                    continue
                is_spelled_right = "edits" not in match.parts
                share = SAME_OMISSION if is_spelled_right else SAME_TYPO
                is_likely = match.score > as_typed + (
                    0 if is_spelled_right else DEFAULT_THRESHOLD / 2
                )
                if is_likely and _could_be_slips(size, match.street.addresses, share):
                    postcode = gazetteer.places[name.place].postcode
                    yield country.name_key(words), gazetteer.city_keys[name.place], postcode


def _words(reader: Reader, sightings: Sequence[Sighting]) -> Iterator[str]:
    vocabulary, country = reader.vocabulary, reader.country
    seen = set(country.words)
    for sighting in sightings:
        context = [
            word for _, text in sighting.lines for word in words_in(text) if word in vocabulary
        ]
        for word in context:
            if word in seen:
                continue
            seen.add(word)
            count = vocabulary.count(word)

            def is_commoner(words: Sequence[str], count: float = count) -> bool:
                first, *rest = words
                common = min(vocabulary.together(first, rest)) if rest else vocabulary.count(first)
                return _could_be_slips(count, common, SAME_TYPO / 2, least=5)

            if any(is_commoner(option.words) for option in reader.speller.options(word)):
                ranked = reader.speller.weigh(word, [other for other in context if other != word])
                if any(m > 0 and is_commoner(o.words) for m, o, _ in ranked):
                    yield word
