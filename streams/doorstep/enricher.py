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

BATCH = 512
AddressInput = str | Mapping[str, Any]


class Enricher:
    """Gives the records of `doorstep enrich`. Threads may share one.

    An address is a string, or a mapping with any of `line1`, `line2`, `line3`, `city`, `state`,
    `postcode` and `country`. The models run in this process unless `triton` gives a `host:port`.
    """

    def __init__(
        self,
        bundle: str | PathLike[str],
        *,
        triton: str | None = None,
        overrides: str | PathLike[str] | None = None,
        coarse_radius_m: float = COARSE_RADIUS_M,
    ) -> None:
        server = None
        if triton:
            from doorstep.inference.triton import TritonAddress  # gRPC is slow to import.

            server = TritonAddress(triton)
        pins = Path(overrides) if overrides else None
        self._pipeline = Pipeline.open(Path(bundle), server, coarse_radius_m, pins)

    def enrich(
        self, address: AddressInput, *, id: str = "1", attributes: Attributes | None = None
    ) -> EnrichedRecord | ErrorRecord:
        request = Request(_text(address), str(id), attributes=attributes)
        return self._pipeline.enrich([request])[0].record

    def enrich_many(
        self, addresses: Iterable[AddressInput], *, attributes: Iterable[Attributes] = ()
    ) -> list[EnrichedRecord | ErrorRecord]:
        """Many times faster than one at a time. Ids count from 1."""
        if isinstance(addresses, str):
            raise DoorstepError("enrich_many takes a list of addresses: for one, call enrich")
        each_order = iter(attributes)
        requests: Iterator[Request] = (
            Request(_text(address), str(number), attributes=next(each_order, None))
            for number, address in enumerate(addresses, 1)
        )
        records: list[EnrichedRecord | ErrorRecord] = []
        while batch := list(islice(requests, BATCH)):
            records += (result.record for result in self._pipeline.enrich(batch))
        return records


def _text(address: AddressInput | None) -> str:
    try:
        parsed = msgspec.convert(address, str | AddressParts | None)
    except msgspec.ValidationError as error:
        raise DoorstepError(
            f"an address must be a string or a mapping of its parts: {error}"
        ) from error
    return parsed.text() if isinstance(parsed, AddressParts) else parsed or ""
