"""Standardizes and respells an address's city, state and postcode, and fills their gaps."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace
from rapidfuzz.distance import OSA, LCSseq

from doorstep.address.correct.spelling import drops_a_word
from doorstep.address.parse.street_names import rewritten
from doorstep.address.reading import Part, Reading
from doorstep.address.text.tokens import Memo, Token, edited, recased, texts, undone

if TYPE_CHECKING:
    from doorstep.gazetteer import CountryGazetteer
    from doorstep.gazetteer.rows import Place, Street, Town
    from doorstep.gazetteer.towns import Area

LABELS = ("city", "state", "postcode")
# A value is unambiguous when it has this share of the addresses. The rest are taken for slips.
UNAMBIGUOUS = 0.9
# A shorter name that is one letter from a town is as likely another place as a typo.
SHORTEST_CLEAR_TYPO = 6
# One or two orders in a postcode name its town no better than the atlas does.
FEWEST_TO_OVERRULE = 3
_AGREES = ("confirmed", "plausible")


def unambiguous(votes: Iterable[tuple[str, float]]) -> str | None:
    totals: dict[str, float] = defaultdict(float)
    for value, weight in votes:
        totals[value] += weight
    best = max(totals, key=totals.__getitem__, default=None)
    return best if best and totals[best] >= UNAMBIGUOUS * sum(totals.values()) else None


class TownReader:
    def __init__(self, gazetteer: "CountryGazetteer") -> None:
        self._gazetteer, self._country, self._towns = gazetteer, gazetteer.country, gazetteer.towns
        self._read = Memo(self._read_parts)
        self._filled = Memo(self._fill)

    def read(self, reading: Reading) -> "Town":
        parts = {part.label: part for part in reversed(reading.parts)}
        town, read = self.standard(parts)
        for standard in read:
            if part := parts.get(standard.label):
                part.tokens, part.name = list(standard.tokens), standard.name
        return town

    def standard(self, parts: Mapping[str, Part]) -> tuple["Town", list[Part]]:
        """Its city, state and postcode in standard form. They are shared, and never changed."""
        return self._read[
            tuple([(*parts[name].tokens,) if name in parts else () for name in LABELS])
        ]

    def _read_parts(self, written: tuple[tuple[Token, ...], ...]) -> tuple["Town", list[Part]]:
        city, state, postcode = parts = [*map(Part, LABELS, map(list, written))]
        if found := self._country.states.at(state.tokens, 0):
            state.name = str(state) if self._country.rules.keeps_text else found[1]
            state.tokens = (
                state.tokens if self._country.rules.keeps_text else _formatted(state, found[1])
            )
        if postcode.tokens:
            self._read_postcode(postcode, state.name)
        town = self._gazetteer.town["", state.name, str(postcode) if postcode.tokens else ""]
        if city.tokens:
            self._read_city(city, town)
            town = town._replace(city=self._country.city_key(texts(city.tokens)))
        return town, parts

    def _read_postcode(self, part: Part, state: str) -> None:
        country = self._country
        if country.rules.keeps_text:
            return
        label = country.postcode_words.at(part.tokens, 0)
        typed = " ".join(texts(part.tokens[label[0] if label else 0 :])).upper()
        padded = typed.zfill(country.rules.postcode_length)
        is_listed = len(padded) == len(typed) + 1 and self._towns.coded[padded]
        if state and country.state_prefixes[state]:
            typed = padded if country.fits_state(padded, state) else typed
        elif is_listed and not country.state_prefixes.get(is_listed[0].town.state):
            typed = padded  # spreadsheets drop leading zeros
        elif self._gazetteer.has_postcode(padded):
            typed = padded
        parts = country.split_postcode(typed)
        standard = country.rules.postcode_joint.join(filter(None, parts)) if parts else typed
        part.tokens = _formatted(part, standard)

    def _read_city(self, part: Part, town: "Town") -> None:
        """Keeps or undoes the speller's proposal, and writes the name as the gazetteer does."""
        country, proposed = self._country, texts(part.tokens)
        part.tokens = undone(part.tokens)
        end = country.town_end(texts(part.tokens))
        name, ending = part.tokens[:end], part.tokens[end:]
        if (listed := "".join(texts(name))) in country.cities and not country.has_numbered_streets:
            return  # Bangalore is no misspelling of Bengaluru.
        standard = country.cities.get(listed, "")
        is_standard = "".join(self._gazetteer.words[standard]) == listed
        if not (meant := standard if is_standard else self._meant(texts(name), proposed, town)):
            return
        if is_standard or not standard:
            ending = [recased(token, country.words.get(token.text, token.raw)) for token in ending]
            part.tokens = [*rewritten(name, meant, country), *ending]
            part.name = " ".join([meant, *(token.raw for token in ending)])

    def _meant(self, words: list[str], proposed: list[str], town: "Town") -> str | None:
        """The name of the town that was meant, or None to keep it as it was typed."""
        country, towns = self._country, self._towns
        typed = country.city_key(words)
        check = towns.area[town._replace(city=typed)].checks["city"]
        namesakes = towns.in_state(towns.named[typed], town.state)
        is_real = bool(towns.named[typed])
        if (
            town.postcode
            and check != "confirmed"
            and (
                like := self._like(
                    words, town, edits=not is_real or check == "suspicious", one=is_real
                )
            )
        ):
            return like
        if namesakes or (is_real and check == "plausible"):
            return self._usual_form(words, namesakes or towns.named[typed])
        # With the history's bias toward its own towns, and then the atlas's plain distance.
        candidates = towns.in_state(towns.named[country.city_key(proposed)], town.state)
        names = {p.city for p in candidates if p.addresses and self._fits(p.town.city, town)}
        if not names and not is_real and len(typed) >= SHORTEST_CLEAR_TYPO:
            squashed = "".join(words)
            names = {n for n in country.listed_cities if OSA.distance(n.lower(), squashed) == 1}
            names = {
                n for n in names if country.fits_city(town.postcode, country.city_key([n.lower()]))
            }
            names = {n for n in names if n[0].lower() == squashed[0]} or {
                place.city
                for place in towns.resembling(squashed, town.state, 1)
                if self._fits(place.town.city, town) and not drops_a_word(words, place.town.city)
                if town.state or place.town.city[0] == typed[0]  # Zürich is no Aurich
            }
        return (
            min(names)
            if len({country.city_key(self._gazetteer.words[n]) for n in names}) == 1
            else None
        )

    def _fits(self, city: str, town: "Town") -> bool:
        return self._towns.area[town._replace(city=city)].checks["city"] in _AGREES

    def _usual_form(self, words: list[str], places: "Sequence[Place]") -> str | None:
        """The atlas's form is taken for its accents, hyphens and spaces, not its abbreviations."""
        usual = max(places, key=lambda place: (place.addresses, place.is_town))
        own = self._gazetteer.words[usual.city]
        is_spaced = len(own) > len(words) and min(map(len, own)) > 2
        is_richer = "-" in usual.city or not usual.city.isascii() or is_spaced
        return usual.city if usual.addresses or (usual.is_town and is_richer) else None

    def _like(self, words: list[str], town: "Town", *, edits: bool, one: bool) -> str | None:
        """The postcode's one town that the words misspell, or are a part of."""
        country, typed = self._country, self._country.plain("".join(words))
        # Where addresses are phrases, villages with similar names share a postcode.
        allowed = 1 if one else (len(typed) + 2) // (4 if country.has_numbered_streets else 8)
        found: dict[str, tuple[int, str]] = {}
        for place in self._towns.coded[town.postcode]:
            own = self._gazetteer.words[place.city]
            name = country.plain("".join(own))
            distance = min(
                OSA.distance(typed, name), OSA.distance(country.city_key(words), place.town.city)
            )
            is_part = place.addresses and country.has_numbered_streets and not one
            is_part = is_part and ({*words} < {*own} or _shortens(typed, name))
            if (
                place.is_town
                and (is_part or (edits and distance <= allowed))
                and not drops_a_word(words, name)
            ):
                found.setdefault(place.town.city, (distance, place.city))
        ranked = sorted(found.values())
        return (
            ranked[0][1] if ranked and (len(ranked) == 1 or ranked[0][0] < ranked[1][0]) else None
        )

    def complete(
        self, reading: Reading, town: "Town", area: "Area", streets: "Sequence[Street]"
    ) -> None:
        """Infers what is missing: from the places of its street, of its town, or from the atlas."""
        written = reading.part("postcode")
        written = None if written and written.is_inferred else written
        if not area.is_contradictory and not all(town) and not self._country.rules.keeps_text:
            for label, value in self._filled[town, area.places, tuple(streets)]:
                if not reading.part(label):
                    infer(reading, label, value)
        if written and not town.postcode:
            self._complete_postcode(reading, written, area, streets)
        elif written and self._country.rules.needs_whole_postcode and " " not in str(written):
            reading.findings.append("invalid_postcode")

    def _fill(
        self, known: "tuple[Town, frozenset[int], tuple[Street, ...]]"
    ) -> list[tuple[str, str]]:
        town, area, streets = known
        country, place = self._country, self._gazetteer.store.place
        on_street = [(street.place, street.addresses) for street in streets]
        in_area = [(place[row], place[row].addresses) for row in area]
        filled = {}
        for label in LABELS:
            # A city's only known postcode need not be the postcode of a street that is new.
            for votes in (on_street,) if label == "postcode" else (on_street, in_area):
                values = [
                    (p.city if label == "city" else getattr(p.town, label), w) for p, w in votes
                ]
                given = [(value, weight) for value, weight in values if value]
                total = sum(weight for _, weight in given)
                # Phrases are filled in only where most customers do, and enough of them.
                is_usual = total >= max(3, sum(weight for _, weight in values) / 2)
                if given and (is_usual or country.has_numbered_streets):
                    filled[label] = unambiguous(given)
                    break
        coded = self._towns.coded[town.postcode]
        if not streets and sum(weight for _, weight in in_area) < FEWEST_TO_OVERRULE:
            filled["city"] = self._towns.town_of(coded) or filled.get("city")
        if not area:
            named = coded or [each for each in self._towns.named[town.city] if each.is_town]
            # Phrases end as the customer ended them, so a state is added only in a town's place.
            if country.has_numbered_streets or not town.city:
                filled["state"] = unambiguous((each.town.state, 1) for each in named)
        if country.rules.needs_whole_postcode:
            filled["postcode"] = None
        wanted = [label for label in LABELS if label in country.order and not getattr(town, label)]
        return [(label, value) for label in wanted if (value := filled.get(label))]

    def _complete_postcode(
        self, reading: Reading, part: Part, area: "Area", streets: "Sequence[Street]"
    ) -> None:
        place, typed = self._gazetteer.store.place, part.tokens[0].text
        votes = [(street.place, street.addresses) for street in streets]
        whole = unambiguous(
            (each.town.postcode, weight)
            for each, weight in votes or [(place[row], place[row].addresses) for row in area.places]
            if len(each.town.postcode) == len(typed) + 1
            and OSA.distance(typed, each.town.postcode) == 1
        )
        if is_completed := bool(whole and not self._country.rules.needs_whole_postcode):
            part.tokens = edited(part.tokens, [str(whole)], "inferred")
        reading.findings.append("postcode_completed" if is_completed else "invalid_postcode")


def infer(reading: Reading, label: str, value: str) -> None:
    reading.parts.append(Part(label, edited([], value.split(), "inferred"), value))


def _shortens(typed: str, name: str) -> bool:
    """Balto for Baltimore."""
    return (
        len(typed) > 3
        and name.startswith(typed[0])
        and LCSseq.similarity(typed, name) == len(typed)
    )


def _formatted(part: Part, standard: str) -> list[Token]:
    words = standard.split()
    if len(words) == len(part.tokens):
        made = [recased(token, word) for token, word in zip(part.tokens, words, strict=True)]
        return [replace(token, joint=" ") for token in made]
    return edited(part.tokens, words, "format")
