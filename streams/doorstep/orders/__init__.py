"""An order's life as a function of the ledger's facts: revisions, outcomes, open or closed."""

from doorstep.orders.facts import (
    Erasure,
    Event,
    Fact,
    OrderFact,
    OutcomeFact,
    Place,
    Tick,
    decode_fact,
    digest,
    encode_fact,
    event_time,
    is_misdated,
    order_fact,
    place_at,
    place_of,
)
from doorstep.orders.listener import OrderListener
from doorstep.orders.revisions import oldest_first, rank, ranks, supersedes
from doorstep.orders.state import Delivery, Location, OrderState, Revision
from doorstep.orders.status import Status, status

__all__ = [
    "Delivery",
    "Erasure",
    "Event",
    "Fact",
    "Location",
    "OrderFact",
    "OrderListener",
    "OrderState",
    "OutcomeFact",
    "Place",
    "Revision",
    "Status",
    "Tick",
    "decode_fact",
    "digest",
    "encode_fact",
    "event_time",
    "is_misdated",
    "oldest_first",
    "order_fact",
    "place_at",
    "place_of",
    "rank",
    "ranks",
    "status",
    "supersedes",
]
