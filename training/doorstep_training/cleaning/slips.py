"""Finds the history's own typos: a rare spelling beside a common one is not a name."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import OSA

from doorstep.address.country import Country
from doorstep.address.gazetteer import WELL_KNOWN, Gazetteer, Name
from doorstep.address.reader import Reader
from doorstep.address.spelling import allowed_edits
from doorstep.address.streets import Match
from doorstep_training.cleaning.sightings import Line, Sighting, words_in
from doorstep_training.cleaning.tally import tally

# The most that customers make any one slip, as a share of those who get the name right.
SAME_TYPO = 0.04
SAME_OMISSION = 0.3
# The channel's cost of one edit, or of two that sound the same.
ONE_SLIP = 8.0


def _could_be_slips(rare: float, common: float, share: float = SAME_TYPO, least: float = 3) -> bool:
    return common >= least * rare and rare <= 1 + share * common


@dataclass
class Slips:
    country: Country
    cities: set[str]  # by key
    postcodes: set[tuple[str, str]]  # with the city's key
    streets: set[tuple[str, str, str]]  # key, city's key, postcode
    words: set[str]

    def removed_from(self, sighting: Sighting) -> Sighting:
        """The same object if it holds none of them."""
        city = self.country.city_key(words_in(sighting.get("city")))
        postcode = sighting.get("postcode")

        def is_slip(line: Line) -> bool:
            label, text = line
            if not self.words.isdisjoint(words_in(text)):
                return True
            if label == "city":
                return city in self.cities
            if label == "postcode":
                return (city, postcode) in self.postcodes
            if label == "street" and self.streets:
                return (self.country.name_key(words_in(text)), city, postcode) in self.streets
            return False

        lines = tuple(line for line in sighting.lines if not is_slip(line))
        return sighting if len(lines) == len(sighting.lines) else sighting._replace(lines=lines)


def find_slips(sightings: Sequence[Sighting], country: Country) -> Slips:
    reader = Reader(country, tally(sightings, country))
    return Slips(
        country,
        set(_cities(reader.gazetteer)),
        set(_postcodes(reader.gazetteer)),
        set(_streets(reader) if country.has_street_line else ()),
        set(_words(reader, sightings)),
    )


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
    areas: dict[frozenset[int], list[int]] = defaultdict(list)
    for number, place in enumerate(gazetteer.places):
        in_city = gazetteer.by_city.get(gazetteer.city_keys[number], gazetteer.townless)
        areas[frozenset(gazetteer.by_postcode.get(place.postcode, in_city))].append(number)
    for area, places in areas.items():
        sizes: dict[str, float] = defaultdict(float)
        for name in (name for number in area for name in gazetteer.in_place.get(number, ())):
            sizes[name.text] += name.addresses
        largest = max(sizes.values(), default=0)
        for name in (name for number in places for name in gazetteer.in_place.get(number, ())):
            size, words = sizes[name.text], words_in(name.text)
            if not _could_be_slips(size, largest, SAME_OMISSION):
                continue
            matches = reader.resolver.streets.index(area).matches(words, None)
            if any(_is_slip_for(name, size, match) for match in matches):
                postcode = gazetteer.places[name.place].postcode
                yield country.name_key(words), gazetteer.city_keys[name.place], postcode


def _is_slip_for(name: Name, size: float, match: Match) -> bool:
    """At most one slip a word away from a commoner street, and among its numbers."""
    entries, parts = match.street.entries, match.parts
    words, common = words_in(name.text), match.street.addresses
    is_near = all(min(entry.blocks_from(n) for entry in entries) <= 2 for n in name.numbers)
    # Main St beside N Main St is usually real.
    if not is_near or "direction" in parts or "shortened" in parts:
        return False
    if "edits" not in parts:
        return _could_be_slips(size, common, SAME_OMISSION, least=1.5 if len(words) == 1 else 3)
    if -parts["edits"] - parts["sound"] > ONE_SLIP * max(1, len(words) - 1):
        return False
    has_its_doors = all(any(entry.has(number) for entry in entries) for number in name.numbers)
    return _could_be_slips(size, common, SAME_OMISSION if has_its_doors else SAME_TYPO)


def _words(reader: Reader, sightings: Sequence[Sighting]) -> Iterator[str]:
    vocabulary, speller = reader.vocabulary, reader.speller
    seen = set(reader.country.words)
    for sighting in sightings:
        words = [word for _, text in sighting.lines for word in words_in(text)]
        for word in words:
            if word in seen or word not in vocabulary:
                continue
            seen.add(word)
            suspects = [o for o in speller.options(word) if _is_commoner(o.words, word, reader)]
            if suspects:
                context = [other for other in words if other != word and other in vocabulary]
                ranked = speller.weigh(word, context)
                if any(margin > 0 and option in suspects for margin, option, _ in ranked):
                    yield word


def _is_commoner(meant: Sequence[str], word: str, reader: Reader) -> bool:
    vocabulary, (first, *rest) = reader.vocabulary, meant
    if reader.country.has_street_line:
        # Streets are judged whole. This is only for words run together, as in YorkRdTowson.
        is_glued = len(rest) > 1 or (rest and not reader.gazetteer.city_words.isdisjoint(meant))
        if not is_glued:
            return False
    common = min(vocabulary.together(first, rest)) if rest else vocabulary.count(first)
    return _could_be_slips(vocabulary.count(word), common, SAME_TYPO / 2, least=5)
