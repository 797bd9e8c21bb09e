"""Waits out Kafka's outages, and tells them apart from refusals that no wait will cure."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from aiokafka import errors

from doorstep.kafka.errors import RefusedError as RefusedError

T = TypeVar("T")

RETRY_AFTER_S = 0.5
TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)
REFUSALS = (
    *TOO_LARGE,
    errors.ClusterAuthorizationFailedError,
    errors.CorruptRecordException,
    errors.GroupAuthorizationFailedError,
    errors.IncompatibleBrokerVersion,
    errors.InconsistentGroupProtocolError,
    errors.InvalidSessionTimeoutError,
    errors.InvalidTopicError,
    errors.PolicyViolationError,
    errors.SaslAuthenticationFailed,
    errors.TopicAuthorizationFailedError,
    errors.UnsupportedVersionError,
)

log = logging.getLogger(__name__)
_started: dict[object, float] = {}


@contextmanager
def in_progress() -> Iterator[None]:
    """Counts toward `stalled_for` while it lasts."""
    _started[key := object()] = time.monotonic()
    try:
        yield
    finally:
        del _started[key]


def stalled_for() -> float:
    """The seconds that this process's oldest unanswered request has taken so far."""
    now = time.monotonic()
    return now - min(_started.copy().values(), default=now)


async def patiently(purpose: str, attempt: Callable[[], Awaitable[T]]) -> T:
    """Repeats `attempt` for as long as Kafka is away. `purpose` completes "Kafka refused to"."""
    with in_progress():
        while True:
            try:
                return await attempt()
            except REFUSALS as error:
                raise RefusedError(f"Kafka refused to {purpose}: {error}") from error
            except (errors.KafkaError, TimeoutError) as error:
                log.warning("waiting for Kafka", extra={"purpose": purpose, "cause": repr(error)})
                await asyncio.sleep(RETRY_AFTER_S)
