"""Makes every consumer, producer and admin client.

It uses private parts of aiokafka, which is why that is pinned. Each use mends a fault that a test
in `tests/kafka` brings about:

    _FailoverClient     a broker is frozen, or all have moved       test_cluster, test_clients
    _BrokerConnection   a login ends or is refused, or TLS hangs    test_managed, test_clients
    _Consumer           a small batch expands to gigabytes          test_fetching
    _FetchResult        a fetch that is half read stays in memory   test_fetching
    _MetadataV8         a right is missing, which would show late   test_managed
"""

import asyncio
import logging
import math
import random
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.abc import AbstractTokenProvider
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.client import AIOKafkaClient, ConnectionGroup
from aiokafka.conn import AIOKafkaConnection, CloseReason
from aiokafka.consumer import fetcher
from aiokafka.errors import KafkaConnectionError, KafkaError, SaslAuthenticationFailed
from aiokafka.protocol.admin import SaslAuthenticateRequest
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.metadata import MetadataRequest, MetadataResponse_v5
from aiokafka.protocol.types import Array, Boolean, Int16, Int32, Schema, String

from doorstep.common.errors import DoorstepError
from doorstep.kafka.batches import Batches
from doorstep.kafka.connection import KafkaConnection
from doorstep.kafka.tokens import TokenCache

# Azure drops a connection that has been idle for 240 s, and tells neither end.
IDLE_MS = 180_000
# `getmany` stops at the record that takes it past this.
POLL_BYTES = 16 * 2**20
# A request that has taken this long is reason to ask whether its broker is still in the cluster.
SLOW_S = 2
# How long one broker has to give metadata before the next is asked as well.
HEDGE_S = 1
# The share of a session after which a connection is replaced. It is past the token's own renewal.
RECONNECT_AT = 0.9
FAILURES = (OSError, KafkaError, DoorstepError)

log = logging.getLogger(__name__)


def new_consumer(connection: KafkaConnection, **options: Any) -> AIOKafkaConsumer:
    """It reads committed records only, and commits nothing by itself."""
    defaults = {
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "isolation_level": "read_committed",
        "fetch_max_bytes": POLL_BYTES,
    }
    # aiokafka's fetcher makes these two by name, and has no setting for either.
    fetcher.MemoryRecords, fetcher.FetchResult = Batches, _FetchResult
    consumer = _Consumer(**defaults | options)
    consumer._client = _FailoverClient(connection, consumer._client)
    return consumer


def new_producer(connection: KafkaConnection, **options: Any) -> AIOKafkaProducer:
    producer = AIOKafkaProducer(**options)
    producer.client = producer._sender.client = _FailoverClient(connection, producer.client)
    return producer


def new_admin(connection: KafkaConnection, **options: Any) -> AIOKafkaAdminClient:
    admin = AIOKafkaAdminClient(**options)
    admin._client = _FailoverClient(connection, admin._client)
    return admin


async def greet(connection: KafkaConnection, host: str, port: int) -> None:
    """Asks one broker for metadata, and raises the cause that aiokafka's own start would hide."""
    await _BrokerConnection(connection, host, port).ask_once(MetadataRequest([]))


async def metadata_with_rights(admin: AIOKafkaAdminClient, topics: list[str]) -> dict[str, Any]:
    """Unlike `describe_topics`, it creates no topic, and says what this login may do with each."""
    try:
        response = await admin._send_request(_MetadataV8(topics))
    except NotImplementedError:
        response = await admin._send_request(MetadataRequest(topics, False))
    return dict(response.to_object())


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, cache: TokenCache) -> None:
        self.cache = cache

    async def token(self) -> str:
        return await asyncio.to_thread(self.cache.get)

    def extensions(self) -> dict[str, str]:
        return dict(self.cache.issuer.extensions)


class _BrokerConnection(AIOKafkaConnection):  # type: ignore[misc]
    """Knows when its login ends. aiokafka can't log in again, and the broker would hang up."""

    def __init__(self, connection: KafkaConnection, host: str, port: int, **options: Any) -> None:
        super().__init__(
            host,
            port,
            security_protocol=connection.protocol,
            ssl_context=connection.ssl_context,
            sasl_mechanism=connection.mechanism,
            sasl_oauth_token_provider=connection.tokens and _TokenProvider(connection.tokens),
            sasl_plain_username=connection.sasl_username,
            sasl_plain_password=connection.sasl_password,
            **options,
        )
        self.replace_at = math.inf

    async def ask_once(self, request: Any) -> Any:
        try:
            await self.connect()
            return await self.send(request)
        finally:
            self.abort()

    def send(self, request: Any, expect_response: bool = True) -> Any:
        reply = super().send(request, expect_response)
        return self._logged_in(reply) if isinstance(request, SaslAuthenticateRequest) else reply

    def close(self, reason: CloseReason | None = None, exc: Exception | None = None) -> Any:
        """Without TLS's farewell, for which asyncio would keep the socket open up to 30 s."""
        if self._writer is not None:
            self._writer.transport.abort()
        return super().close(reason, exc)

    def abort(self) -> None:
        self.close(CloseReason.SHUTDOWN)

    async def _logged_in(self, reply: Awaitable[Any]) -> Any:
        response = await reply
        # A refused token is answered with a challenge (RFC 7628), which aiokafka takes for a yes.
        if self._sasl_mechanism == "OAUTHBEARER" and b'"status"' in response.sasl_auth_bytes:
            self._sasl_oauth_token_provider.cache.discard()
            raise SaslAuthenticationFailed("the token was refused")
        if lifetime_ms := getattr(response, "session_lifetime_ms", 0):
            self.replace_at = time.monotonic() + RECONNECT_AT * lifetime_ms / 1000
        return response


class _FailoverClient(AIOKafkaClient):  # type: ignore[misc]
    """Leaves a frozen broker behind.

    aiokafka's waits 40 s for each request, makes one connection at a time, and asks brokers for
    metadata one after another, so a single frozen broker stops it for minutes. Here a slow request
    sends the client to the other brokers for metadata. Once the cluster has fenced the silent one,
    which takes 9 s by default, all that waits for it fails and is retried.
    """

    _sync_task: asyncio.Task[None] | None

    def __init__(self, connection: KafkaConnection, replaced: AIOKafkaClient) -> None:
        """aiokafka's consumer, producer and admin client each make a client, and take none."""
        super().__init__(
            loop=replaced._loop,
            bootstrap_servers=connection.servers,
            client_id=replaced._client_id,
            metadata_max_age_ms=min(replaced._metadata_max_age_ms, IDLE_MS),
            request_timeout_ms=replaced._request_timeout_ms,
            retry_backoff_ms=replaced._retry_backoff * 1000,
        )
        self.cluster = replaced.cluster
        self._open = partial(
            _BrokerConnection,
            connection,
            client_id=self._client_id,
            request_timeout_ms=self._request_timeout_ms,
            max_idle_ms=IDLE_MS,
            on_close=self._on_connection_closed,
        )
        self._connecting: dict[tuple[int, ConnectionGroup], asyncio.Task[None]] = {}
        self._warned_at = -math.inf

    async def bootstrap(self) -> None:
        metadata = await _first_answer(self._bootstrap_attempts(MetadataRequest([])))
        if metadata is None:
            raise KafkaConnectionError(f"no answer from {', '.join(self._bootstrap_servers)}")
        self.cluster.update_metadata(metadata)
        if self._sync_task is None:
            self._sync_task = asyncio.create_task(self._md_synchronizer())

    async def close(self) -> None:
        tasks = [*self._connecting.values(), *filter(None, [self._sync_task])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for connection in self._conns.values():
            connection.abort()
        await super().close()

    async def send(self, node_id: int, request: Any, **options: Any) -> Any:
        with self._watching():
            return await super().send(node_id, request, **options)

    async def _get_conn(
        self, node_id: int, *, group: ConnectionGroup = ConnectionGroup.DEFAULT
    ) -> _BrokerConnection | None:
        key = node_id, group
        connection: _BrokerConnection | None = self._conns.get(key)
        if connection and connection.connected():
            if time.monotonic() < connection.replace_at or connection._requests:
                return connection
            connection.abort()
        if key not in self._connecting:
            self._connecting[key] = task = asyncio.create_task(self._connect_to(*key))
            task.add_done_callback(lambda _: self._connecting.pop(key))
        with self._watching():
            await asyncio.wait([self._connecting[key]])
        connection = self._conns.get(key)
        return connection if connection and connection.connected() else None

    async def _connect_to(self, node_id: int, group: ConnectionGroup) -> None:
        if broker := self.cluster.broker_metadata(node_id):
            with self._logging_failure(broker.host, broker.port):
                await (connection := self._open(broker.host, broker.port)).connect()
                self._conns[node_id, group] = connection
                return
        self.force_metadata_update()

    @contextmanager
    def _logging_failure(self, host: str, port: int) -> Iterator[None]:
        """aiokafka retries many requests without end, and would never show a refused login."""
        try:
            yield
        except FAILURES as error:
            if time.monotonic() - self._warned_at > 10:
                self._warned_at = time.monotonic()
                details = {"broker": f"{host}:{port}", "cause": repr(error)}
                log.warning("cannot connect to a broker", extra=details)

    async def _metadata_update(self, cluster_metadata: Any, topics: Iterable[str] | None) -> bool:
        request = MetadataRequest(list(topics) if topics else None)
        nodes = [broker.nodeId for broker in self.cluster.brokers()]
        attempts = [
            partial(self._ask_node, each, request) for each in random.sample(nodes, len(nodes))
        ]
        # Every broker may have moved, as after a restart on Kubernetes.
        metadata = await _first_answer([*attempts, *self._bootstrap_attempts(request)])
        if metadata is None:
            cluster_metadata.failed_update(None)
            await asyncio.sleep(self._retry_backoff)
            return False
        cluster_metadata.update_metadata(metadata)
        self._leave_fenced_brokers()
        return True

    def _bootstrap_attempts(self, request: Any) -> list[Callable[[], Awaitable[Any]]]:
        async def ask(host: str, port: int) -> Any:
            with self._logging_failure(host, port):
                return await self._open(host, port).ask_once(request)

        return [partial(ask, host, port) for host, port, _ in self.hosts]

    async def _ask_node(self, node_id: int, request: Any) -> Any:
        connection = await self._get_conn(node_id)
        return connection and await connection.send(request)

    def _leave_fenced_brokers(self) -> None:
        live = {broker.nodeId for broker in self.cluster.brokers()}
        for (node_id, _), connection in self._conns.items():
            if node_id not in live:
                connection.abort()
        for (node_id, _), task in self._connecting.items():
            if node_id not in live:
                task.cancel()

    @contextmanager
    def _watching(self) -> Iterator[None]:
        timer: asyncio.TimerHandle

        def look() -> None:
            nonlocal timer
            self.force_metadata_update()
            timer = self._loop.call_later(SLOW_S, look)

        timer = self._loop.call_later(SLOW_S, look)
        try:
            yield
        finally:
            timer.cancel()


async def _first_answer(attempts: list[Callable[[], Awaitable[Any]]]) -> Any:
    """The first usable metadata. Each attempt starts when the last is slow or fails."""

    async def run(attempt: Callable[[], Awaitable[Any]]) -> Any:
        with suppress(*FAILURES):
            return await attempt()

    running: set[asyncio.Task[Any]] = set()
    try:
        while attempts or running:
            if attempts:
                running.add(asyncio.create_task(run(attempts.pop(0))))
            done, running = await asyncio.wait(
                running, timeout=HEDGE_S if attempts else None, return_when=asyncio.FIRST_COMPLETED
            )
            for task in done:
                if (metadata := task.result()) and metadata.brokers:
                    return metadata
        return None
    finally:
        for task in running:
            task.cancel()


_bytes_left: ContextVar[float] = ContextVar("bytes_left", default=math.inf)


class _Consumer(AIOKafkaConsumer):  # type: ignore[misc]
    """Bounds a poll by its size after decompression. aiokafka's counts records alone."""

    async def getmany(self, *partitions: TopicPartition, **limits: Any) -> Any:
        token = _bytes_left.set(POLL_BYTES)
        try:
            fetched = await super().getmany(*partitions, **limits)
            # A partition of huge records goes to the back, so that it can't starve the others.
            if _bytes_left.get() <= 0 and (last := [*fetched][-1]) in self._fetcher._records:
                self._fetcher._records.move_to_end(last)
            return fetched
        finally:
            _bytes_left.reset(token)


class _FetchResult(fetcher.FetchResult):  # type: ignore[misc]
    _partition_records: Any

    def __init__(self, partition: TopicPartition, **parts: Any) -> None:
        super().__init__(partition, **parts)
        self._unread = self._partition_records._records_iterator

    def __del__(self) -> None:
        # The generator and the fetched bytes hold each other, and a worker seldom collects garbage.
        self._unread.close()

    def getall(self, max_records: int | None = None) -> list[Any]:
        records: list[Any] = []
        left = _bytes_left.get()
        if left <= 0 or not self.check_assignment(self._topic_partition) or not self.has_more():
            return records
        has_more = False
        for record in self._partition_records:
            records.append(record)
            left -= record.serialized_key_size + record.serialized_value_size
            for name, value in record.headers:
                left -= len(name) + len(value or b"")
            if has_more := left <= 0 or len(records) == max_records:
                break
        self._update_position()
        _bytes_left.set(left)
        if not has_more:
            self._partition_records = None
        return records


class _ResponseV8(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 3, 8
    _PARTITIONS = Array(
        ("error_code", Int16),
        *((name, Int32) for name in ("partition", "leader", "leader_epoch")),
        *((name, Array(Int32)) for name in ("replicas", "isr", "offline_replicas")),
    )
    _TOPICS = Array(
        ("error_code", Int16),
        ("topic", String("utf-8")),
        ("is_internal", Boolean),
        ("partitions", _PARTITIONS),
        ("authorized_operations", Int32),
    )
    _V5 = MetadataResponse_v5.SCHEMA
    SCHEMA = Schema(
        *zip(_V5.names[:-1], _V5.fields[:-1], strict=True),
        ("topics", _TOPICS),
        ("cluster_authorized_operations", Int32),
    )


class _RequestV8(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, RESPONSE_TYPE = 3, 8, _ResponseV8
    SCHEMA = Schema(
        ("topics", Array(String("utf-8"))),
        *((name, Boolean) for name in ("create_topics", "cluster_rights", "topic_rights")),
    )


class _MetadataV8(Request[_RequestV8]):  # type: ignore[misc]
    """The first version that gives the rights. aiokafka stops at version 5."""

    API_KEY = 3

    def __init__(self, topics: list[str]) -> None:
        self._topics = topics

    def build(self, request_struct_class: type[_RequestV8]) -> _RequestV8:
        return request_struct_class(self._topics, False, False, True)
