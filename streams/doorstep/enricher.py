"""The Python interface."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from doorstep.enrich import COARSE_RADIUS_M, Pipeline, Request
from doorstep.errors import DoorstepError
from doorstep.events import AddressParts
from doorstep.records import Attributes, EnrichedRecord, ErrorRecord
from doorstep.risk import Policy

BATCH = 512
AddressInput = str | Mapping[str, Any]


class Enricher:
    """Gives the records of `doorstep enrich`. Threads may share one.

    An address is a string, or a mapping with any of `line1`, `line2`, `line3`, `city`, `state`,
    `postcode` and `country`. The models run in this process unless `triton` gives a `host:port`.
    With no bundle, addresses are checked against the postal atlas alone.
    """

    def __init__(
        self,
        bundle: str | PathLike[str] | None = None,
        *,
        triton: str | None = None,
        overrides: str | PathLike[str] | None = None,
        coarse_radius_m: float = COARSE_RADIUS_M,
        policy: str | PathLike[str] | None = None,
    ) -> None:
        server = None
        if triton:
            from doorstep.inference.triton import TritonAddress  # gRPC is slow to import.

            server = TritonAddress(triton)
        pins = Path(overrides) if overrides else None
        decisions = Policy.load(Path(policy)) if policy else None
        self._pipeline = Pipeline.open(
            None if bundle is None else Path(bundle), server, coarse_radius_m, pins, decisions
        )

    def enrich(
        self,
        address: AddressInput,
        *,
        id: str = "1",
        attributes: Attributes | None = None,
        customer_id: str | int | None = None,
        value: float | None = None,
        country: str | None = None,
    ) -> EnrichedRecord | ErrorRecord:
        request = _request(address, id, attributes, customer_id, value, country)
        return self._pipeline.enrich([request])[0].record

    def enrich_many(
        self,
        addresses: Iterable[AddressInput],
        *,
        attributes: Iterable[Attributes] = (),
        customer_ids: Iterable[str | int | None] = (),
        values: Iterable[float | None] = (),
        countries: Iterable[str | None] = (),
    ) -> list[EnrichedRecord | ErrorRecord]:
        """Many times faster than one at a time. Ids count from 1."""
        if isinstance(addresses, str):
            raise DoorstepError("enrich_many takes a list of addresses: for one, call enrich")
        columns: list[Iterator[Any]] = [
            iter(attributes),
            iter(customer_ids),
            iter(values),
            iter(countries),
        ]
        requests: Iterator[Request] = (
            _request(address, number, *(next(column, None) for column in columns))
            for number, address in enumerate(addresses, 1)
        )
        records: list[EnrichedRecord | ErrorRecord] = []
        while batch := list(islice(requests, BATCH)):
            records += (result.record for result in self._pipeline.enrich(batch))
        return records


def _request(
    address: AddressInput,
    id: object,
    attributes: Attributes | None,
    customer_id: object,
    value: Any,
    country: str | None,
) -> Request:
    try:
        worth = None if value is None else float(value)
    except (TypeError, ValueError) as error:
        raise DoorstepError(f"an order's value must be a number, not {value!r}") from error
    customer = None if customer_id is None else str(customer_id)
    try:
        parsed = msgspec.convert(address, str | AddressParts | None)
    except msgspec.ValidationError as error:
        raise DoorstepError(
            f"an address must be a string or a mapping of its parts: {error}"
        ) from error
    if isinstance(parsed, AddressParts):
        country = str(parsed.country or "") or country
        parsed = parsed.text()
    return Request(parsed or "", str(id), None, attributes, None, country, customer, worth)
