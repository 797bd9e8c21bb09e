"""Plays the shop's side of Kafka: writes its events, and reads what Doorstep makes of them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

import orjson
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from doorstep.demo.traffic import Event
from doorstep.errors import DoorstepError
from doorstep.hotspots.records import Alert, Hotspot
from doorstep.kafka import Topics
from doorstep.records import EnrichedRecord

TIMEOUT_S = 60
RECORDS_KEPT = 10_000


class Exchange:
    def __init__(self, producer: Producer, consumer: Consumer, topics: Topics) -> None:
        self._producer, self._consumer, self._topics = producer, consumer, topics
        self.sent: Counter[str] = Counter()
        self.records: dict[str, EnrichedRecord] = {}
        self.hotspots: dict[bytes | None, Hotspot] = {}
        self.alerts: list[Alert] = []

    def send(self, events: Iterable[Event]) -> None:
        for event in events:
            self._producer.produce(event.topic, event.value, event.key.encode())
            self.sent[event.topic] += 1
        if self._producer.flush(TIMEOUT_S):
            raise DoorstepError(f"Kafka took no orders for {TIMEOUT_S} s")

    def receive(self) -> None:
        for message in self._consumer.consume(RECORDS_KEPT, timeout=0):
            if message.error():
                raise DoorstepError(f"cannot read {message.topic()}: {message.error()}")
            value = orjson.loads(message.value() or b"null")
            if message.topic() == self._topics.hotspot_alerts:
                self.alerts.append(value)
            elif message.topic() == self._topics.order_risk:
                if len(self.records) < RECORDS_KEPT:
                    self.records[value["id"]] = value
            elif value:
                self.hotspots[message.key()] = value
            else:
                self.hotspots.pop(message.key(), None)

    def cells(self, window: str, resolution: int) -> list[Hotspot]:
        return [
            cell
            for cell in self.hotspots.values()
            if (cell["window"], cell["resolution"]) == (window, resolution)
        ]

    def caught_up(self) -> bool:
        """Whether all that was sent has come out. It holds only for the first 30 days."""
        counted = sum(cell["deliveries"] for cell in self.cells("30d", 7))
        return (
            len(self.records) == self.sent[self._topics.orders]
            and counted == self.sent[self._topics.deliveries]
        )


@contextmanager
def open_exchange(broker: str, topics: Topics) -> Iterator[Exchange]:
    connection = {"bootstrap.servers": broker, "log_level": 2}
    reading = {"group.id": "demo", "enable.auto.commit": False}
    producer = Producer({**connection, "enable.idempotence": True})
    with closing(Consumer({**connection, **reading})) as consumer:
        known = consumer.list_topics(timeout=TIMEOUT_S).topics
        consumer.assign(
            [
                TopicPartition(name, number, OFFSET_BEGINNING)
                for name in (topics.order_risk, topics.hotspots, topics.hotspot_alerts)
                for number in known[name].partitions
            ]
        )
        yield Exchange(producer, consumer, topics)
