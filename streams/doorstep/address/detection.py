"""Tells which country's rules an address follows."""

from collections.abc import Sequence

from doorstep.address.reader import Reader
from doorstep.address.tokens import Token, is_number

# What the history's usual country is worth, against the signs in the text.
USUAL_COUNTRY = 2.5
# A state followed by one of its own postcodes settles the matter.
STATE_AND_POSTCODE = 6.0


class Signs:
    """One country's evidence in a text."""

    def __init__(self, reader: Reader, others: Sequence[Reader], share: float) -> None:
        country = self._country = reader.country
        self._history = USUAL_COUNTRY * share
        foreign = {word for other in others for word in other.country.words}
        markers = {*country.suffixes, *country.localities, *country.abbreviations, *country.units}
        self._markers = (markers | country.plot_words) - foreign
        self._cities = frozenset(country.cities.keys() | reader.gazetteer.by_city.keys())
        self._suffixes = {word for each in (reader, *others) for word in each.country.suffixes}

    def weigh(self, tokens: Sequence[Token]) -> dict[str, float]:
        country, size = self._country, len(tokens)
        states, names = country.states.first_words, country.names.first_words
        postcode = state = city = name = words = 0.0
        for at, token in enumerate(tokens):
            word = token.text
            if word[-1].isdigit():
                # A postcode may be glued to the word before it.
                if len(word) >= country.postcode_length and country.postcode.fullmatch(
                    word.lstrip("abcdefghijklmnopqrstuvwxyz") if len(word) > 6 else word
                ):
                    postcode = max(postcode, 3.0 if at else 1.0)
                continue
            following = tokens[at + 1].text if at + 1 < size else ""
            words += word in self._markers
            if following in self._suffixes and not tokens[at + 1].opens:
                continue  # Delhi St and Indiana Road are streets
            if word in self._cities or word + following in self._cities:
                city = 3.0
            if word in states and (found := country.states.at(tokens, at)):
                after = tokens[found[0]] if found[0] < size else None
                if after and country.postcode.fullmatch(after.text):
                    state = max(
                        state,
                        STATE_AND_POSTCODE if country.fits_state(after.text, found[1]) else 3.0,
                    )
                elif after is None or after.opens or (after.text.isdigit() and found[0] + 1 == size):
                    is_abbreviation = word in self._suffixes
                    state = max(state, 1.0 if is_abbreviation else 4.0 if after is None else 1.5)
            if word in names and (found := country.names.at(tokens, at)) and found[0] == size:
                name = 4.0
        # Only phrases part the door number from what follows.
        starts_with_number = size > 1 and is_number(tokens[0].text)
        layout = 1.0 if starts_with_number and tokens[1].opens != country.has_street_line else 0.0
        return {
            "layout": layout, "history": self._history, "postcode": postcode, "state": state, "city": city,
            "name": name, "words": min(words, 3.0),
        }  # fmt: skip
