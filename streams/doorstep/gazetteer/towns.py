"""What a city, a state and a postcode mean together: where they are, and whether they agree."""

from math import log

from rapidfuzz.distance import OSA

from doorstep.common.earth import metres_apart
from doorstep.common.memo import Memo
from doorstep.countries.country import Country
from doorstep.gazetteer.atlases import atlas_of
from doorstep.gazetteer.keys import CITY, CITY_ALIAS, POSTCODE
from doorstep.gazetteer.rows import SHARED, WELL_KNOWN, Centre, Layer, Town
from doorstep.gazetteer.store import Place, Store
from doorstep.records import Check
from doorstep.text.hashes import Ranking, Signature
from doorstep.text.tokens import folded_words

# A town with this many postcodes is too well known to be some other state's unlisted suburb.
LARGE_TOWN = 10
# A smaller place far away is no proof that a postcode has no quarter of that name.
LEAST_PEOPLE_TO_DOUBT = 20_000
# Of several towns of one name, one with this share of their people is the one that is meant.
PLAINLY_LARGEST = 0.8
# A component is missed where at least this share of the area's addresses have it.
NORMALLY = 0.9
SHORTEST_PART = 4  # letters
MOST_COMPARED = 400
# The standing of a town's name.
UNLISTED, VILLAGE, LISTED_TOWN, LEARNED = range(4)
LEAST_PEOPLE_IN_A_TOWN = 5000


class Area:
    """The verdict on a town. It is shared between addresses, and never changed."""

    def __init__(self, city: str, state: str, postcode: str) -> None:
        self.city, self.state, self.postcode = city, state, postcode
        self.places: list[Place] = []  # those with streets, of the places that it may mean
        self.in_city: list[Place] = []  # those under the other postcodes of its city
        self.checks: dict[str, Check] = {}
        self.suggested: dict[str, str] = {}
        self.centre: Centre | None = None
        self.usual: Place | None = None  # the place that writes its city best
        self.is_contradictory = False
        self.has_new_postcode = False  # the city is known, but not this part of it
        self.is_known = False  # The history has addresses there.
        self.addresses = 1.0  # on its streets
        self.streets = 1
        self.log_novelty = 0.0  # the chance that the next address is on a street that it lacks
        self.needs_number = False
        self.needs_street = False

    @property
    def town(self) -> Town:
        return Town(self.city, self.state, self.postcode)


def _learned(places: list[Place]) -> list[Place]:
    return [place for place in places if not place.store.is_atlas]


def _listed(places: list[Place]) -> list[Place]:
    """The atlas's that have a point."""
    return [place for place in places if place.store.is_atlas and place.point is not None]


def addresses_in(places: list[Place]) -> float:
    total = 0.0
    for place in places:
        total += place.addresses
    return total


def _median(values: list[float]) -> float:
    values.sort()
    return (values[len(values) // 2] + values[(len(values) - 1) // 2]) / 2


def _middle(places: list[Place]) -> tuple[float, float]:
    return _median([p.point[0] for p in places]), _median([p.point[1] for p in places])


def _is_part(city: str, other: str) -> bool:
    """Frankfurt and Frankfurt am Main, or North Chesterfield and Chesterfield."""
    shorter, longer = (city, other) if len(city) < len(other) else (other, city)
    is_at_an_end = longer.startswith(shorter) or longer.endswith(shorter)
    return len(shorter) >= SHORTEST_PART and is_at_an_end


def _usual(places: list[Place]) -> Place | None:
    best = None
    for place in places:
        if best is None or (place.addresses, place.is_town) > (best.addresses, best.is_town):
            best = place
    return best


def town_of(coded: list[Place]) -> str:
    """A postcode's town, if the atlas gives it only one."""
    names = {place.city for place in coded if place.store.is_atlas and place.is_town}
    return min(names) if len(names) == 1 else ""


class Towns:
    def __init__(self, learned: Store, atlas: Store | None) -> None:
        self._learned, self._atlas = learned, atlas
        self._country: Country = learned.country
        self.stores: list[Store] = [learned] if atlas is None else [learned, atlas]
        self.lists_postcodes: bool = atlas is not None and atlas.facts["has_postcodes"]
        self._near_m: float = 1000 * self._country.rules.near_town_km
        self.townless: list[Place] = [learned.place(row) for row in learned.facts["townless"]]
        # A history that never names a town is all one place.
        self.is_one_place: bool = 0 < len(self.townless) == learned.count("places")
        self._found: Memo[tuple[int, str], list[Place]] = Memo(self._places)
        self._areas: Memo[tuple[str, str, str], Area] = Memo(self._area)
        self._alike: Memo[tuple[str, str, int, int, int], list[Place]] = Memo(self._spelled_like)
        self._standings: dict[int, int] = {}
        self._areas_of: dict[int, Area] = {}

    def _places(self, key: tuple[int, str]) -> list[Place]:
        # A place with no addresses holds only doors whose town was taken for a slip.
        found: list[Place] = [
            each for store in self.stores for each in store.places(key[0], key[1])
        ]
        return [place for place in found if place.addresses or place.store.is_atlas]

    def named(self, city: str) -> list[Place]:
        return self._found[CITY, city]

    def coded(self, postcode: str) -> list[Place]:
        return self._found[POSTCODE, postcode]

    def area(self, city: str, state: str, postcode: str) -> Area:
        return self._areas[city, state, postcode]

    def spelled_like(self, area: Area, signature: Signature) -> list[Place]:
        """Places in its state whose names are a slip or two from that of a town that is unknown."""
        return self._alike[area.city, area.state, signature.low, signature.high, signature.starts]

    def _spelled_like(self, key: tuple[str, str, int, int, int]) -> list[Place]:
        signature, found, near = Signature(), Ranking(), []
        city, state, signature.low, signature.high, signature.starts = key
        for store in self.stores:
            found.size = 0
            # The atlas has too many towns for a name alone to be told from another.
            if not store.is_atlas or state or "state" not in self._country.order:
                signatures = store.place_signatures
                signature.best_of(signatures, 0, len(signatures) // 3, found)
            names = store.texts("places.key").near(found, city, 1 if store.is_atlas else 2)
            near += [
                place
                for name in sorted(names)
                for place in self.in_state(self.named(name), state)
                if place.store is store
            ]
        return near

    def standing(self, key: int) -> int:
        """How much it says that some words, by their hash, are a town's name."""
        atlas, standing = self._atlas, UNLISTED
        if self._learned.index.first(key) < 0 and (atlas is None or atlas.index.first(key) < 0):
            return standing
        if (known := self._standings.get(key)) is None:
            if atlas is not None:
                for row in atlas.index.rows(key):
                    is_small = 0 < atlas.value("places.population", row) < LEAST_PEOPLE_IN_A_TOWN
                    is_town = atlas.value("places.is_town", row) and not is_small
                    standing = max(standing, LISTED_TOWN if is_town else VILLAGE)
            learned = [self._learned.place(row) for row in self._learned.rows(CITY, key)]
            known = self._standings[key] = LEARNED if addresses_in(learned) else standing
        return known

    def area_of(self, key: int) -> Area:
        """Of the town whose name has that hash, in whichever state."""
        if (area := self._areas_of.get(key)) is None:
            names = [s.place(row).key for s in self.stores for row in s.rows(CITY, key)[:1]]
            area = self._areas_of[key] = self.area(names[0] if names else "", "", "")
        return area

    def in_state(self, places: list[Place], state: str) -> list[Place]:
        """Those of the places that could lie in that state."""
        if not state:
            return places
        country, is_strict = self._country, bool(self._country.state_prefixes.get(state))
        return [
            place
            for place in places
            if (
                place.state == state
                if place.state and is_strict
                else not place.postcode or country.fits_state(place.postcode, state)
            )
        ]

    def _area(self, town: tuple[str, str, str]) -> Area:
        area = Area(*town)
        city, state, postcode = area.city, area.state, area.postcode
        coded, checks = self._trusted(self.coded(postcode)), area.checks
        area.centre = self.postcode_centre(postcode)
        overseas = self.overseas(postcode)
        named = self.named(city)
        if overseas is not None:  # Its towns are keyed by the general grammar.
            named = [overseas.place(row) for row in range(overseas.count("places"))]
            named = [p for p in named if self._country.city_key(folded_words(p.city)) == city]
        in_state = self.in_state(named, state)
        if not postcode and not _learned(in_state):
            in_state = self.in_state(self._learned.places(CITY_ALIAS, city), state) + in_state
        if city:
            checks["city"] = self._city_check(area, coded, named, in_state)
            area.usual = _usual(
                [p for p in coded if p.key == city] or [p for p in in_state if p.key == city]
            )
        if state:
            is_listed = state in [place.state for place in coded or in_state]
            is_possible = postcode and self._country.state_prefixes.get(state)
            checks["state"] = (
                "confirmed" if is_listed else "plausible" if is_possible else "unknown"
            )
        if postcode:
            is_missed = self.lists_postcodes and overseas is None
            checks["postcode"] = "confirmed" if coded else "suspicious" if is_missed else "unknown"
        self._find_contradiction(area, coded, in_state)
        self._locate(area, coded, in_state, self._gather(area, in_state))
        return area

    def overseas(self, postcode: str) -> Store | None:
        """The atlas of a territory that shares the country's postcodes, but not their list."""
        for code, prefixes in self._country.overseas.items():
            if self._atlas is not None and postcode.startswith(prefixes):
                return None if self.coded(postcode) else atlas_of(code)
        return None

    def _trusted(self, coded: list[Place]) -> list[Place]:
        """One or two orders that pair a town with a postcode don't overrule the atlas."""
        if not coded or not coded[-1].store.is_atlas:
            return coded
        return [each for each in coded if each.store.is_atlas or each.addresses >= SHARED]

    def _city_check(
        self, area: Area, coded: list[Place], named: list[Place], in_state: list[Place]
    ) -> Check:
        country, city, state, postcode = self._country, area.city, area.state, area.postcode
        if not postcode and not country.is_in_state(city, state):
            return "suspicious"
        if area.centre is None:
            if in_state and country.fits_city(postcode, city):
                return "confirmed"
            is_elsewhere = state and sum([p.is_town for p in named if p.postcode]) >= LARGE_TOWN
            return "suspicious" if in_state or is_elsewhere else "unknown"
        keys = [place.key for place in coded]
        if city in keys:
            return "confirmed"
        if country.has_numbered_streets and not country.fits_city(postcode, city):
            return "suspicious"
        # A postcode has several acceptable towns, and the atlas lists one.
        if True in [_is_part(city, key) for key in keys]:
            return "plausible"
        is_far = not country.fits_city(postcode, city)
        for place in named[:MOST_COMPARED]:
            if (point := self._point(place)) is not None:
                if metres_apart(point, area.centre.point) <= self._near_m + area.centre.spread_m:
                    return "plausible"
                is_far = is_far or self._is_evidence(place, state)
        return "suspicious" if is_far else "unknown"

    def _is_evidence(self, place: Place, state: str) -> bool:
        """Where villages share their names and no list has them all, only a known city counts."""
        is_line = self._country.has_numbered_streets
        if place.store.is_atlas:
            is_large = is_line and place.population >= LEAST_PEOPLE_TO_DOUBT
            return place.is_town and (is_large or not place.population)
        return (not state or place.state in ("", state)) and (
            is_line or place.addresses >= WELL_KNOWN
        )

    def _find_contradiction(self, area: Area, coded: list[Place], in_state: list[Place]) -> None:
        """Two parts that agree outvote the third. One against one, neither is suggested."""
        state, postcode, checks, suggested = area.state, area.postcode, area.checks, area.suggested
        states = {place.state for place in coded if place.state}
        is_other_state = state not in states and not self._country.fits_state(postcode, state)
        if is_other_state := is_other_state and postcode != "":
            agrees = checks.get("city") in ("confirmed", "plausible") and area.centre is not None
            if in_state and not agrees:
                checks.update({"postcode": "suspicious", "city": "confirmed", "state": "confirmed"})
            else:
                checks["state"] = "suspicious"
                if len(states) == 1:
                    suggested["state"] = min(states)
                if not agrees:
                    checks["postcode"] = "suspicious"
        elif checks.get("city") == "suspicious" and (in_state or not postcode):
            checks["postcode" if postcode else "state"] = "suspicious"
        is_doubted = checks.get("city") == "suspicious"
        area.is_contradictory = is_doubted or is_other_state or checks.get("state") == "suspicious"
        if checks.get("postcode") == "suspicious":
            codes = {place.postcode for place in in_state if place.postcode}
            slips = {code for code in codes if OSA.distance(code, postcode) == 1}
            if len(slips) == 1:
                suggested["postcode"], checks["city"] = min(slips), "confirmed"
            elif len(codes) == 1 and not is_doubted:
                suggested["postcode"] = min(codes)
        elif is_doubted and state in states and (name := town_of(coded)):
            suggested["city"] = name

    def _gather(self, area: Area, in_state: list[Place]) -> list[Place]:
        """The history's places whose streets the address may be on."""
        country, checks, postcode = self._country, area.checks, area.postcode
        coded, named = _learned(self.coded(postcode)), _learned(in_state)
        if postcode and not area.state:  # Manchester 03101 is another Manchester
            named = [p for p in named if country.fits_state(postcode, p.state) or p in coded]
        if checks.get("city") == "suspicious" and checks.get("postcode") != "suspicious":
            named = []
        elif area.centre is not None and not area.is_contradictory:
            reach, centre = self._near_m + area.centre.spread_m, area.centre.point
            named = [p for p in named if not p.point or metres_apart(p.point, centre) <= reach]
        shares = country.rules.towns_share_postcodes and country.has_numbered_streets
        if shares and checks.get("city") == "confirmed":
            coded = [place for place in coded if place.key in (area.city, "")]
        places: list[Place] = named
        if area.is_contradictory:
            is_wrong = [label for label, check in checks.items() if check == "suspicious"]
            places = (coded if is_wrong != ["postcode"] else []) + _learned(in_state)
        elif coded:
            places = coded + [place for place in named if not place.postcode]
        elif postcode:
            area.has_new_postcode = "" not in [place.postcode for place in named]
        elif country.has_numbered_streets and not shares and self._learned.facts["addresses"]:
            # The history may know the town's postcodes under another of their names.
            for code in sorted({place.postcode for place in in_state}):
                places = places + _learned(self._trusted(self.coded(code)))
        if not places and area.centre is not None and not country.has_numbered_streets:
            places = self._cities_around(area.centre)
        area.in_city = [place for place in named if place not in places]
        return places

    def _cities_around(self, centre: Centre) -> list[Place]:
        """A postcode that the history lacks may lie in the middle of a city that it knows."""
        rows = (self._learned.columns["places.addresses"] >= WELL_KNOWN).nonzero()[0].tolist()
        return [
            place
            for place in [self._learned.place(row) for row in rows]
            if place.point and not place.postcode
            if metres_apart(place.point, centre.point) <= 1.5 * place.spread_m + centre.spread_m
        ]

    def moved(self, area: Area, places: list[Place]) -> Area:
        """The same town, with its streets looked for in other places."""
        other = Area(area.city, area.state, area.postcode)
        other.checks, other.suggested, other.centre = area.checks, area.suggested, area.centre
        other.is_contradictory = area.is_contradictory
        self._settle(other, places)
        return other

    def _settle(self, area: Area, places: list[Place]) -> None:
        """Gives it its places, and what is usual in them."""
        area.is_known = len(places) > 0 or (self.is_one_place and not area.is_contradictory)
        area.places = list(dict.fromkeys(places + self.townless)) if area.is_known else []
        rare = numbers = streets = 0.0
        for place in area.places:
            store = place.store
            area.addresses += store.value("places.on_streets", place.row)
            area.streets += place.end_street - place.first_street
            rare += store.value("places.rare_streets", place.row)
            numbers += store.value("places.with_number", place.row)
            streets += store.value("places.with_street", place.row)
        # Good and Turing: streets seen once tell how often the next will be a new one.
        area.log_novelty = log((rare + 1) / area.addresses)
        if (total := addresses_in(area.places)) >= WELL_KNOWN:
            area.needs_number = numbers >= NORMALLY * total
            area.needs_street = streets >= NORMALLY * total
        else:
            area.needs_number = area.needs_street = not self._country.is_free_text

    def _locate(
        self, area: Area, coded: list[Place], in_state: list[Place], places: list[Place]
    ) -> None:
        self._settle(area, places)
        of_postcode, checks = area.centre, area.checks
        of_city = None
        if of_postcode is None or checks["postcode"] == "suspicious":
            of_city = self.city_centre(area.city, area.state, in_state)
        if of_postcode and of_city and "suspicious" in (checks["city"], checks.get("state")):
            apart = metres_apart(of_postcode.point, of_city.point)  # either may be the true one
            area.centre = Centre(
                of_postcode.point, apart + of_city.spread_m, "postcode", Layer.ATLAS
            )
        elif of_city or not of_postcode:
            area.centre = of_city
        elif of_postcode.layer == Layer.ATLAS and len(coded) > 1:
            # One of the several villages of a postcode.
            own: list[Place] = [place for place in _listed(coded) if place.key == area.city]
            if len(own) == 1 and own[0].is_town:
                area.centre = Centre(own[0].point, of_postcode.spread_m, "postcode", Layer.ATLAS)

    def _point(self, place: Place) -> tuple[float, float] | None:
        if place.point is not None or not place.postcode:
            return place.point  # type: ignore[no-any-return]
        centre = self.postcode_centre(place.postcode)
        return centre.point if centre else None

    def postcode_centre(self, postcode: str) -> Centre | None:
        """A few deliveries show where a postcode is no better than the atlas, and not its size."""
        places = self.coded(postcode)
        listed = _listed(places)
        is_better = not listed or addresses_in(places) >= WELL_KNOWN
        if postcode and is_better and (learned := self._learned.centre("postcode", postcode)):
            return learned
        if not listed:
            return None
        return Centre(_middle(listed), listed[0].spread_m, "postcode", Layer.ATLAS)

    def city_centre(self, city: str, state: str, in_state: list[Place]) -> Centre | None:
        """None for a name that several towns far apart have."""
        listed = _listed(in_state)
        is_better = not listed or addresses_in(in_state) >= WELL_KNOWN
        if is_better and in_state and (learned := self._learned.centre("city", city, state)):
            return learned
        people = [place.population for place in listed]
        if people and max(people) > PLAINLY_LARGEST * sum(people):
            largest = listed[people.index(max(people))]
            return Centre(largest.point, largest.spread_m, "city", Layer.ATLAS)
        if not listed:
            return None
        middle = _middle(listed)
        apart = sorted([metres_apart(place.point, middle) for place in listed])
        close = [metres for metres in apart if metres <= self._near_m]
        if len(close) < 0.75 * len(apart):
            return None
        spread_m = close[int(0.8 * len(close))] + _median([place.spread_m for place in listed])
        return Centre(middle, spread_m, "city", Layer.ATLAS)
