"""Turns any record of any input topic into an event."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from doorstep.errors import DoorstepError
from doorstep.events import MESSAGES, Event, Role
from doorstep.kafka.topics import Topics, check_name
from doorstep.settings import read_settings, settings_path
from doorstep.sources.dead_letters import first_timestamp
from doorstep.sources.envelopes import Headers, header_texts
from doorstep.sources.source import Source, SourceSettings

if TYPE_CHECKING:
    from doorstep.kafka.reader import Record


class Decoder:
    """Holds no state, so threads may share one."""

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self.sources = dict(sources)

    @classmethod
    def from_settings(
        cls, topics: Topics | None = None, settings: Mapping[str, Any] | None = None
    ) -> "Decoder":
        """Reads the `sources` table of `settings`, which is `doorstep.toml` by default."""
        topics = topics or Topics()
        tables = (read_settings() if settings is None else settings).get("sources", {})
        taken = {*topics.outputs, topics.address_overrides, topics.ledger, topics.redriven}
        sources: dict[str, Source] = {}
        try:
            for topic, source in _sources(tables, topics):
                if topic in sources:
                    raise DoorstepError(f"the topic {topic} is in more than one source")
                if topic in taken:
                    raise DoorstepError(f"the topic {topic} is Doorstep's own, and not a source")
                sources[topic] = source
        except DoorstepError as error:
            raise DoorstepError(f"{settings_path()}: {error}") from None
        return cls(sources)

    @property
    def topics(self) -> tuple[str, ...]:
        return tuple(self.sources)

    def topics_of(self, role: Role) -> tuple[str, ...]:
        return tuple(topic for topic, source in self.sources.items() if source.role == role)

    def role_of(self, topic: str) -> Role:
        return self.sources[topic].role

    def decode(
        self,
        topic: str,
        key: bytes | None,
        value: bytes | None,
        headers: Headers | None,
        timestamp: float,
    ) -> Event:
        """Raises `BadEvent`, whatever the bytes. `timestamp` is the record's own, in seconds."""
        texts = header_texts(headers) if headers else {}
        return self.sources[topic].decode(key, value, texts, first_timestamp(texts, timestamp))

    def decode_record(self, record: "Record") -> Event:
        """The same, for a record as aiokafka gives it."""
        seconds = record.timestamp / 1000
        return self.decode(record.topic, record.key, record.value, record.headers, seconds)


def _sources(tables: Any, topics: Topics) -> Iterator[tuple[str, Source]]:
    if not isinstance(tables, dict) or tables.keys() - MESSAGES.keys():
        expected = ", ".join(f"[[sources.{role}]]" for role in MESSAGES)
        raise DoorstepError(f"sources can only be {expected}")
    defaults = (topics.address_created, topics.orders, topics.deliveries)
    for role, default in zip(MESSAGES, defaults, strict=True):
        entries = tables.get(role, {"topic": default})
        for entry in entries if isinstance(entries, list) else [entries]:
            try:
                yield from _source(role, entry)
            except (DoorstepError, msgspec.ValidationError) as error:
                raise DoorstepError(f"in [[sources.{role}]], {error}") from None


def _source(role: Role, entry: Any) -> Iterator[tuple[str, Source]]:
    if isinstance(entry, dict):
        entry = {name.replace("-", "_"): value for name, value in entry.items()}
    settings = msgspec.convert(entry, SourceSettings)
    source = Source(role, settings)
    for topic in [settings.topic] if isinstance(settings.topic, str) else settings.topic:
        check_name(topic, "topic")
        yield topic, source
