"""Tells which country's rules an address follows."""

from collections.abc import Sequence
from string import ascii_lowercase

from doorstep.address.reader import Reader
from doorstep.address.tokens import Token, is_number

# What the history's usual country is worth, against the signs in the text.
USUAL_COUNTRY = 2.5
STATE_AND_POSTCODE = 6.0
# For each word that only one country's history holds.
FAMILIAR_WORD = 1.5
# A few strays are too little history to know what words a country lacks.
RIVAL_SHARE = 0.01


class Signs:
    """One country's evidence in a text."""

    def __init__(self, reader: Reader, others: Sequence[Reader], share: float) -> None:
        country = self._country = reader.country
        self._history = USUAL_COUNTRY * share
        foreign = {word for other in others for word in other.country.words}
        markers = {*country.suffixes, *country.localities, *country.abbreviations, *country.units}
        self._markers = (markers | country.plot_words) - foreign
        self._familiar: set[str] = set()
        if RIVAL_SHARE <= share <= 1 - RIVAL_SHARE:
            self._familiar = set(reader.vocabulary.forms).difference(
                foreign, *(other.vocabulary.forms for other in others)
            )
        self._cities = frozenset(country.cities.keys() | reader.gazetteer.by_city.keys())
        self._suffixes = {word for each in (reader, *others) for word in each.country.suffixes}

    def are_decisive(self, tokens: Sequence[Token]) -> bool:
        """A state with one of its own postcodes settles the matter."""
        states = self._country.states.first_words
        for at in range(len(tokens) - 2, -1, -1):
            if tokens[at].text in states and self._as_state(tokens, at) == STATE_AND_POSTCODE:
                return True
        return False

    def weigh(self, tokens: Sequence[Token]) -> dict[str, float]:
        country, size = self._country, len(tokens)
        states, names = country.states.first_words, country.names.first_words
        signs = dict.fromkeys(("postcode", "state", "city", "name", "words", "layout"), 0.0)
        for at, token in enumerate(tokens):
            word = token.text
            if word[-1].isdigit():
                if self._ends_in_postcode(word):
                    signs["postcode"] = 3.0 if at else 1.0
                continue
            if word in self._markers:
                signs["words"] = min(3.0, signs["words"] + 1)
            following = tokens[at + 1].text if at + 1 < size else ""
            if following in self._suffixes and not tokens[at + 1].opens:
                continue  # Delhi St and Indiana Road are streets
            if word in self._cities or word + following in self._cities:
                signs["city"] = 3.0
            if word in states:
                signs["state"] = max(signs["state"], self._as_state(tokens, at))
            if word in names and (found := country.names.at(tokens, at)) and found[0] == size:
                signs["name"] = 4.0
        # Only phrases part the door number from what follows.
        if size > 1 and is_number(tokens[0].text) and tokens[1].opens != country.has_street_line:
            signs["layout"] = 1.0
        familiar = self._familiar.intersection(token.text for token in tokens)
        signs["history"] = self._history + FAMILIAR_WORD * min(3, len(familiar))
        return signs

    def _ends_in_postcode(self, word: str) -> bool:
        pattern = self._country.postcode
        return len(word) >= self._country.postcode_length and bool(
            pattern.fullmatch(word) or pattern.fullmatch(word.lstrip(ascii_lowercase))
        )

    def _as_state(self, tokens: Sequence[Token], at: int) -> float:
        country = self._country
        if not (found := country.states.at(tokens, at)):
            return 0.0
        end, state = found
        following = tokens[end].text if end < len(tokens) else ""
        if country.postcode.fullmatch(following):
            return STATE_AND_POSTCODE if country.fits_state(following, state) else 3.0
        is_last = not following or (following.isdigit() and end + 1 == len(tokens))
        if not is_last and not tokens[end].opens:
            return 0.0
        return 1.0 if tokens[at].text in self._suffixes else 4.0 if is_last else 1.5
