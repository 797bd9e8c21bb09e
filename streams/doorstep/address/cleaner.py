"""Cleans a batch of addresses."""

import re
from collections.abc import Sequence
from pathlib import Path

import orjson

from doorstep.address.result import Address, Step
from doorstep.arrays import RunModel

MAX_LENGTH = 1000
_US = re.compile(
    r"(?P<number>\d\S*) (?P<street>[^,]+?)(?: (?P<unit>(?:Apt |Unit |#)\w+))?, (?P<city>[^,]+), "
    r"(?P<state>[A-Z]{2})(?: (?P<postcode>\d{5}))?",
    re.IGNORECASE,
)
_OTHER = re.compile(
    r"(?:(?P<number>[^, ]*\d[^, ]*), )?(?:(?P<street>[^,]*Road), )?(?:(?P<locality>.+), )?"
    r"(?P<city>.*?)(?:,? (?P<postcode>\d{6}))?",
    re.DOTALL,
)


class Cleaner:
    def __init__(self, cities: set[str]) -> None:
        self.cities = cities

    @classmethod
    def empty(cls) -> "Cleaner":
        return cls(set())

    @classmethod
    def load(cls, folder: Path) -> "Cleaner":
        return cls(set(orjson.loads((folder / "cities.json").read_bytes())))

    def clean(
        self, texts: Sequence[str], order_model: RunModel | None = None, trace: bool = False
    ) -> list[Address]:
        return [self._clean(text, trace) for text in texts]

    def _clean(self, text: str, trace: bool) -> Address:
        tidy = " ".join(text.split())
        match = _US.fullmatch(tidy) or _OTHER.fullmatch(tidy)
        assert match
        parts = {name: value.title() for name, value in match.groupdict().items() if value}
        if "state" in parts:
            parts["state"] = parts["state"].upper()
        known = parts.get("city", "") in self.cities
        key = " ".join(value for name, value in parts.items() if name != "unit").lower()
        steps = (Step("components", str(parts)),) if trace else ()
        country = "US" if match.re is _US else "IN"
        findings = () if known else ("unknown_area",)
        return Address(text, country, parts, tidy, [], findings, key, known, steps)
