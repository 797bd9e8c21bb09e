"""Which column holds what, by the names that shops, carriers and spreadsheets give them."""

import unicodedata
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import lru_cache

from doorstep.errors import DoorstepError
from doorstep.files.notes import quoted

# Each role's headers, best first, without case, spaces or punctuation.
_ADDRESS_SYNONYMS = {
    "address": "address fulladdress completeaddress formattedaddress addresstext addr rawaddress",
    "line1": "line1 address1 addressline1 addr1 street1 streetaddress streetaddress1",
    "line2": "line2 address2 addressline2 addr2 street2 streetaddress2",
    "line3": "line3 address3 addressline3 addr3 street3",
    "number": "housenumber houseno streetnumber streetno doorno number",
    "street": "street streetname road",
    "unit": "unit apt apartment suite flat flatno unitnumber",
    "landmark": "landmark",
    "locality": "locality neighbourhood neighborhood suburb",
    "city": "city town towncity cityname",
    "state": "state statecode province provincecode stateprovince statename provincename region",
    "postcode": "postcode postalcode zip zipcode zippostalcode zip5 pincode pin postal",
    "country": "country countrycode countryname",
}
_OTHER_SYNONYMS = {
    "lat": "lat latitude",
    "lon": "lon lng longitude long",
    "accuracy_m": "accuracym accuracymeters accuracymetres gpsaccuracy",
    "id": "id",
    "order_id": "orderid ordernumber orderno ordername order",
    "address_id": "addressid",
    "time": "time timestamp createdat ordertime orderdate orderedat placedat purchasedate "
    "datetime date created",
    "updated_at": "updatedat",
    "customer_id": "customerid",
    "value": "value ordervalue",
    "delivered_at": "deliveredat",
    "claimed_at": "claimedat",
}
_SYNONYMS = {role: names.split() for role, names in (_ADDRESS_SYNONYMS | _OTHER_SYNONYMS).items()}
ROLES = tuple(_SYNONYMS)
ADDRESS_ROLES = tuple(_ADDRESS_SYNONYMS)
STREET_ROLES = ("address", "line1", "street")

_SHIPPING = ("shipping", "shipto", "ship", "delivery", "destination", "recipient")
# Address columns come from one group alone, or a bare `state` (the order's) would join a
# `shipping_city`. Billing columns are in no group.
_ADDRESS_PREFIXES = (
    tuple(prefix + rest for prefix in _SHIPPING for rest in ("", "address")),
    ("", "address", "properties"),
    ("customer", "customeraddress"),
)
_POINT_PREFIXES = (
    *_ADDRESS_PREFIXES[0], "", "address", "gps", "location", "coordinates", "geo", "geometry",
)  # fmt: skip


@lru_cache(maxsize=4096)
def header_key(header: str) -> str:
    """`Shipping Zip`, `shipping_zip` and `shippingZip` are one name."""
    folded = unicodedata.normalize("NFKC", header[:200]).casefold()
    return "".join(letter for letter in folded if unicodedata.category(letter)[0] in "LMN")


class Columns:
    """A header, with the user's --column choices applied."""

    def __init__(self, header: Sequence[str], chosen: Mapping[str, str]) -> None:
        self.header = header
        self._chosen = chosen
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(header):
            self._positions.setdefault(header_key(name), []).append(position)
        self.is_shopify = {"name", "shippingaddress1"} <= self._positions.keys() and bool(
            {"createdat", "lineitemname", "shippingprovince"} & self._positions.keys()
        )

    def roles(self) -> dict[str, list[int]]:
        """The columns that could fill each role. More than one is an ambiguity."""
        groups = [self._match(ADDRESS_ROLES, prefixes) for prefixes in _ADDRESS_PREFIXES]
        found = max(groups, key=lambda group: (has_street(group), bool(group)))
        if "street" not in found and found.get("number") == self._positions.get("number"):
            found.pop("number", None)  # With no street beside it, it is an order's or a phone's.
        found |= self._match(("lat", "lon", "accuracy_m"), _POINT_PREFIXES)
        found |= self._match(tuple(_OTHER_SYNONYMS)[3:], ("",))
        found["time"] = found.get("time") or self._match(["time"], _SHIPPING).get("time", [])
        if self.is_shopify:
            found["id"] = found["order_id"] = self._positions["name"]
        explicit = {role: self.candidates(role) for role in ROLES if role in self._chosen}
        taken = [columns for name in self._chosen if (columns := self.candidates(name))]
        found = {role: columns for role, columns in found.items() if columns not in taken}
        return {role: columns for role, columns in (found | explicit).items() if columns}

    def candidates(self, name: str) -> list[int]:
        """The columns that bear a name, or that --column gives it."""
        header = self._chosen.get(name, name)
        if exact := [at for at, written in enumerate(self.header) if header and written == header]:
            return exact
        if not (key := header_key(header)):
            return []
        prefixes = ("", "attributes", "labels")
        return next(filter(None, (self._positions.get(start + key) for start in prefixes)), [])

    def only(self, name: str, positions: list[int], where: str) -> int:
        if len(positions) > 1:
            first, second = (f"{at + 1} ({quoted(self.header[at])})" for at in positions[:2])
            raise DoorstepError(
                f"{where}: columns {first} and {second} could both be the {name}: "
                f"give them different names, and choose with --column {name}=HEADER"
            )
        return positions[0]

    def listed(self) -> str:
        shown = ", ".join(map(quoted, self.header[:12]))
        return shown + (f" and {len(self.header) - 12} more" if len(self.header) > 12 else "")

    def _match(self, roles: Iterable[str], prefixes: Sequence[str]) -> dict[str, list[int]]:
        found = {}
        for role in roles:
            keys = (prefix + synonym for synonym in _SYNONYMS[role] for prefix in prefixes)
            if columns := next(filter(None, map(self._positions.get, keys)), None):
                found[role] = columns
        return found


def check_chosen(chosen: Iterable[str], labels_and_attributes: Sequence[str]) -> None:
    known = (*ROLES, *labels_and_attributes)
    if unknown := [name for name in chosen if name not in known]:
        raise DoorstepError(f"--column {quoted(unknown[0])} is none of {', '.join(known)}")


def has_street(roles: Container[str]) -> bool:
    return any(role in roles for role in STREET_ROLES)


def names_an_address(roles: Mapping[str, object]) -> bool:
    return has_street(roles) or "postcode" in roles or "city" in roles
