"""The records of the topics for hotspots, alerts, and open alerts' current figures."""

from typing import Literal, TypedDict


class LabelTotals(TypedDict):
    """One label in one cell and window.

    `predicted` sums the orders' scores, `observed` counts the defects reported, `expected` is how
    many would be normal there, and `rate` is defects per delivery, shrunk toward the normal rate.
    """

    predicted: float
    observed: int
    expected: float
    rate: float


class Hotspot(TypedDict):
    """The latest rolling totals of one cell. Readers keep the record with the highest `version`."""

    cell: str
    resolution: int
    window: str
    window_end: str
    version: int
    orders: int
    deliveries: int
    labels: dict[str, LabelTotals]
    words: list[str]


class Alert(TypedDict):
    """More claims than a place's past explains, in the `window` that ends at `time`.

    `cells` are the cluster's resolution 9 cells, and `cell` is its centre. `observed` leaves out a
    household's repeated claims, unless repeats are usual there.
    """

    alert_id: str
    state: Literal["open", "cleared"]
    time: str
    opened_at: str
    window: str
    cell: str
    resolution: int
    label: str
    observed: int
    expected: float
    p_value: float
    words: list[str]
    cells: list[str]
    place: str


class AlertDay(TypedDict):
    """All claims reported on one day in UTC, beside how many would be normal."""

    day: str
    observed: int
    expected: float


class AlertClaim(TypedDict):
    """One claim. Those from before the stream, which the bundle remembers, have no `order_id`."""

    order_id: str | None
    time: str
    cell: str
    place: str


class AlertStatus(TypedDict):
    """An open alert as it stands at `time`. `window` runs from the day its wave began."""

    alert_id: str
    label: str
    cell: str
    cells: list[str]
    place: str
    words: list[str]
    opened_at: str
    time: str
    window: str
    observed: int
    expected: float
    p_value: float
    days: list[AlertDay]
    claims: list[AlertClaim]
