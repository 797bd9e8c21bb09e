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


def _by_country(sightings: Iterable[Sighting]) -> dict[str, list[Sighting]]:
    grouped = defaultdict(list)
    for sighting in sightings:
        if sighting.lines:
            grouped[sighting.country].append(sighting)
    return dict(sorted(grouped.items()))


def learn_lexicons(
    counts: Mapping[str, int], seed: int = 0, rules: Sequence[Country] = ()
) -> tuple[dict[str, Lexicon], list[Sighting]]:
    """The lexicons, and the history as they read it.

    The rules alone parse the history. Its tidy addresses, less their typos, make a draft lexicon,
    and the draft reads the rest again.
    """
    by_code = {country.code: country for country in rules or countries()}
    sure: list[Sighting] = []
    doubtful: list[Sighting] = []
    drafts = {}
    first_reading = _by_country(observe(Cleaner({}, rules), sorted(counts.items())))
    usual = max(first_reading, key=lambda code: len(first_reading[code]), default="")
    for code, sightings in first_reading.items():
        # With no state or postcode, an address may have been taken for another country's.
        tidy = []
        for each in sightings:
            is_placed = (
                code == usual
                or each.get("state")
                or each.get("postcode")
                or by_code[code].city_key(words_in(each.get("city"))) in by_code[code].cities
            )
            (tidy if each.is_tidy and is_placed else doubtful).append(each)
        slips = find_slips(tidy, by_code[code])
        scrubbed = list(map(slips.removed_from, tidy))
        for sighting, cleared in zip(tidy, scrubbed, strict=True):
            is_sure = cleared is sighting and (sighting.get("city") or sighting.get("postcode"))
            (sure if is_sure else doubtful).append(sighting)
        drafts[code] = tally(scrubbed, by_code[code])

    again = observe(Cleaner(drafts, rules), ((each.text, each.orders) for each in doubtful))
    lexicons, read = {}, []
    for code, sightings in _by_country([*sure, *again]).items():
        country = by_code[code]
        slips = find_slips(sightings, country)
        scrubbed = list(map(slips.removed_from, sightings))
        lexicons[code] = lexicon = tally(scrubbed, country)
        lexicon.tables.doors_with_units = doors_with_units(scrubbed)
        lexicon.tables.threshold = tune_threshold(scrubbed, country, random.Random(seed))
        read += [a for a, b in zip(sightings, scrubbed, strict=True) if a is b]
    return lexicons, read
