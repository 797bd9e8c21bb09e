"""The one enrichment function. The worker, the commands, the API and evaluation all call it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from doorstep.address import MAX_LENGTH, Address
from doorstep.arrays import Floats, RunModel
from doorstep.bundle import Bundle
from doorstep.earth import to_degrees
from doorstep.geocode.estimate import Estimate
from doorstep.geocode.geocoder import Geocoder
from doorstep.inference import Models
from doorstep.inference.geoground import TextEncoder
from doorstep.inference.in_process import InProcessModels
from doorstep.overrides import Overrides, Pin, as_pinned
from doorstep.records import (
    SCHEMA_VERSION,
    Attributes,
    EnrichedRecord,
    ErrorRecord,
    Geocode,
    Risk,
)
from doorstep.risk import Order, Places, Policy, RiskScorer
from doorstep.times import format_time
from doorstep.verdict import judge

if TYPE_CHECKING:
    from doorstep.inference.triton import TritonAddress

COARSE_RADIUS_M = 250
Timer = Callable[[str, float], None]


class Request(NamedTuple):
    address: str
    id: str = ""
    time: float | None = None
    attributes: Attributes | None = None
    address_id: str | None = None
    country: str | None = None  # a code or a name, as it was typed
    customer_id: str | None = None
    value: float | None = None  # the order's worth, in the shop's currency


@dataclass(slots=True)
class Result:
    record: EnrichedRecord | ErrorRecord
    words: tuple[str, ...] = ()  # the street and locality words that a hotspot alert may name
    suppressed: bool = False
    address: Address | None = None
    estimate: Estimate | None = None
    places_xyz: Floats | None = None

    @property
    def candidates(self) -> Floats:
        """The latitudes and longitudes of the places that were weighed, best first."""
        if self.estimate is None or self.places_xyz is None:
            return np.empty((0, 2))
        evidence = self.estimate.evidence
        return to_degrees(self.places_xyz[evidence.places] if evidence else self.estimate.xyz[None])


class Pipeline:
    """A bundle, ready to enrich. Threads may share one."""

    def __init__(self, bundle: Bundle, models: Models, coarse_radius_m: float) -> None:
        self.bundle = bundle
        self.models = models
        self.overrides = Overrides(lambda text: self.clean([text])[0])
        self._coarse_radius_m = coarse_radius_m
        self._cleaner = bundle.cleaner
        self.risk = RiskScorer.load(bundle.path / "risk")
        self.signals = self.risk.signals
        self._encode = TextEncoder.load(
            bundle.path / "models" / "geoground", partial(models.run, "geoground")
        )
        has_points = (bundle.path / "geocode").exists()
        self.geocoder = Geocoder.load(bundle.path / "geocode") if has_points else None

    @classmethod
    def open(
        cls,
        bundle: Path | Bundle,
        triton: "TritonAddress | None" = None,
        coarse_radius_m: float = COARSE_RADIUS_M,
        overrides: Path | None = None,
        policy: Policy | None = None,
    ) -> "Pipeline":
        bundle = bundle if isinstance(bundle, Bundle) else Bundle.open(bundle)
        models: Models = InProcessModels(bundle.model_repository, bundle.id)
        if triton:
            from doorstep.inference.triton import TritonModels  # gRPC is slow to import.

            models = TritonModels(triton, bundle.id, bundle.roles)
        pipeline = cls(bundle, models, coarse_radius_m)
        if overrides:
            pipeline.overrides.read(overrides)
        if policy:
            pipeline.risk.follow(policy, pipeline.clean)
        return pipeline

    def enrich(
        self, requests: Sequence[Request], timer: Timer | None = None, *, trace: bool = False
    ) -> list[Result]:
        """One result for each request, in order. `trace` keeps the steps for `doorstep explain`."""
        refusals = [_refusal(request) for request in requests]
        fit = [request for request, refusal in zip(requests, refusals, strict=True) if not refusal]
        results = iter(self._enrich(fit, timer, trace) if fit else ())
        return [refusal or next(results) for refusal in refusals]

    def embed(self, texts: Sequence[str]) -> Floats:
        return self._encode(texts)[0]

    def _enrich(self, requests: list[Request], timer: Timer | None, trace: bool) -> list[Result]:
        texts = [request.address for request in requests]
        with _timed(timer, "clean"):
            addresses = self.clean(texts, trace)
            suppressed = [self.bundle.suppression.covers_address(each) for each in addresses]
            pins = [
                self.overrides.find(address, request.address_id, request.id)
                for address, request in zip(addresses, requests, strict=True)
            ]
            addresses = [*map(as_pinned, addresses, pins)]
        with _timed(timer, "encode"):
            # Unless risk weighs its defect head, only addresses that need a search are encoded.
            weighed = "geoground" in self.risk.networks
            embeddings, defect_logits = self._encode(texts) if weighed else (None, None)
        with _timed(timer, "geocode"):
            estimates, geocodes = self._locate(addresses, pins, embeddings)
        with _timed(timer, "risk"):
            risks = self._score(requests, addresses, geocodes, defect_logits)
        with _timed(timer, "verdict"):
            places_xyz = self.geocoder.places.xyz if self.geocoder else None
            results = []
            for row, (risk, words) in enumerate(risks):
                address, estimate = addresses[row], estimates[row]
                reasons = self._location_reasons(address, estimate, pins[row])
                record = self._record(requests[row], address, geocodes[row], reasons, risk)
                results.append(
                    Result(record, words, suppressed[row], address, estimate, places_xyz)
                )
            return results

    def _model(self, role: str) -> RunModel | None:
        return partial(self.models.run, role) if role in self.bundle.roles else None

    def clean(self, texts: Sequence[str], trace: bool = False) -> list[Address]:
        return self._cleaner.clean(texts, self._model("order"), trace)

    def _locate(
        self, addresses: list[Address], pins: list[Pin | None], embeddings: Floats | None
    ) -> tuple[list[Estimate | None], list[Geocode | None]]:
        def embed(rows: list[int]) -> Floats:
            if embeddings is None:
                return self.embed([addresses[row].raw for row in rows])
            return embeddings[rows]

        estimates: list[Estimate | None] = [None] * len(addresses)
        geocodes: list[Geocode | None] = [None] * len(addresses)
        if self.geocoder:
            estimates = self.geocoder.estimate(addresses, embed)
            geocodes = self.geocoder.geocodes(estimates)
        for row, pin in enumerate(pins):
            if pin and pin.geocode:
                estimates[row], geocodes[row] = None, pin.geocode.copy()
        return estimates, geocodes

    def _score(
        self,
        requests: list[Request],
        addresses: list[Address],
        geocodes: list[Geocode | None],
        defect_logits: Floats | None,
    ) -> list[tuple[Risk | None, tuple[str, ...]]]:
        places = Places(addresses, *as_columns(geocodes))
        orders = [Order(each.attributes, each.customer_id, each.value) for each in requests]
        return self.risk.score(places, orders, defect_logits, self._model("mtpot"))

    def _location_reasons(
        self, address: Address, estimate: Estimate | None, pin: Pin | None
    ) -> tuple[str, ...]:
        reasons = ("overridden",) if pin else ()
        if estimate:
            return *reasons, *estimate.reasons
        # A known town may have no points, and an unknown one has a reason of its own.
        is_explained = address.known or "unknown_area" in address.findings
        return reasons if is_explained or pin or not self.geocoder else ("not_found",)

    def _record(
        self,
        request: Request,
        address: Address,
        geocode: Geocode | None,
        located: tuple[str, ...],
        risk: Risk | None,
    ) -> EnrichedRecord:
        verdict, reasons = judge(address, geocode, located, self._coarse_radius_m)
        return {
            "id": request.id,
            "time": None if request.time is None else format_time(request.time),
            "schema": SCHEMA_VERSION,
            "bundle": self.bundle.id,
            "input": request.address,
            "standardized": address.standardized,
            "components": address.components,
            "corrections": address.corrections,
            "geocode": geocode,
            "verdict": verdict,
            "reasons": reasons,
            "risk": risk,
        }


def as_columns(geocodes: Sequence[Geocode | None]) -> tuple[Floats, Floats]:
    """Latitude and longitude, and radius. NaN where there is no geocode."""
    rows = [
        (each["lat"], each["lon"], each["radius_m"]) if each else [np.nan] * 3 for each in geocodes
    ]
    table = np.array(rows).reshape(-1, 3)
    return table[:, :2], table[:, 2]


def _refusal(request: Request) -> Result | None:
    if len(request.address) > MAX_LENGTH:
        code = "address_too_long"
        message = (
            f"the address has {len(request.address):,} characters; the limit is {MAX_LENGTH:,}"
        )
    elif not request.address.strip():
        code, message = "missing_address", "the address is empty"
    else:
        return None
    return Result({"id": request.id, "error": {"code": code, "message": message}})


@contextmanager
def _timed(timer: Timer | None, stage: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    if timer:
        timer(stage, time.perf_counter() - started)
