"""Waits out Kafka's outages, and tells them apart from refusals that no wait will cure."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from aiokafka import errors

from doorstep.errors import DoorstepError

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


class RefusedError(DoorstepError):
    """Kafka answered no. Its own error is the `__cause__`."""


async def patiently(purpose: str, attempt: Callable[[], Awaitable[T]]) -> T:
    """Repeats `attempt` for as long as Kafka is away. `purpose` completes "Kafka refused to"."""
    while True:
        try:
            return await attempt()
        except REFUSALS as error:
            raise RefusedError(f"Kafka refused to {purpose}: {error}") from error
        except (errors.KafkaError, TimeoutError) as error:
            log.warning("waiting for Kafka", extra={"purpose": purpose, "cause": repr(error)})
            await asyncio.sleep(RETRY_AFTER_S)
