"""Counts sightings into a lexicon."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np
from scipy import sparse

from doorstep.address.countries import Country
from doorstep.address.parse.street_names import standard_street
from doorstep.address.text.tokens import is_number
from doorstep.arrays import Ints
from doorstep.gazetteer.lexicon import PAIR_SHIFT, Lexicon, NameCount, Tables, TownCount
from doorstep.identity import letters
from doorstep_training.cleaning.sightings import Line, Sighting, tokens_of, words_in

MOST_PAIRS = 4_000_000
# This many addresses must agree before a street keeps a form that the rules would abbreviate.
OWN_FORM = 3
TownText = tuple[str, str, str]


def _usual_forms(counts: Counter[str], key: Callable[[str], str]) -> dict[str, str]:
    """Each text's commonest spelling among those with its key."""
    usual: dict[str, str] = {}
    ranked = sorted(counts, key=lambda text: (-counts[text], text))
    return {text: usual.setdefault(key(text), text) for text in ranked}


def _names_of(sighting: Sighting, country: Country) -> list[str]:
    labels = ("street",) if country.has_numbered_streets else ("street", "locality")
    return [text for label, text in sighting.lines if label in labels and "&" not in text]


def _name_forms(sightings: Sequence[Sighting], country: Country) -> dict[str, str]:
    counts = Counter(text for sighting in sightings for text in _names_of(sighting, country))
    forms = _usual_forms(counts, lambda text: country.name_key(words_in(text)))
    if not country.has_numbered_streets:
        return {text: form for text, form in forms.items() if counts[form] > 1}
    return {
        text: form
        if counts[form] >= OWN_FORM or "-" in form or country.rules.keeps_text
        else " ".join(token.raw for token in standard_street(tokens_of(form), country))
        for text, form in forms.items()
    }


def _gazetteer(
    sightings: Sequence[Sighting], country: Country
) -> tuple[list[TownCount], list[NameCount]]:
    cities = Counter(sighting.get("city") for sighting in sightings)
    city_forms = _usual_forms(cities, lambda city: country.city_key(words_in(city)))
    name_forms = _name_forms(sightings, country)
    totals: dict[TownText, list[float]] = defaultdict(lambda: [0.0, 0.0, 0.0])
    weights: dict[tuple[str, TownText], float] = defaultdict(float)
    numbers: dict[tuple[str, TownText], set[int]] = defaultdict(set)
    for sighting in sightings:
        parts, weight = dict(sighting.lines), sighting.weight
        town = city_forms[parts.get("city", "")], parts.get("state", ""), parts.get("postcode", "")
        total = totals[town]
        total[0] += weight
        total[1] += weight * ("number" in parts or "po_box" in parts)
        total[2] += weight * ("street" in parts or "po_box" in parts)
        for text in _names_of(sighting, country):
            if form := name_forms.get(text):
                weights[form, town] += weight
                if sighting.number is not None and country.has_numbered_streets:
                    numbers[form, town].add(sighting.number)
    towns = {town: number for number, town in enumerate(sorted(totals))}
    places = [TownCount(*town, *(round(total, 1) for total in totals[town])) for town in towns]
    names = [
        NameCount(form, towns[town], round(weight, 1), sorted(numbers.get((form, town), ())))
        for (form, town), weight in sorted(weights.items())
    ]
    return places, names


def _vocabulary(sightings: Sequence[Sighting]) -> tuple[dict[str, float], Ints, Ints]:
    ids: dict[str, int] = {}
    capitals: Counter[str] = Counter()

    @cache
    def ids_in(line: Line) -> list[int]:
        label, text = line
        if label in ("number", "unit", "floor", "po_box"):
            return []
        tokens = [t for t in tokens_of(text) if label == "postcode" or not is_number(t.text)]
        capitals.update(token.raw for token in tokens)
        return [ids.setdefault(token.text, len(ids)) for token in tokens]

    columns, ends = array("i"), [0]
    for sighting in sightings:
        columns.extend({number for line in sighting.lines for number in ids_in(line)})
        ends.append(len(columns))
    holds = sparse.csr_array(
        (np.ones(len(columns), np.int32), np.asarray(columns), ends), (len(sightings), len(ids))
    )
    counts = holds.sum(axis=0)
    words = list(ids)
    order = sorted(range(len(words)), key=lambda number: (-counts[number], words[number]))
    holds = holds[:, order]
    together = sparse.triu(holds.T @ holds, k=1).tocoo()
    pairs = together.row.astype(np.int64) << PAIR_SHIFT | together.col
    kept = np.argsort(-together.data, kind="stable")[:MOST_PAIRS]
    kept = kept[np.argsort(pairs[kept])]

    plain = Counter(
        {
            raw.replace(".", ""): count
            for raw, count in sorted(capitals.items(), key=lambda item: item[1])
        }
    )
    usual = _usual_forms(plain, lambda raw: "".join(words_in(raw)))
    forms = {"".join(words_in(form)): form for form in usual.values()}
    ranked = {forms.get(words[number], words[number]): float(counts[number]) for number in order}
    return ranked, pairs[kept], together.data[kept].astype(np.int32)


def known_units(sightings: Iterable[Sighting]) -> tuple[dict[str, list[str]], list[str]]:
    """Each door's units, and the doors with several where most orders name one."""
    units: dict[str, set[str]] = defaultdict(set)
    balance: Counter[str] = Counter()
    for sighting in sightings:
        if sighting.get("number"):
            unit = sighting.get("unit")
            balance[sighting.key] += sighting.orders if unit else -sighting.orders
            if unit:
                units[sighting.key].add(letters(unit.rpartition(" ")[2]))
    needing = sorted(key for key, found in units.items() if len(found) > 1 and balance[key] >= 0)
    return {key: sorted(units[key]) for key in sorted(units)}, needing


def tally(sightings: Sequence[Sighting], country: Country) -> Lexicon:
    places, names = _gazetteer(sightings, country)
    words, pairs, pair_counts = _vocabulary(sightings)
    tables = Tables(
        words=words, places=places, names=names, is_number_first=country.is_number_first
    )
    return Lexicon(tables, pairs, pair_counts)
