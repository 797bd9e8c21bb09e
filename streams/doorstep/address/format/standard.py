"""Puts a reading into standard form: its capitals, abbreviations, order and punctuation."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from doorstep.address.countries import TOWN, Country
from doorstep.address.format.layout import printed
from doorstep.address.reading import Part, Reading
from doorstep.address.text.tokens import Memo, Token, edited, is_ordinal, recased, texts, tokenize

_AFTER_A_PREFIX = re.compile(r"(?<=^Mc)[a-z](?=[a-z]{2})|(?<=^[OD]['’])[a-z]")
_ELIDED = re.compile(r"(\w)(['’])(\w+)")  # l'Assise
_INITIALS = re.compile(r"[b-df-hj-np-tv-xz]{2,3}")
_MEASURE = re.compile(r"\d+[A-Za-z][a-z]+")  # 80ft
_NTH = re.compile(r"\d+e")  # 5e Avenue, 2e Jan Steenstraat
_TWO_CAPITALS = re.compile(r"[A-Z][a-z']+[A-Z][a-z]*")  # DeKalb, GmbH
_LETTER_IN_A_NUMBER = re.compile(r"(?<![A-Z])[A-HJ-Z](?![A-Z\d])")


class Standardizer:
    def __init__(self, country: Country, usual_forms: Mapping[str, str]) -> None:
        self._country, self._usual_forms = country, usual_forms
        self._cased: Memo[tuple[Token, bool, bool], Token] = Memo(
            lambda key: recased(key[0], self._usual_case(*key))
        )

    def standardize(self, reading: Reading) -> None:
        """Everything but what the gazetteer has already written in its own form."""
        country = self._country
        keeps_acronyms = not country.has_numbered_streets and not reading.raw.isupper()
        for part in reading.parts if not country.rules.keeps_text else ():
            label = part.label
            if label == "country" and str(part) != country.code:
                part.tokens = edited(part.tokens, [country.code], "format")
            if part.name or label in ("state", "postcode", "country"):
                continue
            if label == "number" and len(part.tokens) == 1 and part.tokens[0].raw.isdigit():
                continue
            acronyms = keeps_acronyms and label != "city"
            part.tokens = [
                t
                if label in ("street", "city") and _NTH.fullmatch(t.raw)
                else self._cased[t, acronyms, at > 0]
                for at, t in enumerate(part.tokens)
            ]
            if label == "po_box":
                self._name_the_box(part)
            elif label == "floor":
                self._name_the_floor(part)
            elif label == "number" and country.has_numbered_streets:
                part.tokens = [recased(token, self._in_a_number(token)) for token in part.tokens]
            elif label == "unit" and country.has_numbered_streets:
                self._name_the_unit(part)
            elif not country.has_numbered_streets and label not in ("city", "care_of"):
                self._spell_out(part.tokens)

    def _usual_case(self, token: Token, keeps_acronyms: bool, is_inside: bool) -> str:
        country, raw, word = self._country, token.raw, token.text
        if is_ordinal(word) or (
            word in country.small_words
            and is_inside
            and not raw.istitle()
            and len(word) > 1
            and not keeps_acronyms
        ):
            return raw.lower()
        if raw.capitalize().lower() != raw.lower() or _MEASURE.fullmatch(raw):
            return raw
        if not word.isalpha() or "." in raw:
            return raw.upper() if raw.isascii() else raw
        if word in country.directions or (word in country.town_endings and is_inside):
            return country.words[word]
        if (elided := _ELIDED.fullmatch(raw)) and elided[1].lower() in country.small_words:
            return (
                (elided[1].lower() if is_inside else elided[1].upper())
                + elided[2]
                + elided[3].capitalize()
            )
        is_plain_word = word in country.words and word not in country.abbreviations
        is_acronym = keeps_acronyms and raw.isupper() and len(raw) <= 5 and not is_plain_word
        if (
            raw.istitle()
            or is_acronym
            or raw[0] in "'’"
            or (raw in country.small_words and is_inside)
        ):
            return raw
        usual = self._usual_forms.get(word, "")
        is_state_code = usual in country.state_prefixes and len(usual) <= 3
        if usual.lower() == raw.lower() and not is_state_code and not usual.islower():
            return usual
        if _TWO_CAPITALS.fullmatch(raw):
            return raw
        if word == "po" or (_INITIALS.fullmatch(word) and word not in country.same):
            return raw.upper()
        return _AFTER_A_PREFIX.sub(lambda letter: letter[0].upper(), raw.capitalize())

    def _in_a_number(self, token: Token) -> str:
        country = self._country
        if token.text in country.number_additions:
            return country.words.get(token.text, token.raw)
        if country.rules.lower_case_numbers and token.text not in country.number_words:
            return _LETTER_IN_A_NUMBER.sub(lambda letter: letter[0].lower(), token.raw)
        return token.raw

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
        if (
            found := self._country.po_boxes.at(part.tokens, 0)
        ) and self._country.has_numbered_streets:
            marker, standard = part.tokens[: found[0]], tokenize(found[1])
            if texts(marker) == texts(standard):
                part.tokens[: found[0]] = [*map(recased, marker, found[1].split())]
            else:
                part.tokens[: found[0]] = edited(marker, found[1].split(), "format")

    def _name_the_floor(self, part: Part) -> None:
        country, words = self._country, texts(part.tokens)
        level = country.same.get(words[0], words[0])
        if country.rules.floor_format and is_ordinal(level):  # 3rd Floor is Fl 3
            standard = country.rules.floor_format.format(level[:-2])
            part.tokens = edited(part.tokens, standard.split(), "format")
        else:
            part.tokens = [recased(t, country.floors.get(t.text, t.raw)) for t in part.tokens]

    def _name_the_unit(self, part: Part) -> None:
        designators = self._country.bare_units | self._country.units
        last = len(part.tokens) - 1
        part.tokens = [
            token
            if at == last > 0 and len(token.text) == 1
            else recased(token, designators.get(token.text, token.raw))
            for at, token in enumerate(part.tokens)
        ]
        if last:  # Apt #4 is Apt 4
            part.tokens[1] = replace(part.tokens[1], joint=" ")


def put_in_order(reading: Reading, country: Country) -> None:
    """A street line has one order. Among phrases, only the town and a stray number move."""
    parts = reading.parts
    if country.has_numbered_streets:
        parts.sort(key=lambda part: country.order.get(part.label, len(country.order)))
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
        is_on_the_line = label in ("unit", "po_box") and country.has_numbered_streets
        if (
            label == "unit"
            and is_on_the_line
            and len(part.tokens) == 1
            and not country.rules.unit_joint
        ):
            word = part.tokens[0].text
            text = text if word in country.bare_units or word in country.units else "#" + text
        if label not in TOWN:
            phrases.append(text)
        if label in components:
            text = components[label] + (" " if is_on_the_line else ", ") + text
        components[label] = text
    line = (
        _as_written(reading) if country.rules.keeps_text else printed(components, country, phrases)
    )
    for kind in dict.fromkeys(contact.kind for contact in reading.contacts):
        components[kind] = ", ".join(each.after for each in reading.contacts if each.kind == kind)
    return components, line


def _as_written(reading: Reading) -> str:
    """With no word changed, even its punctuation stays."""
    is_changed = any(change.kind == "duplicate" for change in reading.changes)
    if not is_changed and not any(token.edit for token in reading.tokens()):
        is_raw = not reading.contacts and not any(each.before.isascii() for each in reading.changes)
        text = re.sub(r"[^\S\n]+", " ", reading.raw if is_raw else reading.text)
        return re.sub(r" ?[,\n][\s,]*(?<=\s)", ", ", text).strip(" ,")
    return "".join(
        (", " if any(token.opens for token in part.tokens[:2]) else " ") + str(part)
        for part in reading.parts
    ).lstrip(", ")
