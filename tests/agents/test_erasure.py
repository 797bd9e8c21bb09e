"""`doorstep forget --broker`, beside a running worker."""

from doorstep_training.sample import sample_doors
from tests.managed import topic_flags
from tests.shop_records import consume
from tests.streaming import Stream, eventually

THEIRS, OTHER, THIRD = (door.text for door in sample_doors()[:3])
PLACED = 1_753_600_000


def test_a_person_leaves_every_topic_the_totals_and_the_workers_memory(
    kafka, bundle_dir, triton, doorstep, tmp_path
):
    with Stream(kafka.address, tmp_path) as stream:
        topics = stream.topics
        stream.create_topics()
        flags = ("--triton", triton.address, "--publish-every", 0.5, "--address-wait", 1)
        worker = stream.start_worker(bundle_dir, *flags)
        stream.address("home", address=THEIRS, time=PLACED)
        stream.address("next-door", address=OTHER, time=PLACED)
        stream.order("typed", address=THEIRS.upper(), time=PLACED, updated_at=PLACED + 1)
        stream.order("saved", address_id="home", time=PLACED)
        stream.order("gift", address_id="next-door", customer_id="c1", time=PLACED)
        stream.order("kept", address=THIRD, customer_id="c2", time=PLACED)
        stream.send(topics.address_overrides, "pin", {"address": THEIRS, "lat": 41.7, "lon": -72.5})
        stream.flush()
        stream.settle()

        def counted(orders):
            published = stream.latest(topics.hotspots).values()
            coarsest = min((each["resolution"] for each in published if each), default=0)
            day = [each for each in published if each and each["window"] == "24h"]
            assert sum(each["orders"] for each in day if each["resolution"] == coarsest) == orders

        def forget():
            done = doorstep("forget", *topic_flags(stream), "--address", THEIRS, "--customer", "c1")
            assert (done.returncode, done.stderr) == (0, "")
            return done.stdout

        eventually(lambda: counted(4))
        report = forget()
        assert f"Wrote 3 tombstones to {topics.order_risk}\n" in report
        assert f"{topics.orders} keeps 3 records of theirs until retention removes them" in report
        assert "until compaction removes them, in about 7 days" in report

        def left(topic):
            return {key for key, value in stream.latest(topic).items() if value}

        def erased():
            assert left(topics.order_risk) == left(topics.open_orders) == {"kept"}
            assert left(topics.addresses_enriched) == left(topics.address_book) == {"next-door"}
            assert left(topics.address_overrides) == left(topics.order_state) == set()
            counted(1)

        eventually(erased)
        assert "tombstone" not in forget()
        stream.order("later", address_id="home", time=PLACED)
        (letter,) = consume(stream.broker, topics.dead_letters, until=len)
        assert dict(letter.headers)["doorstep.error.code"] == b"unknown_address"
        worker.check()
        assert left(topics.order_risk) == {"kept"}


def test_an_erasure_that_could_not_read_the_outputs_fails(kafka, doorstep, tmp_path):
    with Stream(kafka.address, tmp_path) as stream:
        stream.create_topics(partitions=1)
        stream.send(stream.topics.order_risk, "1", b"\0\0\0\0\1avro")
        stream.flush()
        done = doorstep("forget", *topic_flags(stream), "--address", THEIRS)
    assert (done.returncode, "with --schema-registry" in done.stderr) == (1, True)
