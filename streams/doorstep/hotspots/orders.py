"""One order's whole life: its newest revision and its shipments, whatever order they came in."""

from bisect import bisect_left
from collections.abc import Iterator
from hashlib import blake2b
from operator import attrgetter
from typing import NamedTuple

import msgspec

from doorstep.hotspots.cells import finest_fitting, resolution_of
from doorstep.hotspots.facts import Erasure, Event, OrderFact, OutcomeFact, Place

# Scores are summed as whole millionths, so that a sum doesn't depend on the order of its terms.
SCORE_UNITS = 1_000_000
MAX_SHIPMENTS = 200
MAX_REPORTS = 32

_time_of = attrgetter("time")


def key_of(order_id: str) -> bytes:
    """Orders are kept under a digest, so that the mark left by an erasure doesn't hold the id."""
    return blake2b(order_id.encode(), digest_size=12).digest()


class Position(msgspec.Struct, frozen=True, array_like=True, gc=False):
    source: str
    offset: int
    received: float

    @classmethod
    def of(cls, fact: Event) -> "Position":
        return cls(fact.source, fact.offset, fact.received)

    def follows(self, other: "Position | None") -> bool:
        if other is None:
            return True
        if self.source == other.source:
            return self.offset > other.offset
        return (self.received, self.source) > (other.received, other.source)


class Spot(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The finest cell that a place may count in."""

    cell: int
    words: tuple[str, ...]

    @classmethod
    def of(cls, place: Place | None) -> "Spot | None":
        return cls(finest_fitting(place.cell, place.radius_m), place.words) if place else None


class Revision(msgspec.Struct, frozen=True, array_like=True, gc=False):
    position: Position
    updated_at: float
    time: float
    counted: bool
    spot: Spot | None
    scores: dict[str, int]
    flagged: bool


class Report(msgspec.Struct, frozen=True, array_like=True, gc=False):
    position: Position
    time: float
    defects: tuple[str, ...]
    spot: Spot | None


class Delivery(NamedTuple):
    """A shipment as it is counted: when it was first reported, and when each defect was."""

    time: float
    spot: Spot
    defects: dict[str, float]


class Life(msgspec.Struct, array_like=True, gc=False):
    """Each method that takes a fact says whether the fact was news."""

    order: Revision | None = None
    shipments: dict[str, list[Report]] = {}
    erased: Position | None = None
    outcomes_erased: Position | None = None
    # The join horizon runs from here.
    last_active: float = 0

    def revise(self, fact: OrderFact, scores: dict[str, float], counted: bool) -> bool:
        position, updated_at, current = Position.of(fact), fact.updated_at or 0, self.order
        if not position.follows(self.erased):
            return False
        # The same record again wins, as it does in `order-risk`: a new bundle may have moved it.
        if current and (
            updated_at < current.updated_at
            or (updated_at == current.updated_at and current.position.follows(position))
        ):
            return False
        units = {label: round(score * SCORE_UNITS) for label, score in scores.items()}
        spot = Spot.of(fact.place)
        self.order = Revision(position, updated_at, fact.time, counted, spot, units, fact.flagged)
        return self.order != current

    def report(self, fact: OutcomeFact, defects: tuple[str, ...]) -> bool:
        report = Report(Position.of(fact), fact.time, defects, Spot.of(fact.place))
        if (self.erased and not self.order) or not report.position.follows(self.outcomes_erased):
            return False
        if fact.shipment_id not in self.shipments and len(self.shipments) >= MAX_SHIPMENTS:
            return False
        reports = self.shipments.setdefault(fact.shipment_id, [])
        at = bisect_left(reports, report.time, key=_time_of)
        if at < len(reports) and reports[at].time == report.time:
            if reports[at] == report or reports[at].position.follows(report.position):
                return False
            reports[at] = report
        else:
            reports.insert(at, report)
        if len(reports) > MAX_REPORTS:
            del reports[_least_telling(reports)]
        return True

    def erase(self, fact: Erasure) -> bool:
        position = Position.of(fact)
        if not position.follows(self.outcomes_erased if fact.outcomes_only else self.erased):
            return False
        if fact.outcomes_only:
            self.outcomes_erased = position
            later = {
                shipment: [report for report in reports if report.position.follows(position)]
                for shipment, reports in self.shipments.items()
            }
            self.shipments = {shipment: reports for shipment, reports in later.items() if reports}
        else:
            self.erased = position
            if not (self.order and self.order.position.follows(position)):
                self.order, self.shipments = None, {}
        return True

    def deliveries(self) -> Iterator[Delivery]:
        """The shipments that have a place: their order's, unless they gave a finer one."""
        ordered_to = self.order.spot if self.order else None
        for reports in self.shipments.values():
            since: dict[str, float] = {}
            own = None
            for report in reports:
                since = {label: since.get(label, report.time) for label in report.defects}
                own = report.spot or own
            if spot := _finer(ordered_to, own):
                yield Delivery(reports[0].time, spot, since)


def _finer(ordered_to: Spot | None, own: Spot | None) -> Spot | None:
    if ordered_to and own and resolution_of(own.cell) > resolution_of(ordered_to.cell):
        return Spot(own.cell, own.words or ordered_to.words)
    return ordered_to or own


def _least_telling(reports: list[Report]) -> int:
    """A report that only repeats the one before it, or else the second oldest."""
    middle = range(1, len(reports) - 1)
    return next((at for at in middle if reports[at].defects == reports[at - 1].defects), 1)
