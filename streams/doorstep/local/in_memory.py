"""librdkafka's in-memory cluster: enough Kafka for a demo, on a machine that can't run Kafka."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from confluent_kafka import Producer

TIMEOUT_S = 30


@dataclass(frozen=True)
class InMemoryKafka:
    address: str

    def check(self) -> None:
        """It lives in this process, so it can't have stopped."""


@contextmanager
def in_memory_kafka(topics: Iterable[str]) -> Iterator[InMemoryKafka]:
    # The cluster lasts as long as this client. Level 4 hides its notice that a mock is in use.
    owner = Producer({"test.mock.num.brokers": 1, "log_level": 4})
    # It has no request for creating a topic, but makes any that it is asked about.
    for topic in topics:
        owner.list_topics(topic, timeout=TIMEOUT_S)
    (broker,) = owner.list_topics(timeout=TIMEOUT_S).brokers.values()
    yield InMemoryKafka(f"{broker.host}:{broker.port}")
