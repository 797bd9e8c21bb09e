"""Alerts over deliveries that are all known beforehand, as a worker would have opened them."""

from collections.abc import Iterable
from contextlib import closing

from doorstep.hotspots.alerts.tracker import Alerts
from doorstep.hotspots.counts.buckets import Counts
from doorstep.hotspots.counts.expected import Episode, RateModels
from doorstep.hotspots.records import Alert
from doorstep.hotspots.scan.claims import ClaimLog, claims_of
from doorstep.hotspots.scan.outcomes import Outcomes
from doorstep.hotspots.settings import HotspotSettings
from doorstep.hotspots.store import Store
from doorstep.orders import Delivery

_MOST_PENDING = 200_000


def scan_deliveries(
    deliveries: Iterable[Delivery], labels: Iterable[str], until: float, settings: HotspotSettings
) -> tuple[list[Alert], list[Episode]]:
    """Each opening and clearing up to `until`, and the waves that were over by then."""
    with closing(Store(None)) as store:
        counts = Counts(settings, store)
        counts.admit(list(labels))
        claims = ClaimLog(counts.labels)
        for delivery in deliveries:
            if delivery.location:
                counts.add_delivery(delivery, delivery.location.cell, +1)
            for claim in claims_of(delivery):
                claims.add(claim, +1)
            if counts.pending > _MOST_PENDING:
                counts.flush()
        counts.flush()
        outcomes = Outcomes(settings, counts, claims, RateModels(counts, settings), None)
        alerts = Alerts(settings, outcomes, store)
        alerts.advance(until, caught_up=True)
        return alerts.take(), alerts.cleared
