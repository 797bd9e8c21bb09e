"""Puts a reading into standard form, and accounts for every change."""

import re
from collections.abc import Iterator
from functools import lru_cache

from doorstep.address.country import Country
from doorstep.address.gazetteer import Gazetteer
from doorstep.address.layout import STREET_LINES, street_lines, with_town
from doorstep.address.phrase_parser import TOWN
from doorstep.address.reading import Part, Reading
from doorstep.address.tokens import (
    CACHED_WORDS,
    Edit,
    Token,
    edited,
    is_ordinal,
    recased,
    texts,
    words_of,
)
from doorstep.address.vocabulary import Vocabulary
from doorstep.records import Correction

_LINE_ORDER = {label: at for at, label in enumerate(n for group in STREET_LINES for n in group)}
_SMALL_WORDS = frozenset(("of", "the", "and", "to", "at", "de", "del", "la"))
_AFTER_A_PREFIX = re.compile(r"(?<=^Mc)[a-z](?=[a-z]{2})|(?<=^[OD]['’])[a-z]")
_NOT_A_DOOR = frozenset(("care_of", "unit", "floor", "country", "state"))


class Standardizer:
    def __init__(self, country: Country, vocabulary: Vocabulary) -> None:
        self._country, self._vocabulary = country, vocabulary
        self._shown = lru_cache(CACHED_WORDS)(self._show)

    def capitalize(self, reading: Reading) -> None:
        """Usual capitals, and where addresses are phrases, words in full."""
        keeps_acronyms = not self._country.has_street_line and not reading.raw.isupper()
        for part in reading.parts:
            if part.label == "country":
                part.tokens = (
                    edited(part.tokens, [self._country.code], "format")
                    if str(part) != self._country.code
                    else part.tokens
                )
            elif part.label in ("state", "postcode"):
                continue
            else:
                acronyms = keeps_acronyms and part.label != "city"
                part.tokens = [self._shown(token, acronyms) for token in part.tokens]
                if part.label in ("po_box", "floor", "unit"):
                    self._standardize_markers(part)
                elif not self._country.has_street_line and part.label not in ("city", "care_of"):
                    self._spell_out(part.tokens)

    def _spell_out(self, tokens: list[Token]) -> None:
        """Opp and Rd in full, but not the initials in NGR Layout."""
        country = self._country
        for at, token in enumerate(tokens):
            if standard := country.suffixes.get(token.text) or country.abbreviations.get(
                token.text
            ):
                is_name = (
                    at == 0
                    and len(tokens) > 1
                    and (tokens[1].text in country.localities or token.text in country.suffixes)
                )
                if not is_name:
                    tokens[at] = recased(token, standard)

    def _show(self, token: Token, keeps_acronyms: bool) -> Token:
        country, raw, word = self._country, token.raw, token.text
        if is_ordinal(word) or "@" in word:
            return recased(token, raw.lower())
        if not raw.isascii() and raw.capitalize().lower() != raw.lower():
            return token
        if any(map(str.isdigit, word)) or "." in raw or "/" in raw:
            is_measure = word[0].isdigit() and word[-2:].isalpha() and not raw.isupper()  # 80ft
            return recased(token, raw.upper() if raw.isascii() and not is_measure else raw)
        if word in _SMALL_WORDS and raw.islower():
            return token
        if (raw.istitle() and word not in country.directions) or (
            raw.isupper() and keeps_acronyms and len(raw) <= 5 and word not in country.words
        ):
            return token
        usual = self._vocabulary.forms.get(word, "")
        if usual.lower() == raw.lower() and (
            not usual.isupper() or word in country.directions or not country.has_street_line
        ):
            return recased(token, usual)
        is_mixed = raw[0].isupper() and raw[-1].islower() and sum(map(str.isupper, raw)) == 2
        is_initials = len(raw) <= 3 and not {*"aeiouy"} & {*word} and word not in country.same
        if is_mixed or (is_initials and raw.isascii()):
            return token if is_mixed else recased(token, raw.upper())
        return recased(
            token, _AFTER_A_PREFIX.sub(lambda letter: letter[0].upper(), raw.capitalize())
        )

    def _standardize_markers(self, part: Part) -> None:
        country, tokens = self._country, part.tokens
        if part.label == "po_box" and (found := country.po_boxes.at(tokens, 0)):
            marker = tokens[: found[0]]
            if texts(marker) == ["po", "box"]:
                tokens[:2] = recased(marker[0], "PO"), marker[1]
            elif country.has_street_line and marker[-1].text != "drawer":
                tokens[: found[0]] = edited(marker, ["PO", "Box"], "format")
        elif part.label == "floor":
            part.tokens = [recased(t, country.floors.get(t.text, t.raw)) for t in tokens]
            if country.has_street_line and len(tokens) == 2 and tokens[1].text in country.floors:
                level = country.same.get(tokens[0].text, tokens[0].text)[:-2]
                part.tokens = edited(tokens, [country.floors[tokens[1].text], level], "format")
        elif part.label == "unit" and country.has_street_line:
            designators = country.bare_units | country.units
            part.tokens = [recased(t, designators.get(t.text, t.raw)) for t in tokens]
            if len(tokens) > 1:
                part.tokens[1] = part.tokens[1]._replace(joint=" ")


def put_in_order(reading: Reading, country: Country) -> None:
    """A street line has one order. Among phrases, only the town and a stray number move."""
    if country.has_street_line:
        reading.parts.sort(key=lambda part: _LINE_ORDER.get(part.label, len(_LINE_ORDER)))
        return
    reading.parts.sort(key=lambda part: TOWN.index(part.label) if part.label in TOWN else -1)
    if not reading.in_order:
        reading.parts.sort(
            key=lambda part: (part.label != "care_of", part.label not in ("unit", "number"))
        )


def written(reading: Reading, country: Country) -> tuple[dict[str, str], str]:
    """The components, and the standardized line."""
    components: dict[str, str] = {}
    phrases = []
    for part in reading.parts:
        label, text = part.label, str(part)
        if label == "unit" and country.has_street_line and part.tokens[0].text not in country.words:
            text = "#" + text
        if label in components:
            components[label] += (
                " " if label == "unit" and country.has_street_line else ", "
            ) + text
        else:
            components[label] = text
        if label not in TOWN:
            phrases.append(text)
    line = street_lines(components) if country.has_street_line else with_town(phrases, components)
    if reading.phones:
        components["phone"] = ", ".join(phone.after for phone in reading.phones)
    return components, line


def door_key(reading: Reading, gazetteer: Gazetteer) -> str:
    """Equal for two spellings of one door."""
    country = gazetteer.country
    words = {}
    phrases = []
    for part in reading.parts:
        label = part.label
        if label == "city":
            city = " ".join(texts(part.tokens))
            words[label] = country.cities.get(city.replace(" ", ""), city).lower()
        elif label == "postcode":
            words[label] = part.tokens[0].text.partition("-")[0]
        elif label == "number":
            words[label] = number_key(texts(part.tokens), country)
            phrases.append((0, words[label]))
        elif country.has_street_line:
            words[label] = " ".join(texts(part.tokens))
        elif label not in _NOT_A_DOOR:
            words[label] = gazetteer.usual_words(texts(part.tokens))
            phrases.append((1 + (label != "building") + (label == "locality"), words[label]))
    if country.has_street_line:
        labels = (
            ["number", "street"]
            if "street" in words and "number" in words
            else ["building", "number", "street", "po_box"]
        )
        return " ".join(
            [words[label] for label in (*labels, "city", "state", "postcode") if label in words]
        )
    # With its locality and city, a door is the same door whether or not its postcode is given.
    labels = ["city"] if "locality" in words and "city" in words else ["city", "postcode"]
    town = [words[label] for label in labels if label in words]
    return " ".join([*dict.fromkeys(phrase for _, phrase in sorted(phrases)), *town])


_DASH_BY_A_LETTER = re.compile(r"(?<=[a-z])[- ](?=\d)|(?<=\d)[- ](?=[a-z]\b)")


def number_key(words: list[str], country: Country) -> str:
    """12-A, 12 A and No 12A are one number."""
    number = " ".join([word for word in words if word not in country.number_words])
    return (
        number
        if number.isdigit()
        or (len(words[0]) > 3
        and words[0].isalpha()
        and words[0] not in country.number_words)
        else _DASH_BY_A_LETTER.sub("", number)
    )


def correction(kind: str, component: str, before: str, after: str) -> Correction:
    return {"kind": kind, "component": component, "from": before, "to": after}


def _edits(token: Token) -> Iterator[Edit]:
    if token.edit:
        for earlier in token.edit.before:
            yield from _edits(earlier)
        yield token.edit


def corrections(reading: Reading) -> list[Correction]:
    found: list[Correction] = []
    for change in reading.changes:
        word = words_of(change.after or change.before)[:1]
        homes = (part.label for part in reading.parts if {*word} <= {*words_of(str(part))})
        found.append(correction(change.kind, next(homes, "other"), change.before, change.after))
    listed: set[int] = set()
    for part in reading.parts:
        for token in part.tokens:
            for edit in _edits(token) if token.edit else ():
                if id(edit) not in listed:
                    listed.add(id(edit))
                    before = " ".join([earlier.raw for earlier in edit.before])
                    found.append(correction(edit.kind, part.label, before, " ".join(edit.after)))
    return found + [
        correction(phone.kind, "phone", phone.before, phone.after)
        for phone in reading.phones
        if phone.before != phone.after
    ]
