"""Workers as users run them, and a client that writes their inputs and reads their outputs."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
from collections import defaultdict
from dataclasses import fields

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from doorstep.kafka import KafkaConnection, Topics
from doorstep.kafka.admin import create_topics
from doorstep.local.process import Process

PATIENCE_S = int(os.environ.get("DOORSTEP_TEST_PATIENCE", 120))
TOPIC_FIELDS = [field for field in fields(Topics) if field.name != "namespace"]


def eventually(check, patience=PATIENCE_S, every=0.1):
    """Repeats `check` until it stops raising AssertionError, and returns what it gives."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return check()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(every)


def _end_of(client, partition):
    def ask():
        try:
            return client.get_watermark_offsets(partition, PATIENCE_S)[1]
        except KafkaException as error:
            # A topic is listed a moment before its partitions have leaders.
            raise AssertionError(error) from error

    return eventually(ask)


def unique_topics():
    prefix = f"t{uuid.uuid4().hex[:8]}"
    return Topics(prefix, **{field.name: f"{prefix}-{field.default}" for field in TOPIC_FIELDS})


class Worker(Process):
    def __init__(self, command, log, environment=None):
        super().__init__("the worker", command, log, environment=environment)

    def events(self):
        """Its log, since it was last started."""
        lines = self._output().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line[0] == "{" and line[-1] == "\n"]

    def logged(self, event):
        def find():
            self.check()
            found = [line for line in self.events() if line["event"] == event]
            assert found, f"no {event!r} in {self._output()}"
            return found[-1]

        return eventually(find)

    def get(self, path):
        url = f"http://{self.logged('ready')['listen']}{path}"
        try:
            with urllib.request.urlopen(url, timeout=PATIENCE_S) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = [sample for family in families for sample in family.samples]
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def signal(self, number):
        os.kill(self.pid, number)

    def terminate(self):
        """Sends SIGTERM and returns the exit status."""
        self.signal(signal.SIGTERM)
        return self.exit_status()

    def exit_status(self):
        status = self._child.wait(PATIENCE_S)
        self.kill()
        return status


class Stream:
    """One namespace on a broker. Its client is librdkafka, which shares no code with the worker."""

    def __init__(self, broker, folder, topics=None):
        self.broker, self.folder = broker, folder
        self.topics = topics or unique_topics()
        self.workers = []
        self.program, self.environment = ["-m", "doorstep"], None
        self._client = {"bootstrap.servers": broker, "log_level": 0}
        self._producer = self.producer()
        self._reader = self.consumer("reader")
        self._records = defaultdict(list)
        self._partitions = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
        self._reader.close()

    def producer(self, **settings):
        large = {"enable.idempotence": True, "message.max.bytes": 8_000_000, "linger.ms": 1}
        return Producer(self._client | large | settings)

    def consumer(self, group):
        # By default a full queue stops fetching for a second, and a long topic would look ended.
        quick = {"enable.auto.commit": False, "fetch.wait.max.ms": 100, "fetch.queue.backoff.ms": 5}
        return Consumer(self._client | quick | {"group.id": group})

    def create_topics(self, partitions=3):
        topics = self.topics
        inputs = (topics.address_created, topics.orders, topics.deliveries)
        create_topics(KafkaConnection(self.broker), topics, inputs, partitions)

    def flags(self):
        names = [(f"--{f.default}-topic", getattr(self.topics, f.name)) for f in TOPIC_FIELDS]
        pairs = [
            ("--broker", self.broker),
            ("--namespace", self.topics.namespace),
            ("--state-dir", self.folder / "state"),
            *names,
        ]
        return [str(part) for pair in pairs for part in pair]

    def command(self, name, bundle, *flags):
        words = [name, *(("--bundle", bundle) if bundle else ()), *self.flags(), *flags]
        return [sys.executable, *self.program, *map(str, words)]

    def start_worker(self, bundle, *flags):
        log = self.folder / f"worker-{len(self.workers)}.log"
        worker = Worker(self.command("worker", bundle, *flags), log, self.environment)
        self.workers.append(worker)
        worker.start()
        return worker

    def run(self, name, bundle, *flags):
        command = self.command(name, bundle, *flags)
        return subprocess.run(command, capture_output=True, text=True, cwd=self.folder)

    def send(self, topic, key, value, **more):
        """Queues a record. A dict is sent as JSON."""
        value = json.dumps(value) if isinstance(value, dict) else value
        self._producer.produce(topic, value, key, **more)

    def flush(self):
        assert self._producer.flush(PATIENCE_S) == 0

    def order(self, order_id, **fields):
        self.send(self.topics.orders, str(order_id), {"order_id": order_id, **fields})
        self.flush()

    def address(self, address_id, **fields):
        self.send(self.topics.address_created, address_id, {"address_id": address_id, **fields})
        self.flush()

    def partitions(self, topic):
        if not self._partitions.get(topic):
            known = self._reader.list_topics(timeout=PATIENCE_S).topics
            self._partitions[topic] = sorted(known[topic].partitions) if topic in known else []
        return [TopicPartition(topic, n, OFFSET_BEGINNING) for n in self._partitions[topic]]

    def records(self, topic):
        """All of the topic that has come so far. The first call may be too soon for any."""
        if topic not in self._records and self.partitions(topic):
            self._reader.incremental_assign(self.partitions(topic))
            self._records[topic] = []
        while batch := self._reader.consume(10_000, 0.02):
            for record in batch:
                if not record.error():
                    self._records[record.topic()].append(record)
        return self._records.get(topic, [])

    def latest(self, topic):
        """What compaction would leave: each key's last value, and None for a tombstone."""
        last = {record.key().decode(): record.value() for record in self.records(topic)}
        return {key: value and json.loads(value) for key, value in last.items()}

    def output(self, topic, key, **expected):
        """Waits until the key's last record has these fields."""

        def find():
            for worker in self.workers:
                worker.check()
            values = (e.value() for e in reversed(self.records(topic)) if e.key() == key.encode())
            record = json.loads(next(values, None) or "null")
            assert record
            assert {name: record.get(name) for name in expected} == expected
            return record

        return eventually(find)

    def check_shared(self):
        """Raises AssertionError until every worker is in the group, with partitions of its own."""
        owned = [worker.logged("assigned")["partitions"] for worker in self.workers]
        names = [name for each in owned for name in each]
        assert len(names) == len(set(names))

    def settle(self):
        """Waits until the workers have committed all the input."""
        topics = self.topics

        def committed():
            for worker in self.workers:
                worker.check()
            assert self.lag(topics.address_created, topics.orders, topics.deliveries) == 0

        eventually(committed, patience=900, every=0.5)

    def length(self, topic):
        """The offsets that a topic has used, without reading it."""
        return sum(_end_of(self._reader, each) for each in self.partitions(topic))

    def lag(self, *topics):
        """Records beyond the workers' committed offsets."""
        partitions = [partition for topic in topics for partition in self.partitions(topic)]
        group = self.consumer(self.topics.group)
        try:
            committed = group.committed(partitions, timeout=PATIENCE_S)
            ends = [_end_of(group, each) for each in committed]
        finally:
            group.close()
        return sum(end - max(0, each.offset) for each, end in zip(committed, ends, strict=True))
