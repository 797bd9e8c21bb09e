"""CloudEvents with no data, and Debezium's less obvious forms."""

import orjson
import pytest

from doorstep.events import BadEvent, Filtered, OrderEvent, Tombstone
from doorstep.sources import Decoder

NOW, PLACED = 1_790_000_000, 1_785_143_643
UNAVAILABLE = "__debezium_unavailable_value"
ROW = {"id": 7, "address": "12 Elm St", "created_at": PLACED * 10**6}
BY_TYPE = {
    "filter": "starts_with(_headers.ce_type, 'order.')",
    "delete": "_headers.ce_type == 'order.deleted'",
}


def decode(value, key=None, headers=None, role="orders", **source):
    decoder = Decoder.from_settings(settings={"sources": {role: [{"topic": "t", **source}]}})
    value = orjson.dumps(value) if isinstance(value, dict) else value
    try:
        return decoder.decode(
            "t", key, value, [(k, v.encode()) for k, v in (headers or {}).items()], NOW
        )
    except BadEvent as error:
        return error


def change(after, op="u", before=None, **options):
    event = {"op": op, "before": before, "after": after, "source": {"ts_ms": (NOW - 60) * 1000}}
    return decode(event, preset="debezium", **options)


@pytest.mark.parametrize("mode", ["null", "empty", "structured"])
def test_a_cloud_event_with_no_data_erases_only_when_the_source_calls_it_a_delete(mode):
    def sent(kind, key=b"7", **more):
        attributes = {"specversion": "1.0", "id": "e", "source": "/shop", "type": kind, **more}
        if mode == "structured":
            return decode(attributes, key, **BY_TYPE)
        headers = {f"ce_{name}": value for name, value in attributes.items()}
        return decode(None if mode == "null" else b"", key, headers, **BY_TYPE)

    assert (
        sent("order.deleted")
        == sent("order.deleted", None, subject="7")
        == Tombstone("orders", "7", NOW)
    )
    assert sent("cart.viewed") == Filtered("orders")
    assert "has no data" in sent("order.viewed").message
    assert decode(None, b"7", **BY_TYPE) == Tombstone("orders", "7", NOW)


def test_a_change_feeds_numeric_times_are_in_its_time_zone_and_true_epochs_are_not():
    assert change(ROW, time_zone="Asia/Kolkata").time == PLACED - 19_800
    plain = {"order_id": 7, "address": "a", "time": PLACED}
    assert decode(plain, time_zone="Asia/Kolkata").time == PLACED


def test_an_unchanged_long_column_is_never_read_as_its_placeholder():
    update = ROW | {"address": UNAVAILABLE}
    letter = change(update)
    assert (letter.code, letter.order) == ("unavailable_value", None)
    assert change(update, before=ROW).address == "12 Elm St"
    assert (
        change(ROW | {"ship": UNAVAILABLE}, fields={"address": "from_json(ship)"}).code
        == letter.code
    )
    assert (
        change(ROW | {"tags": [UNAVAILABLE]}, filter="!contains(tags || '', 'x')").code
        == letter.code
    )
    noted = change(ROW | {"note": UNAVAILABLE}, fields={"attributes.note": "note"})
    assert noted == OrderEvent("7", PLACED, "12 Elm St")


@pytest.mark.parametrize("key", [b'{"id":12345678.0}', b'{"id":1.2345678E7}', b"1.2345678E7"])
def test_an_id_sent_as_a_double_can_be_deleted(key):
    erased = Tombstone("orders", change(ROW | {"id": 12345678.0}).order_id, NOW)
    assert erased.id == "12345678"
    assert decode(None, key, preset="debezium") == erased
    assert change(None, "d", {"id": 12345678.0}) == erased


@pytest.mark.parametrize(
    ("column", "defects"),
    [
        ('["lost", "damaged"]', 2),
        ("lost,damaged", 2),
        ("lost", 1),
        ("", 0),
        ("[]", 0),
        (["lost"], 1),
    ],
)
def test_defects_are_read_from_json_and_set_columns(column, defects):
    wanted, row = (
        ("lost", "damaged")[:defects],
        {"order_id": 7, "defects": column, "issues": column},
    )
    assert change(row, role="deliveries").defects == wanted
    mapped = {"fields": {"defects": "issues"}, "values": {"defects": {"lost": "a", "damaged": "b"}}}
    assert change(row, role="deliveries", **mapped).defects == ("a", "b")[:defects]


def test_a_snapshots_row_keeps_its_own_time_and_is_never_dated_now():
    undated = {"id": 7, "address": "12 Elm St"}
    assert change(ROW, "r").time == PLACED
    assert change(undated | {"updated_at": PLACED}, "r").time == PLACED
    assert "snapshot's row has no time" in change(undated, "r").message
    assert decode(undated | {"__op": "r"}, preset="debezium").code == "missing_field"
    assert change(undated, "r", role="addresses").address == "12 Elm St"
    assert change(undated, "c").time == NOW - 60


@pytest.mark.parametrize("address", ["", None, 5, {"line1": ["x"]}])
def test_an_order_with_a_broken_address_is_known_by_the_rest_of_it(address):
    order = {"order_id": 7, "address": address, "updated_at": PLACED, "customer_id": 3}
    assert decode(order).order == OrderEvent("7", NOW, updated_at=PLACED, customer_id="3")
    assert decode(order | {"order_id": None}).order is None


def test_the_optional_fields_never_stop_an_order():
    order = {"order_id": 7, "address": "a"}
    assert decode(order | {"value": {"net": 1}, "customer_id": [], "country": 1}) == decode(order)
    given = decode(order | {"value": "84.5", "customer_id": 3, "country": " GB "})
    assert (given.value, given.customer_id, given.country) == (84.5, "3", "GB")


def test_shopifys_test_orders_are_filtered():
    order = {"id": 7, "shipping_address": {"address1": "a"}, "customer": {"id": 3}}
    assert decode(order, preset="shopify").customer_id == "3"
    assert decode(order | {"test": True}, preset="shopify") == Filtered("orders")
