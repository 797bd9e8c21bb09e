"""The records of the `hotspots` and `hotspot-alerts` topics."""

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
    """More defects than a cell's past explains. `time` is the end of the window looked at."""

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
