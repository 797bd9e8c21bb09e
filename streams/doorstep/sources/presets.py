"""What Doorstep knows about the producers that shops commonly run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from doorstep.errors import DoorstepError
from doorstep.events import BadEvent, Role

Row = dict[str, Any]


class Change(Enum):
    WRITE = auto()
    DELETE = auto()
    NONE = auto()


@dataclass(frozen=True)
class Preset:
    """`read` finds the row in a payload. `fields` are default paths for each role it suits."""

    read: Callable[[Row, dict[str, str]], tuple[Change, Row]]
    fields: dict[Role, dict[str, str]] = field(default_factory=dict)
    # Whether a tombstone only repeats a delete event that came just before it.
    announces_deletes: bool = False


def _read_plain(payload: Row, headers: dict[str, str]) -> tuple[Change, Row]:
    return Change.WRITE, payload


def _read_shopify(order: Row, headers: dict[str, str]) -> tuple[Change, Row]:
    webhook = headers.get("x-shopify-topic")
    # Where the bridge dropped the headers, a delete is known by holding nothing but the id.
    only_id = order.keys() - {"admin_graphql_api_id"} == {"id"}
    if webhook == "orders/delete" or (webhook is None and only_id):
        return Change.DELETE, order
    # Checkouts and draft orders have addresses too. Downloads and pick-ups have none,
    # and an order paid through a test gateway is never sent.
    is_order = webhook is None or webhook.startswith("orders/")
    ships = is_order and order.get("shipping_address") and not order.get("test")
    return Change.WRITE if ships else Change.NONE, order


def _read_debezium(change: Row, headers: dict[str, str]) -> tuple[Change, Row]:
    # The CloudEvents converter moves `op` out of the payload.
    operation = change.get("op", headers.get("ce_iodebeziumop"))
    if operation in ("t", "m"):  # a truncate, or a logical decoding message
        return Change.NONE, change
    if operation is None or not ("after" in change or "before" in change):
        # ExtractNewRecordState has flattened the event to its row.
        return Change.DELETE if change.get("__deleted") in ("true", True) else Change.WRITE, change
    if operation == "d":
        before = change.get("before")
        return Change.DELETE, before if isinstance(before, dict) else {}
    if not isinstance(row := change.get("after"), dict):
        raise BadEvent("missing_field", "the change event has no row under after")
    return Change.WRITE, row


PLAIN = Preset(_read_plain, {"addresses": {}, "orders": {}, "deliveries": {}})
PRESETS = {
    "shopify": Preset(
        _read_shopify,
        {
            "orders": {
                "order_id": "id",
                "time": "created_at",
                "cancelled": "cancelled_at != `null`",
                "customer_id": "customer.id",
                "value": "total_price",
                "address.line1": "shipping_address.address1",
                "address.line2": "shipping_address.address2",
                "address.city": "shipping_address.city",
                "address.state": "shipping_address.province_code || shipping_address.province",
                "address.postcode": "shipping_address.zip",
                "address.country": "shipping_address.country_code || shipping_address.country",
                "attributes.payment_method": "payment_gateway_names[0]",
                "attributes.shipping_method": "shipping_lines[0].title",
                "attributes.total": "to_number(total_price)",
            }
        },
    ),
    "debezium": Preset(
        _read_debezium,
        {
            "addresses": {"address_id": "address_id || id", "time": "time || updated_at"},
            "orders": {"order_id": "order_id || id", "time": "time || created_at"},
            "deliveries": {"time": "time || updated_at"},
        },
        announces_deletes=True,
    ),
}


def preset_named(name: str | None, role: Role) -> Preset:
    preset = PLAIN if name is None else PRESETS.get(name.lower())
    if preset is None:
        raise DoorstepError(f"preset {name!r} is not one of {', '.join(PRESETS)}")
    if role not in preset.fields:
        raise DoorstepError(f"the {name} preset does not read {role}")
    return preset
