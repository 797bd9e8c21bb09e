"""Real workers on secured listeners, fed by a client that shares no code with them."""

import json
from collections import Counter
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from doorstep.sources.schemas import documents
from doorstep.times import format_time
from doorstep_training.sample import sample_doors
from tests.servers import PASSWORD, USER
from tests.shop_records import (
    SHOPIFY_ID,
    debezium,
    order_row,
    settings_of,
    shiprocket,
    shopify,
    shopify_address,
)
from tests.streaming import Stream, eventually

CODECS = ("gzip", "snappy", "lz4", "zstd")
HOME = next(door for door in sample_doors() if door.trouble == "lost")
OFFICE = next(door for door in sample_doors() if door.trouble == "damaged")


@pytest.fixture
def stream(secure_kafka, tmp_path):
    with Stream(secure_kafka.address, tmp_path) as stream:
        yield stream


@pytest.fixture
def start_worker(stream, secure_kafka, certificates, bundle_dir, triton):
    def start(listener, *flags):
        secured = ("--broker", secure_kafka.addresses[listener], "--kafka-ca", certificates.ca)
        quick = ("--publish-every", 0.2, "--partitions", 2)
        worker = stream.start_worker(
            bundle_dir, "--triton", triton.address, *secured, *quick, *flags
        )
        worker.logged("ready")
        return worker

    return start


def arrived(stream, topic, count):
    def find():
        assert len(stream.records(topic)) >= count
        return stream.records(topic)

    return eventually(find)


def headers_of(record):
    return {name: value.decode() for name, value in record.headers()}


def test_every_codec_and_only_committed_transactions_come_through_mutual_tls(
    stream, start_worker, certificates
):
    topics = stream.topics
    start_worker("SSL", "--kafka-cert", certificates.cert, "--kafka-key", certificates.key)

    def order(order_id, padding=2000):
        """Padded, since librdkafka sends a batch uncompressed unless that makes it smaller."""
        return json.dumps({"order_id": order_id, "address": HOME.text, "note": "x" * padding})

    transactional = stream.producer(**{"transactional.id": topics.namespace})
    transactional.init_transactions()
    for name, end in (("aborted", "abort_transaction"), ("committed", "commit_transaction")):
        transactional.begin_transaction()
        transactional.produce(topics.orders, order(name), name, partition=0)
        transactional.flush()
        getattr(transactional, end)()
    for codec in CODECS:
        producer = stream.producer(**{"compression.type": codec})
        producer.produce(topics.orders, order(codec), codec, partition=0)
        producer.flush()
    # Compressed, it passes the broker's own limit on size.
    large, deep = order("large", 3_000_000).encode(), b"[" * 100_000
    producer.produce(topics.orders, large, "large", headers={"trace": "t"}, partition=1)
    producer.produce(topics.orders, deep, "deep", partition=1)
    producer.flush()
    stream.address("a-1", address={"line1": "somewhere unheard of"})

    arrived(stream, topics.order_risk, 5)
    assert stream.latest(topics.order_risk).keys() == {"committed", *CODECS}
    letters = arrived(stream, topics.dead_letters, 2)
    assert [(letter.key(), letter.value()) for letter in letters] == [
        (b"large", large),
        (b"deep", deep),
    ]
    assert headers_of(letters[0]).items() >= {("doorstep.error.code", "too_large"), ("trace", "t")}

    written = {
        "order-risk": stream.latest(topics.order_risk).values(),
        "addresses-enriched": [stream.output(topics.addresses_enriched, "a-1")],
        "hotspots": [json.loads(each.value()) for each in arrived(stream, topics.hotspots, 1)],
        "dead-letters": [headers_of(letters[1])],
    }
    for name, values in written.items():
        schema = documents()[f"{name}.schema.json"]
        # Closed here, though not for readers, so that a field missing from the types is noticed.
        validator = Draft202012Validator(schema | {"unevaluatedProperties": False})
        for value in values:
            validator.validate(value)


def test_shopify_debezium_and_a_carrier_need_only_settings(stream, start_worker, tmp_path):
    topics, prefix = stream.topics, stream.topics.namespace
    sources = Path(__file__).with_name("shop.toml").read_text()
    sources = sources.replace('topic = "', f'topic = "{prefix}.')
    (tmp_path / "doorstep.toml").write_text(f'sasl_password = "{PASSWORD}"\n{sources}')
    worker = start_worker("SASL_SSL", "--sasl-mechanism", "SCRAM-SHA-512", "--sasl-username", USER)

    def send(topic, *records):
        for record in records:
            stream.send(f"{prefix}.{topic}", record.key, record.value, headers=record.headers)
        stream.flush()

    def web_order(number, webhook="orders/create", door=HOME, minute=15, **changes):
        street, city, state, postcode = parts_of(door)
        address = shopify_address(street, None, city, state, postcode)
        updated = f"2026-07-27T05:{minute}:00-04:00"
        id = SHOPIFY_ID + number
        return shopify(webhook, id, shipping_address=address, updated_at=updated, **changes)

    def row(number, door=HOME, **changes):
        columns = ("ship_street", "ship_city", "ship_state", "ship_zip")
        return order_row(number, **dict(zip(columns, parts_of(door), strict=True)), **changes)

    later = {"updated_at": 1_785_150_000_000_000}
    send(
        "shopify.orders",
        *(web_order(number) for number in range(4)),
        web_order(1, "orders/updated", OFFICE, minute=30),
        web_order(1, "orders/updated", HOME, minute=20),  # Webhooks come out of order.
        web_order(2, "orders/cancelled", minute=40, cancelled_at="2026-07-27T05:40:00-04:00"),
        web_order(3, "orders/delete"),
        shopify(id=5, shipping_address=None),
    )
    send(
        "shop.public.orders",
        *(debezium("c", row(number)) for number in range(4)),
        debezium("u", row(1, OFFICE, **later)),
        debezium("u", row(2, status="cancelled", **later)),
        debezium("d", row(3)),
        debezium(None, row(3)),
    )
    send("shiprocket.tracking", shiprocket("IN TRANSIT", "0"), shiprocket("LOST", "1"))

    def check_outputs():
        worker.check()
        assert worker.metric("doorstep_events_total") == 19
        latest = stream.latest(topics.order_risk)
        assert len(latest) == 8
        for first in (0, SHOPIFY_ID):
            kept, edited, cancelled, deleted = (latest[str(first + n)] for n in range(4))
            assert kept["time"] == edited["time"] == "2026-07-27T09:14:03Z"
            assert kept["input"].startswith(HOME.text)
            assert edited["input"].startswith(OFFICE.text)
            assert (kept["cancelled"], cancelled["cancelled"], deleted) == (False, True, None)
        totals = Counter()
        for key, cell in stream.latest(topics.hotspots).items():
            if cell and key.startswith("7d/") and cell["resolution"] == 9:
                totals[cell["cell"], "orders"] += cell["orders"]
                totals[cell["cell"], "lost"] += cell["labels"].get("lost", {}).get("observed", 0)
        home, office = (latest[id]["geocode"]["h3"] for id in ("0", "1"))
        assert +totals == {(home, "orders"): 2, (office, "orders"): 2, (office, "lost"): 1}

    eventually(check_outputs, every=0.3)
    assert worker.metric("doorstep_events_total", outcome="filtered") == 2
    assert stream.records(topics.dead_letters) == []
    assert PASSWORD not in worker.log.read_text() + worker.get("/metrics")[1]


def parts_of(door):
    street, city, region = door.text.split(", ")
    return street, city, *region.split()


def test_an_order_is_redriven_once_its_address_has_come(
    stream, start_worker, doorstep, secure_kafka, certificates, tmp_path
):
    topics, address = stream.topics, secure_kafka.addresses["SASL_SSL"]
    (tmp_path / "password").write_text(f"{PASSWORD}\n")
    login = f'sasl_username = "{USER}"\nsasl_password_file = "password"\n'
    settings = f"{settings_of(topics, address)}{login}kafka_ca = '{certificates.ca}'"
    (tmp_path / "doorstep.toml").write_text(settings)
    start_worker("SASL_SSL", "--address-wait", 0)
    stream.order("o-1", address_id="late")
    placed = arrived(stream, topics.orders, 1)[0].timestamp()[1] / 1000
    arrived(stream, topics.dead_letters, 1)
    stream.address("late", address=HOME.text)
    stream.output(topics.addresses_enriched, "late")

    assert doorstep("dead-letters", "--redrive").stdout == "1 sent back to their topics\n"

    stream.output(topics.order_risk, "o-1", input=HOME.text, time=format_time(placed))


def test_a_worker_with_a_wrong_password_stops_and_does_not_print_it(
    doorstep, secure_kafka, certificates, bundle_dir, triton
):
    result = doorstep(
        *("worker", "--bundle", bundle_dir, "--triton", triton.address, "--state-dir", "state"),
        *("--broker", secure_kafka.addresses["SASL_SSL"], "--kafka-ca", certificates.ca),
        env={"DOORSTEP_SASL_USERNAME": USER, "DOORSTEP_SASL_PASSWORD": "wrong-secret"},
    )
    assert result.returncode == 1
    assert "refused the PLAIN user name or password" in result.stderr
    assert "wrong-secret" not in result.stdout + result.stderr
