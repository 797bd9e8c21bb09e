"""Records in the shapes that Shopify, Debezium and Shiprocket send, and a way onto real Kafka."""

import asyncio
from dataclasses import asdict
from typing import NamedTuple

import orjson
from aiokafka import AIOKafkaProducer
from aiokafka.admin import NewTopic

from doorstep.kafka import KafkaConnection
from doorstep.kafka.reader import open_reader

# Above 2**53, where a double would round it.
SHOPIFY_ID = 820_982_911_946_154_509


class Sent(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: list | None = None
    partition: int | None = None
    timestamp_ms: int | None = None


def plain(key, **fields):
    return Sent(str(key).encode(), orjson.dumps(fields))


def tombstone(key):
    return Sent(str(key).encode(), None)


def shopify_address(street, unit=None, city="Cambridge", state="MA", postcode="02139"):
    return {
        "first_name": "Test",
        "last_name": "Buyer",
        "name": "Test Buyer",
        "company": None,
        "address1": street,
        "address2": unit,
        "city": city,
        "province": "Some State",
        "province_code": state,
        "zip": postcode,
        "country": "United States",
        "country_code": "US",
        "phone": "555-555-0100",
        "latitude": None,
        "longitude": None,
    }


def shopify(webhook="orders/create", id=SHOPIFY_ID, **changes):
    order = {
        "id": id,
        "admin_graphql_api_id": f"gid://shopify/Order/{id}",
        "name": "#1001",
        "order_number": 1001,
        "created_at": "2026-07-27T05:14:03-04:00",
        "updated_at": "2026-07-27T05:14:05-04:00",
        "cancelled_at": None,
        "cancel_reason": None,
        "currency": "USD",
        "total_price": "84.50",
        "financial_status": "paid",
        "payment_gateway_names": ["shopify_payments"],
        "test": False,
        "billing_address": shopify_address("1 Billing Way"),
        "shipping_address": shopify_address("12 Elm St", "Apt 2"),
        "shipping_lines": [{"id": 7, "title": "Standard", "price": "4.50"}],
        "line_items": [{"id": 8, "quantity": 1, "requires_shipping": True, "tax_lines": []}],
    } | changes
    value = {"id": id} if webhook == "orders/delete" else order
    headers = [("X-Shopify-Topic", webhook.encode()), ("X-Shopify-API-Version", b"2025-04")]
    return Sent(str(id).encode(), orjson.dumps(value), headers)


def order_row(id=1001, **changes):
    """A PostgreSQL row: `timestamp` columns in microseconds, and a `jsonb` column as text."""
    return {
        "id": id,
        "number": f"R{id}",
        "ship_street": "12 Elm St",
        "ship_city": "Cambridge",
        "ship_state": "MA",
        "ship_zip": "02139",
        "status": "placed",
        "payment": '{"method": "cod"}',
        "created_at": 1_785_143_643_000_000,
        "updated_at": 1_785_143_645_250_000,
    } | changes


def debezium(operation, row, schemas=True):
    """With the default replica identity, `before` has only the key, and only on a delete."""

    def converted(payload):
        schema = {"type": "struct", "optional": False, "fields": [{"type": "int32", "field": "id"}]}
        return orjson.dumps({"schema": schema, "payload": payload} if schemas else payload)

    key = converted({"id": row["id"]})
    if operation is None:
        return Sent(key, None)
    change = {
        "before": dict.fromkeys(row) | {"id": row["id"]} if operation == "d" else None,
        "after": None if operation in ("d", "t") else row,
        "source": {"connector": "postgresql", "name": "shop", "schema": "public", "lsn": 4096},
        "transaction": None,
        "op": operation,
        "ts_ms": 1_785_143_645_300,
    }
    return Sent(key, converted(change))


def shiprocket(status, order_id="1001", time="29 07 2026 11:43:52", **changes):
    event = {
        "awb": 59629792084,
        "courier_name": "Delhivery Surface",
        "current_status": status,
        "current_timestamp": time,
        "order_id": order_id,
        "sr_order_id": 348000001,
        "is_return": 0,
        "scans": [{"date": "2026-07-29 11:43:46", "activity": status.title()}],
    } | changes
    return Sent(None, orjson.dumps(event))


def settings_of(topics, broker):
    """The lines of doorstep.toml that point every command at these topics."""
    names = asdict(topics)
    lines = [f'broker = "{broker}"', f'namespace = "{names.pop("namespace")}"']
    return "\n".join(lines + [f'{field}_topic = "{name}"' for field, name in names.items()]) + "\n"


def create(broker, *topics, partitions=1):
    async def run():
        async with open_reader(KafkaConnection(broker)) as reader:
            await reader.admin.create_topics([NewTopic(name, partitions, 1) for name in topics])

    asyncio.run(run())


def produce(broker, topic, records, abort=False, **options):
    """Returns where each record landed. With a `transactional_id`, they are one transaction."""

    async def run():
        async with AIOKafkaProducer(bootstrap_servers=broker, **options) as producer:
            if "transactional_id" in options:
                await producer.begin_transaction()
            deliveries = [await producer.send(topic, **record._asdict()) for record in records]
            landed = await asyncio.gather(*deliveries)
            if "transactional_id" in options:
                await (producer.abort_transaction() if abort else producer.commit_transaction())
            return landed

    return asyncio.run(run())


def consume(broker, topic, until=lambda records: True, timeout_s=90):
    """All of a topic's records, as soon as they satisfy `until`."""

    async def run():
        async with open_reader(KafkaConnection(broker)) as reader:
            for _ in range(timeout_s * 2):
                spans = await reader.spans([topic])
                records = [record async for batch in reader.scan(spans) for record in batch]
                if until(records):
                    return records
                await asyncio.sleep(0.5)
        raise AssertionError(f"{topic} still holds only {records}")

    return asyncio.run(run())
