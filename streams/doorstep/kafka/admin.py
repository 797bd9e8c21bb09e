"""Creates the topics that are missing, each with the retention that its job needs."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from doorstep.errors import DoorstepError
from doorstep.kafka import KafkaConnection, Topics
from doorstep.kafka.reader import Reader, open_reader

DEFAULT_PARTITIONS = 6
DAY_MS = 86_400_000
ORDER_STATE_DAYS = 60
# Without a deadline, Kafka never compacts a quiet topic, and an erased address would stay in it.
COMPACTED = {"cleanup.policy": "compact", "max.compaction.lag.ms": 7 * DAY_MS}
# Trimmed by the ledger's owner, and only behind a complete snapshot.
KEPT = {"cleanup.policy": "delete", "retention.ms": -1, "retention.bytes": -1, "segment.ms": DAY_MS}
# For topics that hold other people's records whole, including those refused for their size.
ROOMY = {"max.message.bytes": 32 * 2**20}

Settings = Mapping[str, object]


class Cluster(NamedTuple):
    id: str
    topics: frozenset[str]


def create_topics(
    connection: KafkaConnection,
    topics: Topics,
    inputs: Iterable[str] = (),
    partitions: int = DEFAULT_PARTITIONS,
) -> None:
    """The outputs, the internal topics, the overrides and `inputs`. None is ever altered."""
    asyncio.run(prepare_topics(connection, topics, [*inputs, topics.address_overrides], partitions))


async def prepare_topics(
    connection: KafkaConnection, topics: Topics, inputs: Iterable[str], partitions: int
) -> Cluster:
    """The same inside an event loop, with the overrides only if they are among `inputs`."""
    wanted = _own_topics(topics, partitions)
    for name in inputs:
        wanted[name] = (1, COMPACTED) if name == topics.address_overrides else (partitions, {})
    async with open_reader(connection) as reader:
        existing = await reader.topics()
        cluster = await reader.admin.describe_cluster()
        # aiokafka can't leave the replication factor to the broker.
        copies = min(3, len(cluster["brokers"]))
        missing = [
            NewTopic(name, count, copies, topic_configs={k: str(v) for k, v in settings.items()})
            for name, (count, settings) in wanted.items()
            if name not in existing
        ]
        if missing:
            await _create(reader.admin, missing)
            await _until_served(reader, {topic.name for topic in missing})
    return Cluster(str(cluster.get("cluster_id")), frozenset({*existing, *wanted}))


def _own_topics(topics: Topics, partitions: int) -> dict[str, tuple[int, Settings]]:
    expiring = {"cleanup.policy": "compact,delete", "retention.ms": ORDER_STATE_DAYS * DAY_MS}
    letters = {"cleanup.policy": "delete", "retention.ms": 14 * DAY_MS}
    return {
        topics.addresses_enriched: (partitions, COMPACTED),
        topics.order_risk: (partitions, COMPACTED),
        topics.hotspots: (1, COMPACTED | {"segment.ms": DAY_MS // 24}),
        topics.hotspot_alerts: (1, COMPACTED),
        topics.dead_letters: (1, letters | ROOMY),
        topics.ledger: (1, KEPT),
        topics.snapshots: (1, KEPT),
        topics.address_book: (1, COMPACTED),
        topics.order_state: (1, COMPACTED | expiring | ROOMY),
        topics.open_orders: (1, COMPACTED | expiring | {"retention.ms": 14 * DAY_MS}),
        # Every worker reads it whole at its start, and Kafka never compacts the newest segment.
        topics.signals: (1, COMPACTED | {"segment.ms": DAY_MS // 24, "segment.bytes": 2**26}),
        topics.alert_status: (1, COMPACTED | {"segment.ms": DAY_MS // 24}),
    }


async def _until_served(reader: Reader, names: set[str]) -> None:
    """The brokers hear of a new topic a moment after its creation is confirmed."""
    while {partition.topic for partition in await reader.spans(names)} != names:
        await asyncio.sleep(0.1)


async def _create(admin: AIOKafkaAdminClient, missing: list[NewTopic]) -> None:
    response = await admin.create_topics(missing)
    for name, code, reason in response.topic_errors:
        # Workers that start together race to create the same topics.
        if code not in (errors.NoError.errno, errors.TopicAlreadyExistsError.errno):
            cause = reason or errors.for_code(code).message
            raise DoorstepError(f"cannot create the topic {name}: {cause}")
