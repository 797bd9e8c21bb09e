"""One worker's batch on real Kafka, with another worker's writes put at the worst moment."""

import asyncio
import json

import pytest
from aiokafka import ConsumerRecord

from doorstep.agents.enrich.batches import Enrichment
from doorstep.agents.enrich.follower import open_follower
from doorstep.agents.enrich.routing import Router
from doorstep.agents.enrich.scoring import Scorer
from doorstep.kafka import KafkaConnection
from doorstep.kafka.publisher import Publisher
from doorstep.sources import Decoder
from tests.streaming import Stream, eventually


async def process(stream, pipeline, record, before_writing):
    connection, topics = KafkaConnection(stream.broker), stream.topics
    decoder, scorer = Decoder.from_settings(topics, {}), Scorer(pipeline)
    following = open_follower(
        connection,
        decoder,
        topics,
        live=topics,
        existing=[topics.address_created, topics.address_overrides, topics.order_state],
        path=stream.folder / "lookups.sqlite",
        put_override=scorer.put_override,
    )
    pending = [before_writing]

    async def check_fence():
        while pending:
            pending.pop()()

    def new_router(lookups, now):
        return Router(topics, lookups, now, address_wait=0)

    async with following as follower, Publisher(connection) as publisher:
        enrichment = Enrichment(topics, decoder, follower, scorer, publisher, new_router)
        await enrichment.process([record], (), check_fence)


@pytest.mark.parametrize("newer", [None, "2 Oak St, Manchester, CT"], ids=["erased", "replaced"])
def test_an_override_does_not_bring_back_an_old_address(kafka, pipeline, tmp_path, newer):
    with Stream(kafka.address, tmp_path) as stream:
        topics = stream.topics
        stream.create_topics(partitions=1)
        stream.address("home", address="1 Main St, Manchester, CT")
        unpinned = ConsumerRecord(topics.address_overrides, 0, 0, 0, 0, b"home", None, 0, 4, -1, ())

        def overtake():
            change = newer and {"address_id": "home", "address": newer}
            stream.send(topics.address_created, "home", change)
            stream.send(topics.addresses_enriched, "home", newer and {"input": newer})
            stream.flush()

        asyncio.run(process(stream, pipeline, unpinned, overtake))

        def last_word():
            records = stream.records(topics.addresses_enriched)
            assert len(records) == stream.length(topics.addresses_enriched) > 1
            return records[-1].value()

        value = eventually(last_word)
        assert (value and json.loads(value)["input"]) == newer
