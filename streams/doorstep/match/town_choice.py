"""Settles an address's city, state and postcode: standardized, respelled, and their gaps filled."""

from rapidfuzz.distance import OSA

from doorstep.countries.keys import house_number
from doorstep.gazetteer.store import Place, Street
from doorstep.gazetteer.towns import Area, addresses_in, town_of
from doorstep.match.channel import NEVER
from doorstep.match.fits import LOOSE, RESPELLED, Aligner
from doorstep.match.reading import Part, Reading
from doorstep.match.town_spans import WORST_TOWN, signature_of
from doorstep.text import kinds
from doorstep.text.kinds import NUMBER, ORDINAL, POSTCODE_WORD, TOWN_ENDING
from doorstep.text.tokens import folded_words, has_same_words, spaced, texts

# A value is unambiguous when it has this share of the addresses. The rest are taken for slips.
UNAMBIGUOUS = 0.9
# A shorter name that is one letter from a town is as likely another place as a typo.
SHORTEST_CLEAR_TYPO = 6
# One or two orders in a postcode name its town no better than the atlas does.
FEWEST_TO_OVERRULE = 3
ONE_SLIP = 8.0  # nats
_AGREES = ("confirmed", "plausible")


def unambiguous(votes: list[tuple[str, float]]) -> str:
    totals: dict[str, float] = {}
    for value, weight in votes:
        totals[value] = totals.get(value, 0.0) + weight
    enough = UNAMBIGUOUS * sum(totals.values())
    return max([value for value, total in totals.items() if total >= enough], default="")


def _write(reading: Reading, part: Part, standard: str, kind: str) -> None:
    typed = spaced(reading.of(part))
    if typed != standard and not has_same_words(typed, standard):
        part.change(kind, typed, standard)
    part.text = standard


def read_town(reading: Reading, aligner: Aligner) -> Area:
    country, towns = reading.country, reading.gazetteer.towns
    state = postcode = ""
    if (part := reading.part("state")) is not None:
        marker = country.markers.ending(reading.tokens, part.end, kinds.STATE)
        state = marker.standard if marker is not None else ""
        if marker is not None and marker.size == part.end - part.start and not country.keeps_text:
            _write(reading, part, state, "format")
    if (part := reading.part("postcode")) is not None:
        postcode = _read_postcode(reading, part, state)
    if (part := reading.part("city")) is None:
        return towns.area("", state, postcode)
    return _read_city(
        reading,
        part,
        towns.area(country.city_key(texts(reading.of(part))), state, postcode),
        aligner,
    )


def _read_postcode(reading: Reading, part: Part, state: str) -> str:
    """Gives its area, or nothing if it has the wrong form."""
    country, towns, start = reading.country, reading.gazetteer.towns, part.start
    if reading.tokens[start].has(POSTCODE_WORD):
        label = country.markers.at(reading.tokens, start, POSTCODE_WORD)
        start += label.size if label is not None else 0
    typed = " ".join(texts(reading.tokens[start : part.end])).upper()
    if country.keeps_text:
        return country.postcode_area(typed)
    if len(typed) < country.postcode_length:  # Spreadsheets drop leading zeros.
        padded = typed.zfill(country.postcode_length)
        coded = towns.coded(padded)
        if country.state_prefixes.get(state):
            typed = padded if country.fits_state(padded, state) else typed
        elif coded and (
            not coded[0].store.is_atlas
            or (len(padded) == len(typed) + 1 and not country.state_prefixes.get(coded[0].state))
        ):
            typed = padded
    postcode = country.postcode(typed)
    if postcode is not None:
        typed = (
            postcode.area + country.rules.postcode_joint + postcode.rest
            if postcode.rest
            else postcode.area
        )
    _write(reading, part, typed, "format")
    return "" if postcode is None else postcode.area


def _read_city(reading: Reading, part: Part, area: Area, aligner: Aligner) -> Area:
    """Writes the name as the gazetteer does, and gives the area under that name."""
    country, towns, words = reading.country, reading.gazetteer.towns, texts(reading.of(part))
    end = part.start + country.town_end(words)
    squashed = "".join(words[: end - part.start])
    if listed := country.cities.get(squashed):
        # Bangalore is no misspelling of Bengaluru, nor Munich of München.
        is_standard = country.has_numbered_streets and "".join(folded_words(listed)) == squashed
        name = listed if is_standard else ""
    elif (meant := _meant(reading, part.start, end, area, aligner)) is not None:
        name, area = meant.city, towns.area(meant.key, area.state, area.postcode)
    elif not country.has_numbered_streets and (name := _listed_city(reading, squashed, area)):
        area = towns.area(country.city_key(folded_words(name)), area.state, area.postcode)
    else:
        name = "" if country.keeps_text else _usual_form(reading, end - part.start, area)
    if name:
        ending, whole_end, part.end = reading.tokens[end : part.end], part.end, end
        _rewrite(reading, part, name, aligner)
        part.end = whole_end
        for token in ending:
            part.text += " " + country.words.get(token.text, token.raw)
    return area


def _rewrite(reading: Reading, part: Part, name: str, aligner: Aligner) -> None:
    if spaced(reading.of(part)) == name:
        part.text = name
        return
    aligner.align(reading, reading.gazetteer.name(name, False), part.start, part.end, False)
    if aligner.cost(part.end) < NEVER:
        aligner.rewrite(part)
    else:
        _write(reading, part, name, "spelling")


def _usual_form(reading: Reading, words: int, area: Area) -> str:
    """The atlas's form is taken for its accents, hyphens and spaces, not its abbreviations."""
    usual = area.usual
    if usual is None or usual.addresses:
        return "" if usual is None else usual.city
    is_richer = "-" in usual.city or not usual.city.isascii()
    if not is_richer and usual.city.count(" ") >= words:
        is_richer = min([len(word) for word in usual.city.split()]) > 2
    return usual.city if usual.is_town and is_richer else ""


def _meant(reading: Reading, start: int, end: int, area: Area, aligner: Aligner) -> Place | None:
    """The town that a name misspells or cuts short, if it is plainly that one."""
    towns, check = reading.gazetteer.towns, area.checks["city"]
    if check == "confirmed" and area.usual is not None:
        return None
    is_real = len(towns.in_state(towns.named(area.city), area.state)) > 0
    coded = [place for place in towns.coded(area.postcode) if place.is_town]
    # Where addresses are phrases, villages with similar names share a postcode.
    worst = WORST_TOWN + 1.5 if reading.country.has_numbered_streets and not is_real else ONE_SLIP
    if (place := _closest(reading, start, end, coded, worst, aligner)) is not None:
        is_respelled = aligner.changes(end) & RESPELLED != 0
        if aligner.changes(end) & LOOSE and not (is_respelled or place.addresses):
            return None  # The atlas's Frankfurt am Main is no better than Frankfurt.
        return place if not is_real or check == "suspicious" or not is_respelled else None
    if towns.named(area.city) or len(area.city) < SHORTEST_CLEAR_TYPO:
        return None
    near = towns.spelled_like(area, signature_of(reading.tokens, end, 0, start))
    fitting = [place for place in near if _is_likely(reading, place, area)]
    return _closest(reading, start, end, fitting, WORST_TOWN, aligner)


def _is_likely(reading: Reading, place: Place, area: Area) -> bool:
    if not place.is_town or (not area.state and place.key[0] != area.city[0]):  # Zürich, Aurich
        return False
    if place.store.is_atlas and (reading.country.keeps_text or place.population):
        return False  # The atlas lacks most villages, whose names are one letter from a town's.
    # Nothing but a known street would bear out that Marlton meant Parkton.
    if OSA.distance(place.key, area.city) > 1 and not (area.postcode or reading.streets):
        return False
    return (
        reading.gazetteer.towns.area(place.key, area.state, area.postcode).checks["city"] in _AGREES
    )


def _closest(
    reading: Reading, start: int, end: int, places: list[Place], worst: float, aligner: Aligner
) -> Place | None:
    """None if two are about as close. The aligner is left at the one that is given."""
    costs: dict[str, float] = {}
    best, least = None, worst
    for place in places:
        if place.key not in costs:
            aligner.align(reading, reading.gazetteer.name(place.city, False), start, end, False)
            costs[place.key] = aligner.cost(end)
            if costs[place.key] < least:
                best, least = place, costs[place.key]
    if best is None or sum([cost < least + 0.5 for cost in costs.values()]) > 1:
        return None
    aligner.align(reading, reading.gazetteer.name(best.city, False), start, end, False)
    return best


def _listed_city(reading: Reading, typed: str, area: Area) -> str:
    """One that the country's file lists, and that the name is one slip from."""
    country = reading.country
    if len(typed) < SHORTEST_CLEAR_TYPO or reading.gazetteer.towns.named(area.city):
        return ""
    near = [
        n
        for n in country.listed_cities
        if n[0].lower() == typed[0] and OSA.distance(n.lower(), typed) == 1
    ]
    near = [n for n in near if country.fits_city(area.postcode, country.city_key([n.lower()]))]
    return near[0] if len({country.cities["".join(folded_words(n))] for n in near}) == 1 else ""


def complete_town(reading: Reading, area: Area, streets: list[Street]) -> None:
    """Infers what is missing: from the places of its street, of its town, or from the atlas."""
    country, written = reading.country, reading.part("postcode")
    if not area.is_contradictory and not country.keeps_text:
        for label in ("city", "state", "postcode"):
            if (
                label in country.order
                and reading.part(label) is None
                and (value := _inferred(reading, label, area, streets))
            ):
                reading.infer(label, value)
    filled = reading.part("postcode") if written is None else None
    if filled is not None and _names_another_district(reading, filled.text):
        reading.findings.append("postcode_mismatch")
    if written is None or written.start == written.end:
        return
    if not area.postcode:
        _complete_postcode(reading, written, area, streets)
    elif country.needs_whole_postcode and not country.keeps_text and " " not in written.text:
        reading.findings.append("invalid_postcode")


def _names_another_district(reading: Reading, postcode: str) -> bool:
    """Paris 15e is not in 75016."""
    city = reading.part("city")
    if city is None or city.end - city.start < 2 or not reading.country.is_postcode_first:
        return False
    last = reading.tokens[city.end - 1]
    is_district = last.has(NUMBER | ORDINAL) and not reading.tokens[city.end - 2].has(TOWN_ENDING)
    return is_district and house_number(last.text) != house_number(postcode[-2:])


def _votes(places: list[Place], weights: list[float], label: str) -> list[tuple[str, float]]:
    values = [
        p.city if label == "city" else p.state if label == "state" else p.postcode for p in places
    ]
    return [(values[at], weights[at]) for at in range(len(places)) if values[at]]


def _inferred(reading: Reading, label: str, area: Area, streets: list[Street]) -> str:
    country, towns, value = reading.country, reading.gazetteer.towns, ""
    if label == "postcode" and country.needs_whole_postcode:
        return ""
    sources = [([street.place for street in streets], [street.addresses for street in streets])]
    # A city's only known postcode need not be the postcode of a street that is new.
    if label != "postcode":
        own = [place for place in area.places if place not in towns.townless]
        sources.append((own, [place.addresses for place in own]))
    for places, weights in sources:
        votes = _votes(places, weights, label)
        # Phrases are filled in only where most customers do, and enough of them.
        is_usual = sum([weight for _, weight in votes]) >= max(3, sum(weights) / 2)
        if votes and (is_usual or country.has_numbered_streets):
            value = unambiguous(votes)
            break
    coded = towns.coded(area.postcode)
    if label == "city" and not streets and addresses_in(area.places) < FEWEST_TO_OVERRULE:
        return town_of(coded) or value
    # Phrases end as the customer ended them, so a state is added only in a town's place.
    if label == "state" and not area.places and (country.has_numbered_streets or not area.city):
        named = coded or [each for each in towns.named(area.city) if each.is_town]
        return unambiguous([(each.state, 1.0) for each in named if not each.population])
    return value


def _complete_postcode(reading: Reading, part: Part, area: Area, streets: list[Street]) -> None:
    typed = reading.tokens[part.start].text
    votes = [(street.place.postcode, street.addresses) for street in streets]
    votes = votes or [(place.postcode, place.addresses) for place in area.places]
    whole = unambiguous(
        [
            vote
            for vote in votes
            if len(vote[0]) == len(typed) + 1 and OSA.distance(typed, vote[0]) == 1
        ]
    )
    if whole and not reading.country.needs_whole_postcode:
        part.changes = []
        _write(reading, part, whole, "inferred")
        reading.findings.append("postcode_completed")
    elif not reading.country.keeps_text or reading.country.code != "ZZ":
        reading.findings.append("invalid_postcode")
