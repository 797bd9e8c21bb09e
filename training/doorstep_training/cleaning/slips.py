"""Finds the history's own typos: a rare spelling beside a common one is not a name."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import OSA

from doorstep.address.correct.spelling import allowed_edits
from doorstep.address.correct.streets import Match
from doorstep.address.countries import Country
from doorstep.address.reader import Reader
from doorstep.gazetteer import CountryGazetteer, Gazetteer
from doorstep.gazetteer.rows import WELL_KNOWN, Place, Street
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


class _Places:
    """The history's places, by their cities and their postcodes."""

    def __init__(self, gazetteer: CountryGazetteer) -> None:
        store = gazetteer.store
        self.all = [store.place[row] for row in range(store.count("places"))]
        self.by_city: dict[str, list[Place]] = defaultdict(list)
        self.by_postcode: dict[str, list[Place]] = defaultdict(list)
        for place in self.all:
            if place.town.city:
                self.by_city[place.town.city].append(place)
            if place.town.postcode:
                self.by_postcode[place.town.postcode].append(place)
        self.sizes = {city: _size(places) for city, places in self.by_city.items()}


def _size(places: Iterable[Place]) -> float:
    return sum(place.addresses for place in places)


def find_slips(
    sightings: Sequence[Sighting], country: Country, listed: Sequence[Sighting] = ()
) -> Slips:
    """`listed` are a reference's streets, which may be what was meant and are never slips."""
    lexicon = tally([*sightings, *listed], country)
    gazetteer = Gazetteer.of_lexicons({country.code: lexicon})[country.code]
    real = {
        (
            country.name_key(words_in(each.get("street"))),
            country.city_key(words_in(each.get("city"))),
            each.get("postcode"),
        )
        for each in listed
    }
    real_words = {word for each in listed for _, text in each.lines for word in words_in(text)}
    reader, places = Reader(gazetteer), _Places(gazetteer)
    return Slips(
        country,
        set(_cities(gazetteer, places)) - {city for _, city, _ in real},
        set(_postcodes(gazetteer, places)) - {street[1:] for street in real},
        set(_streets(reader, places, real) if country.has_numbered_streets else ()),
        set(_words(reader, places, sightings)) - real_words,
    )


def _cities(gazetteer: CountryGazetteer, places: _Places) -> Iterator[str]:
    country, sizes = gazetteer.country, places.sizes
    commonest = sorted(sizes, key=lambda city: -sizes[city])[:50]
    spelled = {city: "".join(words_in(found[0].city)) for city, found in places.by_city.items()}
    for city, found in places.by_city.items():
        is_listed = any(
            place.is_town and not place.addresses for place in gazetteer.towns.named[city]
        )
        if city in country.cities:
            continue
        postcodes = {place.town.postcode for place in found} - {""}
        beside = [place for postcode in postcodes for place in places.by_postcode[postcode]]
        if (
            is_listed
            and any(gazetteer.towns.area[p.town].checks["city"] != "suspicious" for p in found)
            and postcodes
        ):
            continue
        rivals = {place.town.city for place in beside} - {""} or commonest
        is_typo = any(
            _could_be_slips(sizes[city], sizes[rival])
            and (
                OSA.distance(spelled[city], spelled[rival]) <= min(2, allowed_edits(city))
                or (rival in city and country.has_numbered_streets)
            )
            for rival in rivals
        )
        # "Blue house" before a state is no town, and nor is a locality that came last.
        if country.has_numbered_streets:
            is_stray = _size(beside) > 50 * sizes[city]
        else:
            localities = gazetteer.named(words_in(found[0].city))
            is_stray = sum(each.addresses for each in localities) > sizes[city]
        if is_typo or is_stray:
            yield city


def _postcodes(gazetteer: CountryGazetteer, places: _Places) -> Iterator[tuple[str, str]]:
    """Pairs of city and postcode that are rare for the city, and for the postcode too or tiny."""
    country = gazetteer.country
    pairs: Counter[tuple[str, str]] = Counter()
    for place in places.all:
        if place.town.city and place.town.postcode:
            pairs[place.town.city, place.town.postcode] += round(place.addresses)
    for (city, postcode), count in pairs.items():
        if any(p.town.city == city and not p.addresses for p in gazetteer.towns.coded[postcode]):
            continue  # The atlas has that pair.
        is_rare = _size(places.by_postcode[postcode]) > WELL_KNOWN * count
        has_large_postcodes = country.has_numbered_streets and not country.rules.keeps_text
        is_tiny = count <= 2 and places.sizes[city] > 1000 and has_large_postcodes
        if is_tiny or (is_rare and places.sizes[city] > WELL_KNOWN * count):
            yield city, postcode


def _streets(
    reader: Reader, places: _Places, real: set[tuple[str, str, str]]
) -> Iterator[tuple[str, str, str]]:
    gazetteer, country = reader.gazetteer, reader.country
    in_place: dict[int, list[Street]] = defaultdict(list)
    for row in range(gazetteer.store.count("streets")):
        in_place[gazetteer.store.street[row].place.row].append(gazetteer.store.street[row])
    areas: dict[frozenset[int], list[int]] = defaultdict(list)
    for place in places.all:
        beside = places.by_postcode.get(place.town.postcode) or places.by_city.get(place.town.city)
        areas[frozenset(each.row for each in beside) if beside else gazetteer.townless].append(
            place.row
        )
    for area, rows in areas.items():
        sizes: dict[str, float] = defaultdict(float)
        for street in (street for row in area for street in in_place[row]):
            sizes[street.name] += street.addresses
        largest = max(sizes.values(), default=0)
        for street in (street for row in rows for street in in_place[row]):
            size, words = sizes[street.name], words_in(street.name)
            key = country.name_key(words), street.place.town.city, street.place.town.postcode
            if key in real or not _could_be_slips(size, largest, SAME_OMISSION):
                continue
            matches = reader.resolver.streets.index[area].matches(words, None)
            if any(_is_slip_for(street, size, match) for match in matches):
                yield key


def _is_slip_for(name: Street, size: float, match: Match) -> bool:
    """At most one slip a word away from a commoner street, and among its numbers."""
    entries, parts = match.street.stretches, match.parts
    words, common = words_in(name.name), match.street.addresses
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


def _words(reader: Reader, places: _Places, sightings: Sequence[Sighting]) -> Iterator[str]:
    vocabulary, speller = reader.gazetteer.vocabulary, reader.speller
    seen = set(reader.country.words)
    city_words = {word for place in places.all for word in words_in(place.city)}
    for sighting in sightings:
        words = [word for _, text in sighting.lines for word in words_in(text)]
        for word in words:
            if word in seen or word not in vocabulary:
                continue
            seen.add(word)
            suspects = [
                o for o in speller.options(word) if _is_commoner(o.words, word, reader, city_words)
            ]
            if suspects:
                context = [other for other in words if other != word and other in vocabulary]
                ranked = speller.weigh(word, context)
                if any(margin > 0 and option in suspects for margin, option, _ in ranked):
                    yield word


def _is_commoner(meant: Sequence[str], word: str, reader: Reader, city_words: set[str]) -> bool:
    vocabulary, (first, *rest) = reader.gazetteer.vocabulary, meant
    if reader.country.has_numbered_streets:
        # Streets are judged whole. This is only for words run together, as in YorkRdTowson.
        is_glued = len(rest) > 1 or (rest and not city_words.isdisjoint(meant))
        if not is_glued or reader.country.unglued(word)[1]:
            return False
    common = min(vocabulary.together(first, rest)) if rest else vocabulary.count(first)
    return _could_be_slips(vocabulary.count(word), common, SAME_TYPO / 2, least=5)
