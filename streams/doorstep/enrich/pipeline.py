"""The one enrichment function. The worker, the commands, the API and evaluation all call it."""

import time
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from doorstep.bundle import MODEL_REPOSITORY, Bundle
from doorstep.common.arrays import Floats, RunModel
from doorstep.common.errors import contained, raised_at
from doorstep.enrich.overrides import Overrides, with_point_checked
from doorstep.enrich.reviews import Reviews
from doorstep.enrich.spellings import typed_and_corrected
from doorstep.gazetteer.live import LiveDoors
from doorstep.geocode.estimate import Estimate
from doorstep.geocode.geocoder import open_geocoder
from doorstep.identity import ids_of
from doorstep.inference import Models
from doorstep.inference.in_process import InProcessModels
from doorstep.match import MAX_LENGTH, Address, Cleaner
from doorstep.match.absence import undoubted
from doorstep.match.in_place import tidied
from doorstep.match.layers import LayeredCleaner
from doorstep.records import (
    SCHEMA_VERSION,
    Correction,
    EnrichedRecord,
    ErrorRecord,
    Flag,
    Geocode,
    Risk,
)
from doorstep.records.request import Request as Request
from doorstep.risk import Order, Places, Policy, RiskScorer
from doorstep.risk.decision import UNDECIDED, Decider
from doorstep.risk.flags import Flagger
from doorstep.streets.editions import Editions
from doorstep.times import format_time
from doorstep.verdict import REASONS, Judgement, judge
from doorstep.verdict.messages import MESSAGES

if TYPE_CHECKING:
    from doorstep.enrich.networks import NetworkReader
    from doorstep.inference.geoground import TextEncoder
    from doorstep.inference.triton import TritonAddress

COARSE_RADIUS_M = 250
HARMLESS = Request("1 Main Street, Springfield")
ENRICHMENT_FAILED = "enrichment_failed"
Timer = Callable[[str, float], None]


@dataclass(slots=True)
class Result:
    record: EnrichedRecord | ErrorRecord
    words: tuple[str, ...] = ()  # the street and locality words that a hotspot alert may name
    suppressed: bool = False
    address: Address | None = None
    estimate: Estimate | None = None

    @property
    def candidates(self) -> Floats:
        """The latitudes and longitudes of the places that were weighed, best first."""
        if self.estimate is None:
            return np.empty((0, 2))
        return np.array([each.point for each in self.estimate.weighed()] or [self.estimate.point])


class Pipeline:
    """A bundle, ready to enrich. Threads may share one."""

    def __init__(
        self, bundle: Bundle, models: Models, coarse_radius_m: float, streets: Path | None = None
    ) -> None:
        self.bundle = bundle
        self.streets = Editions(streets) if streets else None
        self.models = models
        self.messages = MESSAGES  # A shop's own may replace them.
        self.overrides = Overrides(lambda text, country: self.clean([text], countries=[country])[0])
        self.reviews = Reviews()
        self._coarse_radius_m = coarse_radius_m
        self._cleaner: Cleaner | LayeredCleaner = bundle.cleaner
        if self.streets:
            self._cleaner = LayeredCleaner(bundle.cleaner, self.streets.newest)
        self.gazetteer = bundle.gazetteer
        self.live_doors = LiveDoors()
        self.geocoder = open_geocoder(self.gazetteer, bundle.geocoder_folder)
        self.risk = RiskScorer.load(bundle.path and bundle.path / "risk")
        self.signals = self.risk.signals
        self.network_reader: NetworkReader | None = None
        self.follow(Policy())

    def follow(self, policy: Policy) -> None:
        self.risk.follow(policy, self.clean)
        self.attributes = sorted({*self.risk.attributes, *policy.attributes})  # to read of an order
        self.flagger = Flagger(policy.flags, self.clean, self._locate_texts)
        verdicts = {code: reason.verdict for code, reason in REASONS.items()}
        self._decider = Decider(policy, self.risk.lists, verdicts)

    @classmethod
    def open(
        cls,
        bundle: Path | Bundle | None,
        triton: "TritonAddress | None" = None,
        coarse_radius_m: float = COARSE_RADIUS_M,
        overrides: Path | None = None,
        policy: Policy | None = None,
        streets: Path | None = None,
        network_outputs: bool = False,
    ) -> "Pipeline":
        bundle = bundle if isinstance(bundle, Bundle) else Bundle.open(bundle)
        models: Models = InProcessModels((bundle.path or Path()) / MODEL_REPOSITORY, bundle.id)
        if triton and bundle.roles:
            from doorstep.inference.triton import TritonModels  # gRPC is slow to import.

            models = TritonModels(triton, bundle.id, bundle.roles)
        pipeline = cls(bundle, models, coarse_radius_m, streets)
        if overrides:
            pipeline.overrides.read(overrides)
        if policy:
            pipeline.follow(policy)
        if network_outputs:
            from doorstep.enrich.networks import NetworkReader  # It imports faiss and scipy.

            pipeline.network_reader = NetworkReader(bundle, pipeline.risk.vocabulary)
        return pipeline

    def enrich(
        self, requests: Sequence[Request], timer: Timer | None = None, *, trace: bool = False
    ) -> list[Result]:
        """One result for each request, in order. `trace` keeps the steps for `doorstep explain`."""
        return _for_each(requests, lambda fit: self._enrich(fit, timer, trace))

    def enrich_public(self, requests: Sequence[Request]) -> list[Result]:
        """For strangers: the answer is the same for a customer's door as for the one beside it."""
        return _for_each(requests, self._enrich_public)

    def tidy(self, text: str) -> tuple[str, list[Correction]]:
        """The text as it was typed, with the corrections that a stranger may be shown."""
        return tidied(self.public_cleaner.clean([text])[0])

    def embed(self, texts: Sequence[str]) -> Floats:
        return self._encode(texts)[0]

    @cached_property
    def _encode(self) -> "TextEncoder":
        from doorstep.inference.geoground import TextEncoder  # Most addresses need no model.

        folder = self.bundle.folder / "models" / "geoground"
        return TextEncoder.load(folder, partial(self.models.run, "geoground"))

    @cached_property
    def public_cleaner(self) -> Cleaner | LayeredCleaner:
        cleaner, streets = Cleaner(self.gazetteer.public()), self.streets
        return LayeredCleaner(cleaner, lambda: streets.newest().public()) if streets else cleaner

    def for_strangers(self) -> "Pipeline":
        """For `tidy`, `enrich_public` and completion, without the streets of single customers."""
        from doorstep.completion.shared import shared_places  # Only the server needs it.

        narrowed = copy(self)
        narrowed.gazetteer = shared_places(self.gazetteer)
        vars(narrowed).pop("public_cleaner", None)
        return narrowed

    def _enrich_public(self, requests: list[Request]) -> list[Result]:
        texts, countries = [r.address for r in requests], [r.country for r in requests]
        gazetteer, results = self.public_cleaner.gazetteer, []
        for request, address in zip(
            requests, self.public_cleaner.clean(texts, None, False, countries), strict=True
        ):
            judged = judge(address, None, None, gazetteer[address.country], None, 0.0)
            record = self._record(request, address, None, judged, None, [])
            record["door_id"] = record["household_id"] = None  # They are for staff alone.
            results.append(Result(record, address=address))
        return results

    def _enrich(self, requests: list[Request], timer: Timer | None, trace: bool) -> list[Result]:
        texts = [request.address for request in requests]
        watch = _Stopwatch(timer)
        addresses = self.clean(texts, trace, [request.country for request in requests])
        suppressed = [self.bundle.suppression.covers_address(each) for each in addresses]
        pins = [
            self.overrides.find(address, request.address_id, request.id)
            for address, request in zip(addresses, requests, strict=True)
        ]
        addresses = [*map(self.overrides.apply, addresses, pins)]
        watch.end("clean")

        # Unless its defect head is wanted, only addresses that need a search are encoded.
        for_all = "geoground" in self.risk.networks or self.network_reader
        embeddings, defect_logits = self._encode(texts) if for_all else (None, None)
        mtpot, networks = self._model("mtpot"), None
        if self.network_reader and embeddings is not None and defect_logits is not None:
            networks, mtpot = self.network_reader.read(addresses, embeddings, defect_logits, mtpot)
        watch.end("encode")

        if self.live_doors:
            addresses = self._at_live_doors(addresses)
        estimates, geocodes = self._locate(addresses, embeddings)
        for row, pin in enumerate(pins):
            if pin and pin.geocode:
                addresses[row] = with_point_checked(addresses[row], pin, geocodes[row])
                estimates[row], geocodes[row] = None, pin.geocode.copy()
        watch.end("geocode")

        flags = self.flagger.flags(requests, addresses, geocodes)
        risks = self._score(requests, addresses, geocodes, flags, defect_logits, mtpot)
        watch.end("risk")

        results, records = [], []
        for row, (risk, words) in enumerate(risks):
            address, estimate, geocode = addresses[row], estimates[row], geocodes[row]
            pin = pins[row]
            gazetteer, settled = self.gazetteer[address.country], pin.settled if pin else None
            judged = judge(address, estimate, geocode, gazetteer, settled, self._coarse_radius_m)
            record = self._record(requests[row], address, geocode, judged, risk, flags[row])
            records.append(record)
            results.append(Result(record, words, suppressed[row], address, estimate))
        self._decider.decide(records, requests, addresses)
        self.reviews.apply(records, requests)
        for record, outputs in zip(records, networks or (), strict=False):
            record["networks"] = outputs
        watch.end("verdict")
        return results

    def _model(self, role: str) -> RunModel | None:
        return partial(self.models.run, role) if role in self.bundle.roles else None

    def clean(
        self, texts: Sequence[str], trace: bool = False, countries: Sequence[str | None] = ()
    ) -> list[Address]:
        return self._cleaner.clean(texts, self._model("order"), trace, countries)

    def _at_live_doors(self, addresses: list[Address]) -> list[Address]:
        doors, placed = self.live_doors, []
        spellings = [*map(typed_and_corrected, addresses)]
        doors.fetch([*{spelling for pair in spellings for spelling in pair}])
        for address, (typed, corrected) in zip(addresses, spellings, strict=True):
            if address.streets and doors.has_street_of(corrected):
                address = undoubted(address)
            if door := doors.find(typed) or (corrected != typed and doors.find(corrected)):
                address = replace(address, match=address.match.with_door(door))
            placed.append(address)
        return placed

    def _locate(
        self,
        addresses: list[Address],
        embeddings: Floats | None,
    ) -> tuple[list[Estimate | None], list[Geocode | None]]:
        def embed(rows: list[int]) -> Floats:
            if embeddings is None:
                return self.embed([addresses[row].raw for row in rows])
            return embeddings[rows]

        estimates = self.geocoder.estimate(addresses, embed)
        return estimates, [*map(self.geocoder.geocode, estimates)]

    def _locate_texts(
        self, texts: list[str], countries: list[str | None]
    ) -> tuple[list[Address], list[Geocode | None]]:
        addresses = self.clean(texts, countries=countries)
        return addresses, self._locate(addresses, None)[1]

    def _score(
        self,
        requests: list[Request],
        addresses: list[Address],
        geocodes: list[Geocode | None],
        flags: list[list[Flag]],
        defect_logits: Floats | None,
        mtpot: RunModel | None,
    ) -> list[tuple[Risk | None, tuple[str, ...]]]:
        def defect_head(rows: list[int]) -> Floats:
            if defect_logits is None:
                return self._encode([requests[row].address for row in rows])[1]
            return defect_logits[rows]

        places = Places(addresses, *as_columns(geocodes))
        orders = [
            Order(each.attributes, each.customer_id, each.value, each.customer_key, found)
            for each, found in zip(requests, flags, strict=True)
        ]
        return self.risk.score(places, orders, defect_head, mtpot)

    def _record(
        self,
        request: Request,
        address: Address,
        geocode: Geocode | None,
        judged: Judgement,
        risk: Risk | None,
        flags: list[Flag],
    ) -> EnrichedRecord:
        door, household = ids_of(address)
        record: EnrichedRecord = {
            "id": request.id,
            "time": None if request.time is None else format_time(request.time),
            "schema": SCHEMA_VERSION,
            "bundle": self.bundle.id,
            "input": request.address,
            "standardized": address.standardized,
            "components": address.components,
            "corrections": address.corrections,
            "geocode": geocode,
            "verdict": judged.verdict,
            "reasons": judged.reasons,
            "risk": risk,
            "country": address.country,
            "checks": judged.checks,
            "message": self.messages.sentence(judged.worst, address.components, request.language)
            if judged.verdict in ("fix", "confirm")
            else None,
            "suggestion": judged.suggestion,
            "confidence": address.confidence,
            "door_id": door,
            "household_id": household,
            "flags": flags,
            "decision": UNDECIDED,
        }
        if address.streets:
            record["streets"] = address.streets
        return record


def as_columns(geocodes: Sequence[Geocode | None]) -> tuple[Floats, Floats]:
    """Latitude and longitude, and radius. NaN where there is no geocode."""
    rows = [
        (each["lat"], each["lon"], each["radius_m"]) if each else [np.nan] * 3 for each in geocodes
    ]
    table = np.array(rows).reshape(-1, 3)
    return table[:, :2], table[:, 2]


def _for_each(
    requests: Sequence[Request], enrich: Callable[[list[Request]], list[Result]]
) -> list[Result]:
    def failed(request: Request, error: Exception) -> Result:
        enrich([HARMLESS])  # If this raises too, the fault is no row's, and the caller stops.
        return _failure(request, error)

    refusals = [refusal_of(request) for request in requests]
    fit = [request for request, refusal in zip(requests, refusals, strict=True) if not refusal]
    results = iter(contained(enrich, fit, failed) if fit else ())
    return [refusal or next(results) for refusal in refusals]


def _failure(request: Request, error: Exception) -> Result:
    """Without the error's own words, which may quote the address."""
    message = (
        f"a fault in Doorstep ({type(error).__name__} at {raised_at(error)}): please report it"
    )
    return Result({"id": request.id, "error": {"code": ENRICHMENT_FAILED, "message": message}})


def refusal_of(request: Request) -> Result | None:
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


class _Stopwatch:
    """Tells a timer how long each stage took, as it ends."""

    def __init__(self, timer: Timer | None) -> None:
        self._timer, self._started = timer, time.perf_counter()

    def end(self, stage: str) -> None:
        if self._timer:
            self._timer(stage, time.perf_counter() - self._started)
            self._started = time.perf_counter()
