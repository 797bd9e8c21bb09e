"""Each step of the two checkpoints fails in turn, on real Kafka, and another owner goes on."""

import asyncio
import shutil
from contextlib import AsyncExitStack, contextmanager

import pytest

from doorstep.agents.checkpoint.folder import claim_folder, discard
from doorstep.agents.checkpoint.snapshots import MANIFEST_KEY
from doorstep.agents.count import counting
from doorstep.agents.count.counting import Counting, open_counting
from doorstep.agents.enrich.batches import Enrichment
from doorstep.agents.enrich.follower import Follower, open_follower
from doorstep.agents.enrich.routing import Router
from doorstep.agents.enrich.scoring import Scorer
from doorstep.hotspots import Aggregator, HotspotSettings, Store
from doorstep.kafka import KafkaConnection
from doorstep.kafka.publisher import Publisher
from doorstep.kafka.reader import Reader, following, source_of
from doorstep.sources import Decoder
from tests import shop
from tests.streaming import Stream, eventually


class CrashError(Exception):
    pass


async def never_fenced():
    pass


@contextmanager
def failing(owner, name, when=lambda *_: True):
    """The method raises at the first call whose arguments satisfy `when`."""
    original = getattr(owner, name)

    def crash(self, *arguments, **named):
        if when(*arguments):
            raise CrashError
        return original(self, *arguments, **named)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(CrashError):  # noqa: PT012
        patch.setattr(owner, name, crash)
        yield


@contextmanager
def failing_halfway(ending):
    """Only half of the messages reach the broker, the first time that a topic is among them."""
    original = Publisher.publish

    async def crash(self, messages):
        if any(message.topic.endswith(ending) for message in messages):
            await original(self, messages[: len(messages) // 2])
            raise CrashError
        await original(self, messages)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(CrashError):  # noqa: PT012
        patch.setattr(Publisher, "publish", crash)
        yield


def ends_a_wait(messages):
    return messages and all(each.key and each.key.startswith(b"waiting/") for each in messages)


STEPS = {
    "reading the lookups": lambda: failing(Follower, "_apply", lambda batch: batch.records),
    "enriching": lambda: failing(Scorer, "score"),
    "publishing the outputs": lambda: failing_halfway("order-risk"),
    "ending the waits": lambda: failing(Publisher, "publish", ends_a_wait),
    "committing the offsets": lambda: failing(Relay, "commit"),
    "counting": lambda: failing(Aggregator, "apply"),
    "taking the totals": lambda: failing(Aggregator, "take_hotspots"),
    "publishing the totals": lambda: failing_halfway("hotspots"),
    "saving the fingerprint": lambda: failing(Counting, "_save_fingerprint"),
    "committing the store": lambda: failing(Store, "checkpoint"),
    "writing the snapshot": lambda: failing_halfway("snapshots"),
    "writing the manifest": lambda: failing(
        Publisher, "publish", lambda messages: messages and messages[0].key == MANIFEST_KEY
    ),
    "trimming": lambda: failing(Reader, "trim"),
}


class Relay:
    """Each `leg` is a worker that starts, does all that there is to do, and stops."""

    def __init__(self, stream, pipeline):
        self.topics, self.state = stream.topics, stream.folder / "state"
        self.connection = KafkaConnection(stream.broker)
        self.decoder = Decoder.from_settings(self.topics, {})
        self.scorer = Scorer(pipeline)
        self.committed = {}

    def commit(self, positions):
        self.committed |= positions

    def leg(self):
        with claim_folder(self.state, "relay") as folder:
            asyncio.run(self._enrich(folder))
            return asyncio.run(self._count(folder))

    async def _enrich(self, folder):
        connection, topics, decoder = self.connection, self.topics, self.decoder
        async with AsyncExitStack() as stack:
            enter = stack.enter_async_context
            reader = await enter(following(connection, decoder.topics))
            follower = await enter(
                open_follower(
                    connection,
                    decoder,
                    topics,
                    live=topics,
                    existing=[*decoder.topics, topics.address_book, topics.order_state],
                    path=folder.lookups,
                    put_override=self.scorer.put_override,
                )
            )
            enrichment = Enrichment(
                topics,
                decoder,
                follower,
                self.scorer,
                await enter(Publisher(connection)),
                lambda lookups, now: Router(topics, lookups, now, address_wait=999),
            )
            sources = [source_of(each) for each in reader.partitions]
            starts = dict.fromkeys(reader.partitions, 0) | self.committed
            async for batch in reader.read(starts, await reader.ends(reader.partitions)):
                await enrichment.process(batch.records, sources, never_fenced)
                self.commit(batch.positions)

    async def _count(self, folder):
        opened = open_counting(
            self.connection, self.topics, HotspotSettings(), folder, never_fenced
        )
        async with opened as owner:
            resumed_at = owner.position
            await owner.catch_up()
            await owner.checkpoint()
        return resumed_at


@pytest.fixture
def stream(kafka, tmp_path, monkeypatch):
    monkeypatch.setattr(counting, "SNAPSHOT_AFTER_FACTS", 20)
    with Stream(kafka.address, tmp_path) as stream:
        stream.create_topics(partitions=1)
        yield stream


def halves():
    """The first ends with an order whose address is in the second."""
    records = [each for each in shop.traffic(240, seed=3) if b"never" not in (each.payload or b"")]
    text = next(each.text for each in records if each.text)
    order = {"order_id": "patient", "address_id": "slow", "time": shop.END - 20 * shop.DAY}
    return (
        [*records[:100], shop.Record(0, "orders", "patient", order, text)],
        [
            shop.Record(0, "addresses", "slow", {"address_id": "slow", "address": text}),
            *records[100:],
        ],
    )


@pytest.mark.parametrize("step", STEPS)
def test_a_failed_step_loses_nothing_and_counts_nothing_twice(stream, pipeline, step):
    relay, (first, second) = Relay(stream, pipeline), halves()
    shop.send(stream, first)
    relay.leg()
    shop.send(stream, second)
    with STEPS[step]():
        relay.leg()
    relay.leg()
    eventually(lambda: shop.check_outputs(stream, first + second))


def test_an_owner_with_no_disk_starts_from_the_snapshot_and_not_from_the_first_fact(
    stream, pipeline, monkeypatch
):
    monkeypatch.setattr(counting, "DAY_S", 0)
    relay, (first, second) = Relay(stream, pipeline), halves()
    shop.send(stream, first)
    relay.leg()
    reader = stream.consumer("watermarks")
    start, end = reader.get_watermark_offsets(stream.partitions(stream.topics.ledger)[0])
    reader.close()
    assert start == end - 1 > 50

    shutil.rmtree(relay.state)
    shop.send(stream, second)
    assert relay.leg() == end
    eventually(lambda: shop.check_outputs(stream, first + second))


def test_counts_from_another_ledger_are_not_trusted(kafka, stream, pipeline, tmp_path):
    first, _ = halves()
    shop.send(stream, first)
    Relay(stream, pipeline).leg()
    discard(tmp_path / "state" / "relay-0" / "lookups.sqlite")
    with Stream(kafka.address, tmp_path) as remade:
        remade.create_topics(partitions=1)
        records = [each for each in shop.traffic(300, seed=4) if not each.bad]
        shop.send(remade, records)
        assert Relay(remade, pipeline).leg() == 0
        eventually(lambda: shop.check_outputs(remade, records))


def test_damaged_files_are_rebuilt(stream, pipeline):
    relay, (first, second) = Relay(stream, pipeline), halves()
    shop.send(stream, first)
    relay.leg()
    for path in relay.state.rglob("*.sqlite"):
        path.write_bytes(b"not a database" * 999)
    shop.send(stream, second)
    relay.leg()
    eventually(lambda: shop.check_outputs(stream, first + second))
