"""Parses a street line that leaves no doubt, which spares most addresses the search."""

from doorstep.address.gazetteer import Gazetteer
from doorstep.address.reading import Part
from doorstep.address.tokens import Token, texts

Bounds = dict[str, tuple[int, int]]  # where each component starts and ends


def parse_plain(gazetteer: Gazetteer, tokens: list[Token]) -> list[Part] | None:
    """A number with its street, a city, and a state with its postcode, or else None."""
    country, words = gazetteer.country, texts(tokens)
    if len(words) < 4:
        return None
    bounds: Bounds = {}
    end = len(words)
    if country.names.at(tokens, end - 1):
        end -= 1
        bounds["country"] = end, end + 1
    town = _state_and_postcode(gazetteer, tokens, words[:end])
    start, after = (min(town.values())[0], max(town.values())[1]) if town else (end, end)
    if not town:
        rest = _cut_at_commas(gazetteer, tokens, words, end)
    elif start and after < end:  # the state stands between the city and the street
        rest = _street_and_city(gazetteer, words, (0, start), (after, end))
    else:
        rest = _cut(gazetteer, tokens, words, *((0, start) if start else (after, end)))
    if not rest:
        return None
    spans = sorted((bounds | town | rest).items(), key=lambda item: item[1])
    return [Part(label, tokens[start:end]) for label, (start, end) in spans]


def _state_and_postcode(gazetteer: Gazetteer, tokens: list[Token], words: list[str]) -> Bounds:
    country, last = gazetteer.country, len(words) - 1
    for at in range(last, -1, -1):
        if words[at] in country.states.first_words and (found := country.states.at(tokens, at)):
            end, state = found
            if end > last and words[at] in country.suffixes and not tokens[at].opens:
                earlier = _state_and_postcode(gazetteer, tokens, words[:at])
                if len(earlier) == 2:
                    return earlier  # this Ct is a court
            if end > last:
                return (
                    {"state": (at, end)} if words[at - 1] not in country.states.first_words else {}
                )
            if country.postcode.fullmatch(words[end]) and country.fits_state(words[end], state):
                return {"state": (at, end), "postcode": (end, end + 1)}
            if end == last and _is_cut_short(words[end], state, gazetteer):
                return {"state": (at, end), "postcode": (end, end + 1)}
    # With no state, a postcode must be one that the history has.
    return {"postcode": (last, last + 1)} if words[last] in gazetteer.by_postcode else {}


def _is_cut_short(word: str, state: str, gazetteer: Gazetteer) -> bool:
    country = gazetteer.country
    return (
        len(word) == country.postcode_length - 1
        and word.isdigit()
        and country.fits_state(word, state)
    )


def _street_and_city(
    gazetteer: Gazetteer, words: list[str], one: tuple[int, int], other: tuple[int, int]
) -> Bounds:
    """Two runs of words, if the history knows one as a city and the other as a numbered street."""
    country = gazetteer.country
    for (start, end), city in ((one, other), (other, one)):
        if words[start].isdigit():
            number, street = (start, start + 1), (start + 1, end)
        elif words[end - 1].isdigit():
            number, street = (end - 1, end), (start, end - 1)
        else:
            continue
        if country.city_key(words[slice(*city)]) in gazetteer.by_city and gazetteer.named(
            words[slice(*street)]
        ):
            return {"number": number, "street": street, "city": city}
    return {}


def _with_note(
    known: Bounds, gazetteer: Gazetteer, tokens: list[Token], start: int, end: int
) -> Bounds:
    """A few words between the street and the city, which could be no part of either."""
    country, note = gazetteer.country, texts(tokens[start:end])
    if len(note) < 2 or not all(map(str.isalpha, note)):
        return {}
    if country.landmarks.at(tokens, start):
        return known | {"landmark": (start, end)}
    return known | {"other": (start, end)} if country.marker_words.isdisjoint(note) else {}


def _cut_at_commas(gazetteer: Gazetteer, tokens: list[Token], words: list[str], end: int) -> Bounds:
    """A known street and a known city, with at most a note between them."""
    breaks = [at for at in range(1, end) if tokens[at].opens]
    if not 1 <= len(breaks) <= 2 or not words[0].isdigit():
        return {}
    known = _street_and_city(gazetteer, words, (0, breaks[0]), (breaks[-1], end))
    if len(breaks) == 1:
        return known
    country = gazetteer.country
    if (
        country.name_key(words[1 : breaks[0]]) in gazetteer.stems
        and country.city_key(words[breaks[1] : end]) in gazetteer.by_city
    ):
        known = {"number": (0, 1), "street": (1, breaks[0]), "city": (breaks[1], end)}
    return known and _with_note(known, gazetteer, tokens, *breaks)


def _cut(
    gazetteer: Gazetteer, tokens: list[Token], words: list[str], start: int, end: int
) -> Bounds:
    """Parts the street from the city, at a comma or where the history shows."""
    breaks = [at for at in range(start + 1, end) if tokens[at].opens]
    for cut in breaks or range(end - 1, start, -1):
        if known := _street_and_city(gazetteer, words, (start, cut), (cut, end)):
            return known
    if start or not words[0].isdigit():
        return {}
    if len(breaks) == 2:
        return _cut_at_commas(gazetteer, tokens, words, end)
    if not breaks:
        is_known = tokens[end].opens and gazetteer.named(words[1:end])
        return {"number": (0, 1), "street": (1, end)} if is_known else {}
    country, cut = gazetteer.country, breaks[0]
    street, city = words[1:cut], words[cut:end]
    if len(breaks) > 1 or not street or not all(map(str.isalpha, street + city)):
        return {}
    is_street = country.name_key(street) in gazetteer.stems or (
        len(street) > 1 and len(street[0]) > 1 and street[-1] in country.suffixes
        and country.marker_words.isdisjoint(street[:-1])
    )  # fmt: skip
    is_city = country.city_key(city) in gazetteer.by_city or (
        tokens[end].opens and len(city[0]) > 1 and city[-1] not in country.buildings
        and country.marker_words.isdisjoint(city)
    )  # fmt: skip
    return (
        {"number": (0, 1), "street": (1, cut), "city": (cut, end)} if is_street and is_city else {}
    )
