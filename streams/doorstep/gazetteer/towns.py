"""What a city, a state and a postcode mean together: where they are, and whether they agree."""

from collections.abc import Iterable, Sequence
from statistics import median

from msgspec import Struct
from rapidfuzz import process
from rapidfuzz.distance import OSA

from doorstep.address.text.tokens import Memo, fold
from doorstep.earth import metres_apart
from doorstep.gazetteer.rows import SHARED, WELL_KNOWN, Centre, Layer, Place, Town
from doorstep.gazetteer.store import Key, Store
from doorstep.records import Check

# A town with this many postcodes is too well known to be some other state's unlisted suburb.
LARGE_TOWN = 10
SHORTEST_PART = 4  # letters
MOST_COMPARED = 400


class Area(Struct):
    """The verdict on a town. It is shared between addresses, and never changed."""

    places: frozenset[int] = frozenset()  # the history's places that it may mean
    in_city: frozenset[int] = frozenset()  # those under any postcode of its city
    checks: dict[str, Check] = {}
    suggested: dict[str, str] = {}
    centre: Centre | None = None
    is_contradictory: bool = False
    has_new_postcode: bool = False  # the city is known, but not this part of it


class Towns:
    def __init__(self, learned: Store, atlas: Store | None) -> None:
        self._learned, self._atlas, self._country = learned, atlas, learned.country
        self._stores = [learned, atlas] if atlas else [learned]
        self._near_m = 1000 * self._country.rules.near_town_km
        self.named: Memo[str, list[Place]] = Memo(lambda city: self._places(Key.CITY + city))
        self.coded: Memo[str, list[Place]] = Memo(
            lambda postcode: self._places(Key.POSTCODE + postcode)
        )
        self.area = Memo(self._area)
        self.postcode_centre = Memo(self._postcode_centre)
        self._names_in = Memo(self._town_names)

    def _places(self, key: str) -> list[Place]:
        # A place with no addresses holds only doors whose town was taken for a slip.
        found = (place for store in self._stores for place in store.places(key))
        return [place for place in found if place.addresses or place.layer == Layer.ATLAS]

    def in_state(self, places: Iterable[Place], state: str) -> list[Place]:
        """Those of the places that could lie in that state."""
        return [place for place in places if not state or self._could_be_in(place.town, state)]

    def _could_be_in(self, town: Town, state: str) -> bool:
        if town.state and self._country.state_prefixes.get(state):
            return town.state == state
        return not town.postcode or self._country.fits_state(town.postcode, state)

    def _area(self, town: Town) -> Area:
        city, state, postcode = town
        coded, named = self._trusted(self.coded[postcode]), self.named[city]
        area = Area(centre=self.postcode_centre[postcode])
        in_state = self.in_state(named, state)
        if not in_state and not postcode:
            in_state = self.in_state(self._learned.places(Key.CITY_ALIAS + city), state)
        if city:
            area.checks["city"] = self._city_check(town, coded, named, in_state, area.centre)
        if state:
            is_listed = any(place.town.state == state for place in coded or in_state)
            is_possible = postcode and self._country.state_prefixes.get(state)
            area.checks["state"] = (
                "confirmed" if is_listed else "plausible" if is_possible else "unknown"
            )
        if postcode:
            area.checks["postcode"] = (
                "confirmed" if self.coded[postcode] else "suspicious" if self._atlas else "unknown"
            )
        self._find_contradiction(town, area, coded, in_state)
        self._gather(town, area, in_state)
        self._locate(town, area, coded, in_state)
        return area

    def _trusted(self, coded: list[Place]) -> list[Place]:
        """One or two orders that pair a town with a postcode don't overrule the atlas."""
        if not coded or coded[-1].layer != Layer.ATLAS:
            return coded
        return [each for each in coded if each.layer == Layer.ATLAS or each.addresses >= SHARED]

    def _city_check(
        self,
        town: Town,
        coded: list[Place],
        named: list[Place],
        in_state: list[Place],
        centre: Centre | None,
    ) -> Check:
        city, state, postcode = town
        if not postcode and not self._country.is_in_state(city, state):
            return "suspicious"
        if not postcode or not centre:
            if in_state and self._country.fits_city(postcode, city):
                return "confirmed"
            is_elsewhere = state and sum(place.is_town for place in named) >= LARGE_TOWN
            return "suspicious" if in_state or is_elsewhere else "unknown"
        if any(place.town.city == city for place in coded):
            return "confirmed"
        if self._country.has_numbered_streets and not self._country.fits_city(postcode, city):
            return "suspicious"
        # A postcode has several acceptable towns, and the atlas lists one.
        if any(_is_part(city, place.town.city) for place in coded):
            return "plausible"
        points = [(place, self._point(place)) for place in named[:MOST_COMPARED]]
        reach = self._near_m + centre.spread_m
        if any(point and metres_apart(point, centre.point) <= reach for _, point in points):
            return "plausible"
        is_far = any(point and self._is_evidence(place, state) for place, point in points)
        return "suspicious" if is_far or not self._country.fits_city(postcode, city) else "unknown"

    def _is_evidence(self, place: Place, state: str) -> bool:
        """Where villages share their names and no list has them all, only a known city counts."""
        if place.layer == Layer.ATLAS:
            return place.is_town
        is_in_state = not state or place.town.state in ("", state)
        return is_in_state and (self._country.has_numbered_streets or place.addresses >= WELL_KNOWN)

    def _find_contradiction(
        self, town: Town, area: Area, coded: list[Place], in_state: list[Place]
    ) -> None:
        """Two parts that agree outvote the third."""
        _city, state, postcode = town
        checks, suggested = area.checks, area.suggested
        states = {place.town.state for place in coded} - {""}
        is_other_state = state not in states and not self._country.fits_state(postcode, state)
        if postcode and is_other_state:
            agrees = checks.get("city") in ("confirmed", "plausible") and area.centre
            if in_state and not agrees:
                checks |= {"postcode": "suspicious", "city": "confirmed", "state": "confirmed"}
            else:
                checks["state"] = "suspicious"
                suggested |= {"state": min(states)} if len(states) == 1 else {}
                checks |= {} if agrees else {"postcode": "suspicious"}
        elif checks.get("city") == "suspicious" and (in_state or not postcode):
            checks["postcode" if postcode else "state"] = "suspicious"
        area.is_contradictory = "suspicious" in (checks.get("city"), checks.get("state")) or (
            bool(postcode) and is_other_state
        )
        if checks.get("postcode") == "suspicious":
            codes = {place.town.postcode for place in in_state} - {""}
            slips = {code for code in codes if OSA.distance(code, postcode) == 1}
            if len(likely := slips or codes) == 1:
                suggested["postcode"] = min(likely)
                checks |= {"city": "confirmed"} if slips else {}
        if checks.get("city") == "suspicious" and not suggested and (name := self.town_of(coded)):
            suggested["city"] = name

    def town_of(self, coded: Sequence[Place]) -> str | None:
        """A postcode's town, if the atlas gives it only one."""
        names = {place.city for place in coded if place.layer == Layer.ATLAS and place.is_town}
        return min(names) if len(names) == 1 else None

    def _gather(self, town: Town, area: Area, in_state: list[Place]) -> None:
        """Finds the history's places whose streets the address may be on."""
        city, state, postcode = town
        coded = _learned(self.coded[postcode])
        named = _learned(in_state)
        if postcode and not state:  # Manchester 03101 is another Manchester
            fits = self._country.fits_state
            named = [each for each in named if fits(postcode, each.town.state) or each in coded]
        if area.checks.get("city") == "suspicious" and area.checks.get("postcode") != "suspicious":
            named = []
        elif area.centre and not area.is_contradictory:
            reach = self._near_m + area.centre.spread_m
            named = [
                p for p in named if not p.point or metres_apart(p.point, area.centre.point) <= reach
            ]
        area.in_city = frozenset(place.row for place in named)
        shares = self._country.rules.towns_share_postcodes and self._country.has_numbered_streets
        if shares and area.checks.get("city") == "confirmed":
            coded = [place for place in coded if place.town.city in (city, "")]
        if area.is_contradictory:
            is_wrong = {label for label, check in area.checks.items() if check == "suspicious"}
            places = (coded if is_wrong != {"postcode"} else []) + _learned(in_state)
        elif coded:
            places = coded + [place for place in named if not place.town.postcode]
        else:
            places = named
            area.has_new_postcode = bool(postcode) and all(p.town.postcode for p in named)
            # The history may know the town's postcodes under another of their names.
            codes = {place.town.postcode for place in in_state} if not (postcode or shares) else ()
            for code in codes if self._country.has_numbered_streets else ():
                places = places + _learned(self._trusted(self.coded[code]))
        if not places and area.centre and not self._country.has_numbered_streets:
            places = self._cities_around(area.centre)
        area.places = frozenset(place.row for place in places)

    def _cities_around(self, centre: Centre) -> list[Place]:
        """A postcode that the history lacks may lie in the middle of a city that it knows."""
        addresses = self._learned.columns["places.addresses"]
        large = (
            self._learned.place[row] for row in (addresses >= WELL_KNOWN).nonzero()[0].tolist()
        )
        return [
            place
            for place in large
            if place.point and not place.town.postcode
            if metres_apart(place.point, centre.point) <= 1.5 * place.spread_m + centre.spread_m
        ]

    def _locate(self, town: Town, area: Area, coded: list[Place], in_state: list[Place]) -> None:
        of_postcode, of_city = area.centre, None
        if not of_postcode or area.checks["postcode"] == "suspicious":
            of_city = self.city_centre(town.city, town.state, in_state)
        if (
            of_postcode
            and of_city
            and "suspicious" in (area.checks["city"], area.checks.get("state"))
        ):
            apart = metres_apart(of_postcode.point, of_city.point)  # either may be the true one
            area.centre = of_postcode._replace(spread_m=apart + of_city.spread_m, layer=Layer.ATLAS)
        elif of_city or not of_postcode:
            area.centre = of_city
        elif of_postcode.layer == Layer.ATLAS:
            # One of the several villages of a postcode.
            own = [p for p in coded if p.town.city == town.city and p.layer == Layer.ATLAS]
            if len(own) == 1 and own[0].is_town and own[0].point:
                area.centre = of_postcode._replace(point=own[0].point)

    def _point(self, place: Place) -> tuple[float, float] | None:
        if place.point or not place.town.postcode:
            return place.point
        centre = self.postcode_centre[place.town.postcode]
        return centre.point if centre else None

    def _postcode_centre(self, postcode: str) -> Centre | None:
        """A few deliveries show where a postcode is no better than the atlas, and not its size."""
        places = self.coded[postcode]
        listed = [p for p in places if p.layer == Layer.ATLAS and p.point]
        is_better = not listed or sum(place.addresses for place in places) >= WELL_KNOWN
        if is_better and (learned := self._learned.centre("postcode", postcode)):
            return learned
        return (
            Centre(_middle(listed), listed[0].spread_m, "postcode", Layer.ATLAS) if listed else None
        )

    def city_centre(self, city: str, state: str, in_state: Sequence[Place]) -> Centre | None:
        """None for a name that several towns far apart have."""
        listed = [place for place in in_state if place.layer == Layer.ATLAS and place.point]
        is_better = not listed or sum(place.addresses for place in in_state) >= WELL_KNOWN
        if is_better and in_state and (learned := self._learned.centre("city", city, state)):
            return learned
        if not listed:
            return None
        middle = _middle(listed)
        apart = sorted(metres_apart(place.point, middle) for place in listed if place.point)
        close = [metres for metres in apart if metres <= self._near_m]
        if len(close) < 0.75 * len(apart):
            return None
        spread_m = close[int(0.8 * len(close))] + median(place.spread_m for place in listed)
        return Centre(middle, spread_m, "city", Layer.ATLAS)

    def resembling(self, name: str, state: str, edits: int) -> list[Place]:
        """The towns of a state, or with none the history's, whose names are the nearest."""
        names, places = self._names_in[state]
        found = process.extract(name, names, scorer=OSA.distance, score_cutoff=edits, limit=None)
        return [
            store.place[row]
            for _, distance, at in found
            if distance == found[0][1]
            for store, row in [places[at]]
        ]

    def _town_names(self, state: str) -> tuple[list[str], list[tuple[Store, int]]]:
        names, places = [], []
        for store in self._stores:
            is_atlas, states = store is self._atlas, store.texts["places.state"].between()
            if is_atlas and not state and self._country.order.get("state"):
                continue
            cities, is_town = store.texts["places.city"], store.values["places.is_town"]
            for row, own in enumerate(states):
                is_shown = is_atlas or not store.is_public or store.values["places.is_public"][row]
                if (own == state or not (own and state)) and is_town[row] and is_shown:
                    names.append("".join(filter(str.isalnum, fold(cities[row]))))
                    places.append((store, row))
        return names, places


def _learned(places: Iterable[Place]) -> list[Place]:
    return [place for place in places if place.layer != Layer.ATLAS]


def _middle(places: Sequence[Place]) -> tuple[float, float]:
    lats, lons = zip(*(place.point for place in places if place.point), strict=True)
    return median(lats), median(lons)


def _is_part(city: str, other: str) -> bool:
    """Frankfurt and Frankfurt am Main, or North Chesterfield and Chesterfield."""
    shorter, longer = sorted((city, other), key=len)
    return len(shorter) >= SHORTEST_PART and (
        longer.startswith(shorter) or longer.endswith(shorter)
    )
