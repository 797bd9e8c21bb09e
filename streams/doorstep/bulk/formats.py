"""Enriched records as text."""

import io
from collections.abc import Sequence
from typing import Any

import orjson

from doorstep.files.spreadsheet import write_rows

_PREFIX = "doorstep_"
_GEOCODE_FIELDS = ("lat", "lon", "precision", "radius_m", "h3")


class JsonLinesFormat:
    def preamble(self) -> str:
        return ""

    def text(self, records: Sequence[Any], cells: Sequence[list[str]]) -> str:
        lines = (orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE) for record in records)
        return b"".join(lines).decode()


class CsvFormat:
    """The input's columns, then ours. Ours from an earlier run are replaced."""

    def __init__(self, header: Sequence[str], labels: Sequence[str]) -> None:
        risk = ["risk_tier", *(f"score_{label}" for label in labels), "risk_reasons"]
        self._ours = [
            *("standardized", "verdict", "reasons", *_GEOCODE_FIELDS),
            *(risk if labels else []),
            "error",
        ]
        names = [_PREFIX + name for name in self._ours]
        self._kept = [position for position, name in enumerate(header) if name not in names]
        self._header = [header[position] for position in self._kept] + names

    def preamble(self) -> str:
        return _as_csv([self._header])

    def text(self, records: Sequence[Any], cells: Sequence[list[str]]) -> str:
        return _as_csv(
            [
                [row[position] for position in self._kept] + self._cells(record)
                for record, row in zip(records, cells, strict=True)
            ]
        )

    def _cells(self, record: dict[str, Any]) -> list[str]:
        if error := record.get("error"):
            values = {"error": f"{error['code']}: {error['message']}"}
        else:
            values = record | {"reasons": " ".join(record["reasons"])} | (record["geocode"] or {})
        if risk := record.get("risk"):
            values |= {f"score_{label}": score for label, score in risk["scores"].items()}
            values["risk_tier"] = risk["tier"]
            values["risk_reasons"] = " | ".join(reason["text"] for reason in risk["reasons"])
        return [str(values.get(name, "")) for name in self._ours]


def _as_csv(rows: Sequence[Sequence[str]]) -> str:
    text = io.StringIO()
    write_rows(text, rows)
    return text.getvalue()
