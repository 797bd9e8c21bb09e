import asyncio
import gc
import tracemalloc
from collections import Counter

import pytest
from aiokafka import TopicPartition
from confluent_kafka import Producer

from doorstep.kafka import KafkaConnection
from doorstep.kafka.batches import RECORD_BYTES
from doorstep.kafka.clients import POLL_BYTES, new_consumer
from doorstep.kafka.reader import following
from doorstep.kafka.topics import TRUNCATED
from tests.shop_records import consume, create
from tests.streaming import unique_topics

MB = 2**20


def fill(broker, codec, records, partitions=1):
    """As few batches as librdkafka can make of them."""
    topic = unique_topics().orders
    create(broker, topic, partitions=partitions)
    huge = {"message.max.bytes": 900 * MB, "batch.size": 900 * MB, "linger.ms": 60_000}
    producer = Producer({"bootstrap.servers": broker, "compression.type": codec, **huge})
    producer.list_topics(topic)
    for number, (partition, value) in enumerate(records):
        producer.produce(
            topic, value, str(number), partition, timestamp=1000 + number, headers={"a": "b"}
        )
    assert producer.flush(120) == 0
    return topic


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
@pytest.mark.parametrize("size", [10, 200_000])
def test_every_codec_gives_the_same_records_whole_or_one_at_a_time(kafka, codec, size):
    values = [bytes([number]) * size for number in range(4 if codec == "none" else 12)] + [None]
    records = consume(kafka.address, fill(kafka.address, codec, [(0, each) for each in values]))
    assert [(r.offset, r.key, r.value, r.timestamp, r.headers) for r in records] == [
        (number, b"%d" % number, value, 1000 + number, (("a", b"b"),))
        for number, value in enumerate(values)
    ]


def test_a_record_too_large_to_hold_is_cut_and_its_neighbours_are_not(kafka):
    values = [b"before", b"x" * (RECORD_BYTES + 1), b"after"]
    records = consume(kafka.address, fill(kafka.address, "zstd", [(0, each) for each in values]))
    assert [record.value for record in records] == [b"before", b"", b"after"]
    cut = records[1]
    assert (cut.offset, cut.key, cut.timestamp, cut.headers) == (
        1,
        b"1",
        1001,
        ((TRUNCATED, b"true"),),
    )


def test_a_small_batch_that_expands_hugely_is_held_in_parts_and_starves_no_other(kafka):
    large = b"x" * 2 * MB
    topic = fill(kafka.address, "zstd", [*[(0, large)] * 100, (1, b"good")], partitions=2)

    async def polls():
        async with new_consumer(KafkaConnection(kafka.address)) as consumer:
            consumer.assign([TopicPartition(topic, 0), TopicPartition(topic, 1)])
            seen = []
            while len(seen) < 101:
                fetched = await consumer.getmany(timeout_ms=1000, max_records=1000)
                seen += [record.partition for records in fetched.values() for record in records]
                await asyncio.sleep(0.2)
            return seen

    tracemalloc.start()
    seen = asyncio.run(polls())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5 * POLL_BYTES < 100 * len(large)
    assert seen.index(1) < 90


def test_a_fetch_that_is_left_half_read_is_freed_without_a_garbage_collection(kafka):
    partition = TopicPartition(fill(kafka.address, "none", [(0, b"x" * 1000)] * 500), 0)

    async def growth():
        async with new_consumer(KafkaConnection(kafka.address)) as consumer:
            consumer.assign([partition])
            sizes = []
            for _ in range(20):
                consumer.seek(partition, 0)
                assert await consumer.getmany(timeout_ms=30_000, max_records=1)
                sizes.append(tracemalloc.get_traced_memory()[0])
            return sizes[-1] - sizes[0]

    gc.disable()
    tracemalloc.start()
    try:
        assert asyncio.run(growth()) < 2 * MB
    finally:
        tracemalloc.stop()
        gc.enable()


def limited_read(broker, lengths):
    """How many records each partition gives to a read of 400."""
    records = [(at, b"x" * 100) for at, length in enumerate(lengths) for _ in range(length)]
    topic = fill(broker, "none", records, partitions=len(lengths))

    async def counts():
        async with following(KafkaConnection(broker), [topic]) as reader:
            starts, ends = dict.fromkeys(reader.partitions, 0), await reader.ends(reader.partitions)
            batches = reader.read(starts, ends, size=300, at_most=400)
            return Counter([each.partition async for batch in batches for each in batch.records])

    found = asyncio.run(counts())
    return [found[at] for at in range(len(lengths))]


def test_a_limited_read_of_a_backlog_moves_every_partition(kafka):
    assert limited_read(kafka.address, [500] * 4) == [100] * 4


def test_a_busy_partition_gets_the_share_that_quiet_ones_leave(kafka):
    assert limited_read(kafka.address, [2, 350, 2, 2]) == [2, 350, 2, 2]
