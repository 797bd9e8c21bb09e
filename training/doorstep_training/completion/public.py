"""Decides which part of an address may be shown to strangers.

A parser can mistake a name for a locality, so a component's label is never enough: a line must
also look like a public place, or be shared by several households.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from doorstep.completion.places import Place
from doorstep.completion.words import (
    LOCALITY_WORDS,
    RARE_SUFFIXES,
    SUFFIXES,
    is_private,
    plain_words,
)
from doorstep_training.completion.doors import Door
from doorstep_training.completion.misspelt import misspelt_places

SHARED = 3
LONGEST_LINE = 60
# Phone numbers, however they are grouped, and e-mail addresses.
_CONTACT = re.compile(r"(?:\d\D{0,2}){5}|@")
_NUMBERING = re.compile(r"\d{1,3}(?:st|nd|rd|th)?|[a-z]")


def public_doors(doors: list[Door]) -> list[Door]:
    """Each door, with only those lines of its place that may be offered."""
    misspelt = misspelt_places(doors)
    doors = [door for door in doors if door.place not in misspelt]
    households = _households(doors)
    usual_city = _usual_cities(doors)
    public = {
        place: _public_part(place, households, usual_city)
        for place in {door.place for door in doors}
    }
    fullest = _fullest_forms(Counter(filter(None, (public[door.place] for door in doors))))
    return [replace(door, place=fullest[place]) for door in doors if (place := public[door.place])]


def _households(doors: list[Door]) -> dict[str, int]:
    """How many households use each name, up to `SHARED`. Respellings of one address count once."""
    seen: defaultdict[str, set[Hashable]] = defaultdict(set)
    for door in doors:
        spot = (round(door.lat, 3), round(door.lon, 3)) if np.isfinite(door.lat) else door.place
        for name in (*door.place.lines, door.place.city):
            if len(seen[name]) < SHARED:
                seen[name].add(door.number or spot)
    return {name: len(households) for name, households in seen.items()}


def _usual_cities(doors: list[Door]) -> dict[str, str]:
    """Each postcode's commonest city, where the address's form or its orders vouch for it."""
    votes: Counter[tuple[str, str]] = Counter()
    for door in doors:
        if door.place.postcode and door.place.state:
            weight = SHARED if door.place.follows_number else door.weight
            votes[door.place.postcode, door.place.city] += weight
    return {code: city for (code, city), count in reversed(votes.most_common()) if count >= SHARED}


def _public_part(
    place: Place, households: dict[str, int], usual_city: dict[str, str]
) -> Place | None:
    lines = tuple(line for line in place.lines if _is_public(line, households[line], place))
    is_town = households[place.city] >= SHARED or usual_city.get(place.postcode) == place.city
    city = place.city if is_town and not _CONTACT.search(place.city) else ""
    if place.follows_number and (not lines or lines[0] != place.lines[0]):
        return None
    return place._replace(lines=lines, city=city) if lines or city else None


def _is_public(line: str, households: int, place: Place) -> bool:
    words = plain_words(line)
    if not words or len(line) > LONGEST_LINE or _CONTACT.search(line):
        return False
    if place.follows_number:
        return households >= SHARED or not RARE_SUFFIXES.isdisjoint(words[-2:])
    if is_private(words):
        return False
    names = [word for word in words if word not in SUFFIXES and word not in LOCALITY_WORDS]
    if len(names) == len(words):
        return households >= SHARED
    # "5th Cross" names nobody, but "Asha Rao 5th Cross" could be one customer's typing.
    return households >= 2 or all(map(_NUMBERING.fullmatch, names))


def _fullest_forms(doors: Counter[Place]) -> dict[Place, Place]:
    """Maps a place written without its city, state or postcode to its commonest whole form."""
    by_lines = defaultdict(list)
    for place, _ in doors.most_common():
        by_lines[place.lines or place.city].append(place)
    fullest = {}
    for forms in by_lines.values():
        whole = [form for form in forms if form.city and form.postcode][:50]
        whole.sort(key=lambda form: not form.state)
        for place in forms:
            fullest[place] = next((form for form in whole if form.answers(place)), place)
    return fullest
