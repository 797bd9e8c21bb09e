"""Learns each country's lexicon from raw text."""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from doorstep.address.cleaner import Cleaner
from doorstep.address.country import Country, countries
from doorstep.address.lexicon import Lexicon
from doorstep_training.cleaning.sightings import Sighting, observe, words_in
from doorstep_training.cleaning.slips import find_slips
from doorstep_training.cleaning.tally import doors_with_units, tally
from doorstep_training.cleaning.threshold import tune_threshold

SECOND_COUNTRY_ADDRESSES = 50


def _by_country(sightings: Iterable[Sighting]) -> dict[str, list[Sighting]]:
    grouped = defaultdict(list)
    for sighting in sightings:
        if sighting.lines:
            grouped[sighting.country].append(sighting)
    return dict(sorted(grouped.items()))


def _is_placed(sighting: Sighting, country: Country) -> bool:
    """Whether anything proves its country."""
    is_listed = country.city_key(words_in(sighting.get("city"))) in country.cities
    return bool(is_listed or sighting.get("state") or sighting.get("postcode"))


def _only_country(found: Mapping[str, list[Sighting]], rules: Mapping[str, Country]) -> str | None:
    """Where an address with no proof must be. In a history of two countries, that is neither."""
    usual = max(found, key=lambda code: len(found[code]), default=None)
    abroad = (
        _is_placed(each, rules[code]) for code in found if code != usual for each in found[code]
    )
    return usual if sum(abroad) < SECOND_COUNTRY_ADDRESSES else None


def _first_reading(
    counts: Mapping[str, int], rules: Mapping[str, Country]
) -> tuple[dict[str, Lexicon], list[Sighting], list[Sighting]]:
    """By the rules alone: draft lexicons, the sightings that stand, and those to read again."""
    found = _by_country(observe(Cleaner({}, list(rules.values())), sorted(counts.items())))
    usual = _only_country(found, rules)
    drafts: dict[str, Lexicon] = {}
    sure: list[Sighting] = []
    doubtful: list[Sighting] = []
    for code, sightings in found.items():
        tidy: list[Sighting] = []
        for each in sightings:
            is_tidy = each.is_tidy and (code == usual or _is_placed(each, rules[code]))
            (tidy if is_tidy else doubtful).append(each)
        scrubbed = list(map(find_slips(tidy, rules[code]).removed_from, tidy))
        for each, cleared in zip(tidy, scrubbed, strict=True):
            is_sure = cleared is each and (each.get("city") or each.get("postcode"))
            (sure if is_sure else doubtful).append(each)
        drafts[code] = tally(scrubbed, rules[code])
    return drafts, sure, doubtful


def learn_lexicons(
    counts: Mapping[str, int], seed: int = 0, rules: Sequence[Country] = ()
) -> tuple[dict[str, Lexicon], list[Sighting]]:
    """The lexicons, and those addresses of the history that hold no typo.

    The rules alone parse the history. Its tidy addresses, less their typos, make a draft lexicon,
    and the draft reads the rest again.
    """
    by_code = {country.code: country for country in rules or countries()}
    drafts, sure, doubtful = _first_reading(counts, by_code)
    again = observe(Cleaner(drafts, rules), ((each.text, each.orders) for each in doubtful))
    lexicons, spotless = {}, []
    for code, sightings in _by_country([*sure, *again]).items():
        country = by_code[code]
        scrubbed = list(map(find_slips(sightings, country).removed_from, sightings))
        lexicons[code] = lexicon = tally(scrubbed, country)
        lexicon.tables.doors_with_units = doors_with_units(scrubbed)
        lexicon.tables.threshold = tune_threshold(scrubbed, country, random.Random(seed))
        spotless += [a for a, b in zip(sightings, scrubbed, strict=True) if a is b]
    return lexicons, spotless
