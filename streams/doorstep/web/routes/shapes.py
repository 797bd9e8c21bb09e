"""The bodies of requests and replies. The OpenAPI document is generated from these."""

from typing import Annotated, Any, Literal, TypedDict

from msgspec import Meta, Struct

from doorstep.completion import Suggestion
from doorstep.events import AddressParts, Id
from doorstep.hotspots.records import Alert, Hotspot
from doorstep.records import Attributes, Correction, EnrichedRecord, Problem
from doorstep.web.live.follower import Feed

EXAMPLE = Meta(examples=["1720 chermuth rd apt 2 lutherville timenium md"])


class AddressBody(Struct):
    """An address as one line, or in parts."""

    address: Annotated[str, EXAMPLE] | AddressParts

    @property
    def text(self) -> str:
        return self.address if isinstance(self.address, str) else self.address.text()


class OrderBody(AddressBody):
    """An address to enrich. Without an `id`, the record has its place in the request, from 1."""

    id: Id | None = None
    attributes: Attributes | None = None


class BatchBody(Struct):
    """Each entry is an address as one line, or an object as for a single address."""

    addresses: list[str | OrderBody]


class Suggestions(TypedDict):
    """The best first."""

    suggestions: list[Suggestion]


class Tidied(TypedDict):
    """The address as it was typed, with the corrections made."""

    address: str
    corrections: list[Correction]


class Records(TypedDict):
    """In the order of the request. An address that can't be read gets `id` and `error` alone."""

    records: list[EnrichedRecord]


class Feature(TypedDict):
    """One H3 cell."""

    type: Literal["Feature"]
    geometry: dict[str, Any]
    properties: Hotspot


class Hotspots(TypedDict):
    """GeoJSON. `truncated` says that the limit left out some quieter cells."""

    type: Literal["FeatureCollection"]
    features: list[Feature]
    truncated: bool


class LocatedAlert(Alert):
    """An alert, with its cell's centre, and its outline in GeoJSON."""

    lat: float
    lon: float
    geometry: dict[str, Any]


class Alerts(TypedDict):
    """The newest first."""

    alerts: list[LocatedAlert]


class Status(TypedDict):
    """`feed` says whether the hotspot topics are being followed."""

    bundle: str
    feed: Feed
    labels: list[str]
    windows: list[str]
    resolutions: list[int]


class Refused(TypedDict):
    """The body of every 4xx and 5xx reply."""

    error: Problem
