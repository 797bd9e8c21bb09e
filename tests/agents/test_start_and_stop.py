import asyncio
import json
import random
import signal
import socket
import time

import pytest
from confluent_kafka import OFFSET_END, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from doorstep.kafka import KafkaConnection
from doorstep.kafka.publisher import Message, Publisher
from doorstep.local import start_kafka
from doorstep.local.process import free_port
from doorstep.streets.editions import LOOK_EVERY_S
from doorstep.streets.folder import StreetFolder
from doorstep_training.sample import sample_doors
from tests import shop
from tests.servers import PASSWORD, USER, required
from tests.streaming import Stream, eventually
from tests.streets.invented import IN_TOWN, NAMES, add, points

pytestmark = pytest.mark.slow


@pytest.fixture
def stream(kafka, tmp_path):
    with Stream(kafka.address, tmp_path) as stream:
        yield stream


def refusal(result):
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    return line


def test_a_missing_bundle_gets_one_line(stream, tmp_path):
    assert str(tmp_path / "nowhere") in refusal(stream.run("worker", tmp_path / "nowhere"))


def test_an_unreachable_broker_gets_one_line(stream, bundle_dir, triton):
    closed = f"127.0.0.1:{free_port()}"
    result = stream.run("worker", bundle_dir, "--triton", triton.address, "--broker", closed)
    assert f"cannot reach the Kafka broker at {closed}" in refusal(result)


def test_a_bundle_that_triton_does_not_serve_is_refused(stream, other_bundle_dir, triton):
    assert "Triton" in refusal(stream.run("worker", other_bundle_dir, "--triton", triton.address))


def test_a_port_that_is_taken_gets_one_line(stream, bundle_dir):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        line = refusal(stream.run("worker", bundle_dir, "--listen", address))
    assert f"cannot listen on {address}" in line


def test_it_waits_for_a_triton_that_is_not_up_yet_and_can_be_stopped_meanwhile(stream, bundle_dir):
    worker = stream.start_worker(bundle_dir, "--triton", f"127.0.0.1:{free_port()}")
    worker.logged("waiting for Triton")
    assert worker.terminate() == 0


def test_sigterm_commits_exactly_what_was_published(stream, bundle_dir, triton):
    stream.create_topics()
    topics, door = stream.topics, sample_doors()[0].text
    for number in range(3000):
        stream.send(topics.orders, str(number), {"order_id": number, "address": door})
    stream.flush()
    worker = stream.start_worker(bundle_dir, "--triton", triton.address, "--batch-size", 8)

    def published(count):
        assert len(stream.records(topics.order_risk)) >= count

    def has_begun():
        # Reading the records would go on for as long as they come, which may be to the last.
        assert stream.length(topics.order_risk) >= 1

    eventually(has_begun, every=0.01)
    assert worker.terminate() == 0
    left = stream.lag(topics.orders)
    assert 0 < left < 3000
    eventually(lambda: published(3000 - left))
    assert len(stream.records(topics.order_risk)) == 3000 - left


def test_a_worker_that_is_stopped_during_a_rebalance_takes_over_nothing(stream, bundle_dir, triton):
    stream.create_topics()
    flags = ("--triton", triton.address, "--session-timeout", 60)
    leaving, slow = (stream.start_worker(bundle_dir, *flags) for _ in range(2))
    eventually(stream.check_shared)
    slow.signal(signal.SIGSTOP)
    stream.start_worker(bundle_dir, *flags)

    def rebalancing():
        status, text = leaving.get("/ready")
        assert (status, "the consumer group" in text) == (503, True)

    def since_draining():
        events = [line["event"] for line in leaving.events()]
        assert "draining" in events
        return events[events.index("draining") :]

    eventually(rebalancing)
    leaving.signal(signal.SIGTERM)
    eventually(since_draining)
    slow.signal(signal.SIGCONT)
    assert leaving.exit_status() == 0
    assert "assigned" not in since_draining()


def test_a_new_worker_recovers_from_kafka_alone_after_the_inputs_have_expired(
    stream, bundle_dir, triton, tmp_path
):
    topics, (old, new, awaited) = stream.topics, (door.text for door in sample_doors()[:3])
    flags = ("--triton", triton.address)
    stream.create_topics()
    stream.address("home", address=old, time=shop.END)
    stream.order("edited", address=new, updated_at=shop.END)
    stream.order("waiting", address_id="awaited")
    first = stream.start_worker(bundle_dir, *flags)
    stream.settle()
    assert first.terminate() == 0
    admin = AdminClient({"bootstrap.servers": stream.broker})
    inputs = [*stream.partitions(topics.address_created), *stream.partitions(topics.orders)]
    ends = [TopicPartition(each.topic, each.partition, OFFSET_END) for each in inputs]
    for deletion in admin.delete_records(ends).values():
        deletion.result()

    stream.order("edited", address=old)
    stream.order("by-id", address_id="home")
    stream.address("awaited", address=awaited)
    stream.start_worker(bundle_dir, *flags, "--state-dir", tmp_path / "another-host")
    stream.output(topics.order_risk, "by-id", input=old)
    stream.output(topics.order_risk, "waiting", input=awaited)
    stream.settle()
    stream.output(topics.order_risk, "edited", input=new)


def test_a_letter_too_large_for_its_topic_still_says_where_the_record_is(
    stream, bundle_dir, triton
):
    topics, admin = stream.topics, AdminClient({"bootstrap.servers": stream.broker})
    roomy = NewTopic(topics.orders, 3, config={"max.message.bytes": "4000000"})
    admin.create_topics([roomy])[topics.orders].result()
    stream.create_topics()
    producer = stream.producer()
    producer.produce(topics.orders, random.Random(0).randbytes(2_000_000), "huge", partition=2)
    producer.flush()
    worker = stream.start_worker(bundle_dir, "--triton", triton.address)
    stream.settle()

    def letter():
        assert stream.records(topics.dead_letters)
        return stream.records(topics.dead_letters)[0]

    headers = dict(eventually(letter).headers())
    assert (headers["doorstep.truncated"], headers["__connect.errors.partition"]) == (b"true", b"2")
    worker.signal(signal.SIGINT)
    worker.logged("draining")


def test_it_works_over_sasl_and_tls_without_printing_the_password(
    secure_kafka, certificates, bundle_dir, triton, tmp_path
):
    with Stream(secure_kafka.address, tmp_path) as stream:
        worker = stream.start_worker(
            bundle_dir,
            *("--triton", triton.address, "--broker", secure_kafka.addresses["SASL_SSL"]),
            *("--kafka-ca", certificates.ca, "--sasl-mechanism", "SCRAM-SHA-512"),
            *("--sasl-username", USER, "--sasl-password", PASSWORD, "--publish-every", 0.2),
        )
        worker.logged("ready")
        stream.order("secure", address=sample_doors()[0].text)
        cell = stream.output(stream.topics.order_risk, "secure")["geocode"]["h3"]
        stream.output(stream.topics.hotspots, f"24h/{cell}", orders=1)
        assert worker.terminate() == 0
        assert PASSWORD not in worker.log.read_text()


def test_it_needs_no_bundle(stream):
    worker = stream.start_worker(None)
    worker.logged("ready")
    stream.order("bare", address="Hauptstr. 5, 52062 Aachen", country="Germany")
    record = stream.output(stream.topics.order_risk, "bare", risk=None, verdict="unverified")
    assert record["geocode"]["lat"] == pytest.approx(50.77, abs=0.1)


def test_it_takes_up_new_street_data_without_a_restart(stream, tmp_path):
    add(folder := tmp_path / "streets", points())
    stream.start_worker(None, "--streets", str(folder)).logged("ready")
    for order, verdict in (("before", "accept"), ("after", "confirm")):
        stream.order(order, address=f"110 Alder St, {IN_TOWN}")
        edition = StreetFolder(folder).edition
        stream.output(stream.topics.order_risk, order, verdict=verdict, streets=edition)
        add(folder, points(NAMES[1:]))
        time.sleep(LOOK_EVERY_S)


def test_a_frozen_broker_shows_in_readiness_and_a_metric_until_it_thaws(tmp_path):
    def answers(status):
        assert worker.get("/ready")[0] == status

    async def order():
        # A lone broker that has just thawed lists no brokers, after which librdkafka may never
        # connect again (its issue 5301). So this order goes through aiokafka.
        value = json.dumps({"order_id": "thawed", "address": sample_doors()[0].text})
        async with Publisher(KafkaConnection(kafka.address)) as publisher:
            await publisher.publish([Message(stream.topics.orders, b"thawed", value.encode())])

    with required(start_kafka()) as kafka, Stream(kafka.address, tmp_path) as stream:
        worker = stream.start_worker(None)
        worker.logged("counting")
        eventually(lambda: answers(200))
        with kafka.frozen():
            eventually(lambda: answers(503))
            assert worker.metric("doorstep_stalled_seconds") > 1
            assert worker.get("/health")[0] == 200
        eventually(lambda: answers(200))
        asyncio.run(order())

        def published():
            assert worker.metric("doorstep_events_total", outcome="processed") == 1

        eventually(published)
        # The broker has no partitions for a moment, so the reader starts only once it serves them.
        with Stream(kafka.address, tmp_path, stream.topics) as fresh:
            fresh.output(stream.topics.order_risk, "thawed")
