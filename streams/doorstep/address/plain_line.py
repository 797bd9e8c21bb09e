"""Parses a street line that leaves no doubt, which spares most addresses the search."""

from doorstep.address.gazetteer import Gazetteer
from doorstep.address.reading import Part
from doorstep.address.tokens import Token, texts


def parse_plain(gazetteer: Gazetteer, tokens: list[Token]) -> list[Part] | None:
    """Number, street, city, state and perhaps postcode and country, in that order, or None."""
    country, words = gazetteer.country, texts(tokens)
    if len(words) < 4 or not words[0].isdigit():
        return None
    end = len(words)
    tail = []
    if country.names.at(tokens, end - 1):
        end -= 1
        tail.append(Part("country", tokens[end:]))
    postcode = words[end - 1] if country.postcode.fullmatch(words[end - 1]) else ""
    if postcode:
        end -= 1
        tail.append(Part("postcode", [tokens[end]]))
    end -= 1
    state = country.states.at(tokens, end)
    if (
        not state
        or state[0] != end + 1
        or (postcode and not country.fits_state(postcode, state[1]))
    ):
        return None
    tail.append(Part("state", [tokens[end]]))
    breaks = [at for at in range(2, end) if tokens[at].opens]
    for cut in breaks or range(end - 1, 1, -1):
        street, city = words[1:cut], words[cut:end]
        is_known = (
            country.city_key(city) in gazetteer.by_city
            and country.name_key(street) in gazetteer.by_name
        )
        if is_known or (
            len(breaks) == 1
            and tokens[end].opens
            and street[-1] in country.suffixes
            and len(street) > 1
            and len(street[0]) > 1
            and all(map(str.isalpha, words[1:end]))
            and city[-1] not in country.buildings
            and country.marker_words.isdisjoint(street[:-1] + city)
        ):
            head = (
                Part("number", tokens[:1]),
                Part("street", tokens[1:cut]),
                Part("city", tokens[cut:end]),
            )
            return [*head, *reversed(tail)]
    return None
