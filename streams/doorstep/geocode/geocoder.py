"""Tries the ways of locating an address, from the surest to the vaguest."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import h3
import numpy as np
import orjson
import pyarrow.parquet as pq
from rapidfuzz import fuzz
from safetensors.numpy import save_file

from doorstep.address import Address, numbers_follow_streets
from doorstep.arrays import Floats
from doorstep.earth import to_degrees
from doorstep.geocode.areas import Areas, finest, within
from doorstep.geocode.estimate import Estimate, Evidence
from doorstep.geocode.interpolation import interpolate
from doorstep.geocode.network import Networks
from doorstep.geocode.places import Places
from doorstep.geocode.radius import Radii
from doorstep.geocode.search import Search
from doorstep.geocode.search.words import words_of
from doorstep.geocode.streets import NO_DOOR, Doors, Streets, Stretch, house_number, street_of
from doorstep.records import Geocode, Precision

H3_RESOLUTION = 9
SIMILAR_STREET = 85
AREA_COMPONENTS = {"city", "state", "postcode", "country"}

# GeoGround's embeddings of some of the batch's addresses, by position.
Embed = Callable[[list[int]], Floats]
# An answer, or the doors that one can be interpolated from.
Lead = Estimate | Doors


@dataclass
class Geocoder:
    places: Places
    areas: Areas
    search: Search | None  # None when the history has areas but no places
    networks: Networks = field(default_factory=lambda: Networks({}))
    radii: Radii = field(default_factory=Radii)

    def __post_init__(self) -> None:
        self.streets = Streets(self.places)

    @classmethod
    def load(cls, folder: Path) -> "Geocoder":
        places = Places.load(folder / "places.parquet")
        calibration = orjson.loads((folder / "calibration.json").read_bytes())
        return cls(
            places,
            Areas.load(folder / "areas.parquet"),
            Search.open(folder),
            Networks.load(folder / "networks.safetensors"),
            Radii(**calibration["radii"]),
        )

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        pq.write_table(self.places.table, folder / "places.parquet", compression="zstd")
        pq.write_table(self.areas.table, folder / "areas.parquet", compression="zstd")
        save_file(self.networks.weights, folder / "networks.safetensors")
        calibration = {"radii": asdict(self.radii)}
        (folder / "calibration.json").write_bytes(orjson.dumps(calibration))
        if self.search:
            self.search.save(folder)

    def estimate(self, addresses: Sequence[Address], embed: Embed) -> list[Estimate | None]:
        """None where no place can be named."""
        inside = [row for row, address in enumerate(addresses) if _may_be_inside(address)]
        leads = {row: self.look_up(addresses[row]) for row in inside}
        unplaced = [row for row, lead in leads.items() if lead is None]
        retrieved = self._retrieve([addresses[row] for row in unplaced], lambda: embed(unplaced))
        doubts = {}
        for row, found in zip(unplaced, retrieved, strict=True):
            leads[row], doubts[row] = self._judge(addresses[row], found)

        estimates = {row: lead for row, lead in leads.items() if isinstance(lead, Estimate)}
        if doors := {row: lead for row, lead in leads.items() if isinstance(lead, Doors)}:
            placed = interpolate(
                [*doors.values()], self.places, self.streets.numbers, self.networks
            )
            estimates.update(zip(doors, placed, strict=True))
        for row, reason in doubts.items():
            if reason and row in estimates:
                estimates[row].reasons = (reason,)
                if reason == "similar_street":
                    estimates[row] = _doubted(estimates[row])
        return [estimates.get(row) for row in range(len(addresses))]

    def geocodes(self, estimates: Sequence[Estimate | None]) -> list[Geocode | None]:
        points = np.array([estimate.xyz for estimate in estimates if estimate]).reshape(-1, 3)
        degrees = iter(to_degrees(points).round(6).tolist())
        return [
            geocode_at(*next(degrees), estimate.precision, self.radii.of(estimate))  # type: ignore[call-arg]
            if estimate
            else None
            for estimate in estimates
        ]

    def look_up(self, address: Address) -> Lead | None:
        """The quick ways, which need no model: a known door, or a known numbered street."""
        if exact := self.places.exact(address):
            return exact
        if "street" not in address.components or not numbers_follow_streets(address.country):
            return None
        name, *town = street_of(address)
        stretches = self.streets.find(name, *town)
        if not stretches:
            stretches = self.streets.near(name, finest(self.areas.named_by(address)))
        return self._on_street(address, stretches) if stretches else None

    def _on_street(self, address: Address, stretches: list[Stretch]) -> Lead:
        number, postcode = house_number(address), street_of(address)[-1]
        if number is None:
            return self.streets.middle_of(stretches, postcode)
        doors = self.streets.doors_around(stretches, number, postcode)
        house = address.components["number"].casefold()
        for row in doors.rows[:2]:
            same_number = row != NO_DOOR and self.streets.numbers[row] == number
            if same_number and self.places.table["house"][row].as_py() == house:
                return self.places.at(row, "address")
        return doors

    def _retrieve(
        self, addresses: list[Address], embeddings: Callable[[], Floats]
    ) -> Sequence[Estimate | None]:
        if not addresses or self.search is None:
            return [None] * len(addresses)
        return [
            Estimate(xyz, "locality", "retrieval", scale_m, evidence=Evidence(doors, parts))
            for xyz, scale_m, doors, parts in self.search.locate(
                [*map(search_text, addresses)], embeddings()
            )
        ]

    def _judge(self, address: Address, found: Estimate | None) -> tuple[Lead | None, str | None]:
        """A search always has a best candidate. It is believed only for what it shares."""
        areas = self.areas.named_by(address)
        if found and found.evidence and _improves_on(areas, found):
            rows = found.evidence.places[:3].tolist()
            if numbers_follow_streets(address.country):
                if stretch := self._similar_street(address, rows):
                    return self._on_street(address, [stretch]), "similar_street"
            elif precision := self._shared_precision(address, rows, anchored=bool(areas)):
                found.precision = precision
                return found, None
        area = finest(areas)
        # On numbered streets, the cleaner has already said whether the street is known.
        is_vague = area and area.method == "city" and not numbers_follow_streets(address.country)
        return area, "only_town_known" if is_vague else None

    def _similar_street(self, address: Address, rows: list[int]) -> Stretch | None:
        typed = address.components.get("street", address.key).casefold()
        for stretch in filter(None, map(self.streets.holding, rows)):
            # Without the last word, which is the suffix: people mistake a Court for a Road.
            stem = stretch.name.rpartition(" ")[0] or stretch.name
            spellings = (typed, typed.rpartition(" ")[0])
            if max(fuzz.ratio(stem, spelling) for spelling in spellings) >= SIMILAR_STREET:
                return stretch
            if fuzz.token_set_ratio(stretch.name, typed) == 100:
                return stretch
        return None

    def _shared_precision(
        self, address: Address, rows: list[int], *, anchored: bool
    ) -> Precision | None:
        known = [set(words_of(self.places.keys[row])) for row in rows]

        def shares(*components: str, best_only: bool = False) -> bool:
            lines = ",".join(address.components.get(name, "") for name in components).split(",")
            wanted = [words for line in lines if (words := set(words_of(line)))]
            return any(line <= words for line in wanted for words in known[: 1 if best_only else 3])

        if shares("building", best_only=True) and shares("street", "locality", best_only=True):
            return "address"
        if shares("street") and (anchored or shares("locality")):
            return "street"
        if shares("locality") or (anchored and shares("landmark", "building", "other")):
            return "locality"
        if shares("postcode"):
            return "postcode"
        assert self.search
        common = [word for word in set(words_of(address.key)) & known[0] if len(word) > 4]
        return "locality" if anchored and self.search.has_rare(common) else None


def search_text(address: Address) -> str:
    """Free text keeps its order and its repeats, which a key drops and the ranker reads."""
    return address.key if numbers_follow_streets(address.country) else address.standardized


def _may_be_inside(address: Address) -> bool:
    return bool(address.key) and (address.known or not AREA_COMPONENTS & address.components.keys())


def _improves_on(areas: list[Estimate], found: Estimate) -> bool:
    """Whether a search's answer lies in the named town, and is sharper than the town itself."""
    if any(area.method == "city" and found.scale_m > 2 * area.scale_m for area in areas):
        return False
    return not areas or any(within(area, found) for area in areas)


def _doubted(estimate: Estimate) -> Estimate:
    """A guessed street is calibrated apart from streets that were matched."""
    return replace(estimate, method="similar", precision="street", scale_m=estimate.scale_m + 200)


def geocode_at(lat: float, lon: float, precision: Precision, radius_m: int) -> Geocode:
    cell = h3.latlng_to_cell(lat, lon, H3_RESOLUTION)
    return {"lat": lat, "lon": lon, "h3": cell, "precision": precision, "radius_m": radius_m}
