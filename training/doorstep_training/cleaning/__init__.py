"""Learns the cleaner from the raw text of a history."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import orjson

from doorstep.address import Cleaner


@dataclass(frozen=True)
class CleaningSettings:
    order_size: str = "small"


def learn_cleaner(
    counts: Mapping[str, int],
    out: Path,
    *,
    seed: int = 0,
    effort: float = 1.0,
    device: str = "cpu",
    reuse: Path | None = None,
    settings: CleaningSettings | None = None,
) -> None:
    cities = {found.components.get("city", "") for found in Cleaner.empty().clean(list(counts))}
    (out / "address").mkdir(parents=True, exist_ok=True)
    (out / "address" / "cities.json").write_bytes(orjson.dumps(sorted(cities)))
