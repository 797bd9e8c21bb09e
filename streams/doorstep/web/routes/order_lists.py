"""Lists of open orders, as JSON or as CSV, the costliest first."""

import codecs
import heapq
from collections.abc import Callable
from operator import attrgetter
from typing import Any, Literal

from starlette.responses import Response

from doorstep.files.spreadsheet import as_csv
from doorstep.web.http.replies import json_reply
from doorstep.web.live.orders import Order
from doorstep.web.routes.shapes import OrderRow

Format = Literal["json", "csv"]
Review = Literal["all", "fix", "confirm", "high", "rescored"]

REVIEWS: dict[Review, Callable[[Order], bool]] = {
    "all": lambda order: order.is_high_risk or order.verdict in ("fix", "confirm"),
    "fix": lambda order: order.verdict == "fix",
    "confirm": lambda order: order.verdict == "confirm",
    "high": lambda order: order.is_high_risk,
    "rescored": lambda order: order.is_rescored,
}
_URGENCY = attrgetter("urgency", "id")


def listed(orders: list[Order], form: Format, limit: int, label: str = "", **more: Any) -> Response:
    """CSV has every order, whatever the limit. A reason about `label` is given before others."""
    if form == "json":
        rows = [_row(order, label) for order in heapq.nlargest(limit, orders, key=_URGENCY)]
        return json_reply({"total": len(orders), "orders": rows, **more})
    cells = (_row(order, label).values() for order in sorted(orders, key=_URGENCY, reverse=True))
    # Excel takes a file without the byte-order mark for another encoding.
    content = codecs.BOM_UTF8 + as_csv([OrderRow.__annotations__]) + as_csv(cells)
    headers = {"Content-Disposition": 'attachment; filename="orders.csv"'}
    return Response(content, 200, headers, "text/csv")


def _row(order: Order, label: str) -> OrderRow:
    record = order.record
    risk, point = record.get("risk") or {}, record.get("geocode") or {}
    raised = sorted(risk.get("reasons", ()), key=lambda reason: reason["label"] != label)
    reasons = [record.get("message"), *(reason["text"] for reason in raised)]
    return OrderRow(
        order_id=order.id,
        time=record.get("time"),
        address=record.get("standardized") or record.get("input", ""),
        typed=record.get("input", ""),
        verdict=order.verdict,
        tier=risk.get("tier"),
        value=record.get("value"),
        expected_loss=risk.get("expected_loss"),
        action=risk.get("action"),
        reason=next(filter(None, reasons), None),
        rescored_because=record.get("rescored_because"),
        lat=point.get("lat"),
        lon=point.get("lon"),
    )
