"""What a worker or a replay is told at its start."""

from dataclasses import dataclass, field
from pathlib import Path

from doorstep.hotspots import HotspotSettings
from doorstep.kafka import KafkaConnection, Topics
from doorstep.kafka.plan import TopicSettings
from doorstep.kafka.publisher import Encoders
from doorstep.orders.status import OPEN_FOR
from doorstep.sources import Decoder


@dataclass(frozen=True)
class StreamSettings:
    """Durations are in seconds."""

    connection: KafkaConnection
    topics: Topics
    decoder: Decoder
    hotspots: HotspotSettings = field(default_factory=HotspotSettings)
    state_dir: Path | None = None
    topic_settings: TopicSettings = field(default_factory=TopicSettings)
    output_format: str = "json"
    encoders: Encoders = field(default_factory=dict)  # filled in at the start, for that format
    listen: tuple[str, int] | None = None
    alert_webhook: str | None = field(default=None, repr=False)
    batch_size: int = 1024
    batch_wait: float = 0.01
    address_wait: float = 300
    rescore: bool = True
    rescore_for: float = OPEN_FOR
    publish_every: float = 10
    session_timeout: float = 15
