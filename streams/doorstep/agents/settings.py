"""What a worker or a replay is told at its start."""

from dataclasses import dataclass, field
from pathlib import Path

from doorstep.hotspots import HotspotSettings
from doorstep.kafka import KafkaConnection, Topics
from doorstep.kafka.admin import DEFAULT_PARTITIONS
from doorstep.sources import Decoder


@dataclass(frozen=True)
class StreamSettings:
    """Durations are in seconds. `partitions` applies only to topics that have to be created."""

    connection: KafkaConnection
    topics: Topics
    decoder: Decoder
    hotspots: HotspotSettings = field(default_factory=HotspotSettings)
    state_dir: Path | None = None
    partitions: int = DEFAULT_PARTITIONS
    listen: tuple[str, int] | None = None
    batch_size: int = 1024
    batch_wait: float = 0.01
    address_wait: float = 300
    publish_every: float = 10
    session_timeout: float = 15
