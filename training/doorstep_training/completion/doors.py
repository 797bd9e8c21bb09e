"""The history's distinct doors, without anything that is the customer's but the number."""

from collections.abc import Sequence
from dataclasses import dataclass

from doorstep.address import Address, numbers_follow_streets
from doorstep.arrays import Floats, Ints
from doorstep.completion.places import Place

DOUBTFUL_FINDINGS = {"postcode_mismatch", "invalid_postcode"}


@dataclass(slots=True)
class Door:
    key: str
    number: str
    place: Place
    lat: float
    lon: float
    orders: int = 0

    @property
    def weight(self) -> int:
        """A door counts once, or a frequent buyer's street would rise. A bare town is no door."""
        return 1 if self.number or self.place.lines else self.orders


def place_of(address: Address) -> Place:
    parts = address.components
    lines = ",".join((parts.get("street", ""), parts.get("locality", ""))).split(",")
    follows_number = numbers_follow_streets(address.country)
    return Place(
        tuple(dict.fromkeys(line.strip() for line in lines if line.strip())),
        parts.get("city", ""),
        parts.get("state", ""),
        # ZIP+4 narrows to a few houses.
        parts.get("postcode", "").partition("-")[0],
        follows_number,
    )


def distinct_doors(addresses: Sequence[Address], counts: Ints, points: Floats) -> list[Door]:
    doors: dict[str, Door] = {}
    places: dict[Place, Place] = {}
    for address, count, (lat, lon) in zip(addresses, counts, points.tolist(), strict=True):
        if not DOUBTFUL_FINDINGS.isdisjoint(address.findings):
            continue
        if address.key not in doors:
            place = place_of(address)
            number = address.components.get("number", "")
            doors[address.key] = Door(
                address.key, number, places.setdefault(place, place), lat, lon
            )
        doors[address.key].orders += int(count)
    return list(doors.values())
