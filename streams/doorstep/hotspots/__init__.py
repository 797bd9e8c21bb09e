"""Rolling totals by H3 cell and alerts on them, as a function of a log of facts."""

from doorstep.hotspots.aggregator import Aggregator
from doorstep.hotspots.records import Alert, AlertStatus, Hotspot
from doorstep.hotspots.scan.baselines import Baselines
from doorstep.hotspots.settings import HotspotSettings, Window
from doorstep.hotspots.store import Store
from doorstep.orders import (
    Erasure,
    Fact,
    OrderFact,
    OutcomeFact,
    Place,
    Tick,
    decode_fact,
    encode_fact,
    order_fact,
    place_at,
    place_of,
)

__all__ = [
    "Aggregator",
    "Alert",
    "AlertStatus",
    "Baselines",
    "Erasure",
    "Fact",
    "Hotspot",
    "HotspotSettings",
    "OrderFact",
    "OutcomeFact",
    "Place",
    "Store",
    "Tick",
    "Window",
    "decode_fact",
    "encode_fact",
    "order_fact",
    "place_at",
    "place_of",
]
