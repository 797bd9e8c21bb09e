"""Puts a reading into standard form: its capitals, abbreviations, order and punctuation."""

import re
from functools import lru_cache
from itertools import chain

from doorstep.address.country import Country
from doorstep.address.layout import STREET_LINES, TOWN, street_lines, with_town
from doorstep.address.reading import Part, Reading
from doorstep.address.tokens import CACHED_WORDS, Token, edited, is_ordinal, recased, texts
from doorstep.address.vocabulary import Vocabulary

_LINE_ORDER = {label: at for at, label in enumerate(chain(*STREET_LINES, ["country"]))}
_SMALL_WORDS = frozenset(("of", "the", "and", "to", "at", "de", "del", "la"))
_AFTER_A_PREFIX = re.compile(r"(?<=^Mc)[a-z](?=[a-z]{2})|(?<=^[OD]['’])[a-z]")
_INITIALS = re.compile(r"[b-df-hj-np-tv-xz]{2,3}")
_MEASURE = re.compile(r"\d+[A-Za-z][a-z]+")  # 80ft
_TWO_CAPITALS = re.compile(r"[A-Z][a-z']+[A-Z][a-z]+")  # DeKalb


class Standardizer:
    def __init__(self, country: Country, vocabulary: Vocabulary) -> None:
        self._country, self._vocabulary = country, vocabulary
        self._capitalized = lru_cache(CACHED_WORDS)(self._capitalize)

    def standardize(self, reading: Reading) -> None:
        """Everything but the state and the postcode, which are standard already."""
        country = self._country
        keeps_acronyms = not country.has_street_line and not reading.raw.isupper()
        for part in reading.parts:
            label = part.label
            if label == "country" and str(part) != country.code:
                part.tokens = edited(part.tokens, [country.code], "format")
            if label in ("state", "postcode", "country"):
                continue
            if label == "number" and len(part.tokens) == 1 and part.tokens[0].raw.isdigit():
                continue
            if label == "po_box":
                self._name_the_box(part)
            acronyms = keeps_acronyms and label != "city"
            part.tokens = [self._capitalized(token, acronyms) for token in part.tokens]
            if label == "floor":
                self._name_the_floor(part)
            elif label == "unit" and country.has_street_line:
                self._name_the_unit(part)
            elif not country.has_street_line and label not in ("city", "care_of"):
                self._spell_out(part.tokens)

    def _capitalize(self, token: Token, keeps_acronyms: bool) -> Token:
        return recased(token, self._usual_case(token.raw, token.text, keeps_acronyms))

    def _usual_case(self, raw: str, word: str, keeps_acronyms: bool) -> str:
        country = self._country
        if is_ordinal(word) or "@" in word:
            return raw.lower()
        if raw.capitalize().lower() != raw.lower() or _MEASURE.fullmatch(raw):
            return raw
        if not word.isalpha() or "." in raw:
            return raw.upper() if raw.isascii() else raw
        if word in country.directions:
            return country.words[word]
        is_plain_word = word in country.words and word not in country.abbreviations
        is_acronym = keeps_acronyms and raw.isupper() and len(raw) <= 5 and not is_plain_word
        if raw.istitle() or is_acronym or raw in _SMALL_WORDS:
            return raw
        usual = self._vocabulary.forms.get(word, "")
        is_state_code = usual in country.state_prefixes and len(usual) == 2
        if usual.lower() == raw.lower() and not is_state_code:
            return usual
        if _TWO_CAPITALS.fullmatch(raw):
            return raw
        if word == "po" or (_INITIALS.fullmatch(word) and word not in country.same):
            return raw.upper()
        return _AFTER_A_PREFIX.sub(lambda letter: letter[0].upper(), raw.capitalize())

    def _spell_out(self, tokens: list[Token]) -> None:
        """Opp and Rd in full, but not the initials in NGR Layout."""
        country = self._country
        for at, token in enumerate(tokens):
            standard = country.suffixes.get(token.text) or country.abbreviations.get(token.text)
            starts_a_name = at == 0 and len(tokens) > 1
            if starts_a_name and (
                token.text in country.suffixes or tokens[1].text in country.localities
            ):
                continue
            if standard:
                tokens[at] = recased(token, standard)

    def _name_the_box(self, part: Part) -> None:
        found = self._country.po_boxes.at(part.tokens, 0)
        if found and self._country.has_street_line:
            marker = part.tokens[: found[0]]
            if texts(marker) in (["po", "box"], ["po", "drawer"]):
                part.tokens[0] = recased(marker[0], "PO")
            else:
                part.tokens[: found[0]] = edited(marker, ["PO", "Box"], "format")

    def _name_the_floor(self, part: Part) -> None:
        country, words = self._country, texts(part.tokens)
        if country.has_street_line and words[0] not in country.floors:  # 3rd Floor is Fl 3
            level = country.same.get(words[0], words[0])[:-2]
            part.tokens = edited(part.tokens, [country.floors[words[1]], level], "format")
        else:
            part.tokens = [recased(t, country.floors.get(t.text, t.raw)) for t in part.tokens]

    def _name_the_unit(self, part: Part) -> None:
        designators = self._country.bare_units | self._country.units
        part.tokens = [recased(t, designators.get(t.text, t.raw)) for t in part.tokens]
        if len(part.tokens) > 1:  # Apt #4 is Apt 4
            part.tokens[1] = part.tokens[1]._replace(joint=" ")


def put_in_order(reading: Reading, country: Country) -> None:
    """A street line has one order. Among phrases, only the town and a stray number move."""
    parts = reading.parts
    if country.has_street_line:
        parts.sort(key=lambda part: _LINE_ORDER[part.label])
        return
    parts.sort(key=lambda part: TOWN.index(part.label) if part.label in TOWN else -1)
    if not reading.in_order:
        parts.sort(key=lambda part: (part.label != "care_of", part.label not in ("unit", "number")))


def written(reading: Reading, country: Country) -> tuple[dict[str, str], str]:
    """The components, and the standardized line."""
    components: dict[str, str] = {}
    phrases = []
    for part in reading.parts:
        label, text = part.label, str(part)
        is_on_the_line = label == "unit" and country.has_street_line
        if is_on_the_line and text not in country.bare_units.values() and len(part.tokens) == 1:
            text = "#" + text
        if label not in TOWN:
            phrases.append(text)
        if label in components:
            text = components[label] + (" " if is_on_the_line else ", ") + text
        components[label] = text
    line = street_lines(components) if country.has_street_line else with_town(phrases, components)
    if reading.phones:
        components["phone"] = ", ".join(phone.after for phone in reading.phones)
    return components, line
