"""A shop's deliveries, as columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from doorstep.arrays import Array, Floats, Ints, Mask

Column = Sequence[Any] | Array

DEFAULT_LABELS = ("lost", "damaged", "fake_return")

_NUMBERS = ("lat", "lon", "accuracy_m", "time")
_LABEL, _ATTRIBUTE = "label:", "attribute:"


@dataclass(frozen=True)
class History:
    """One entry per row in every column. NaN, or None in a column of objects, means unknown."""

    address: Array  # str objects
    order_id: Array  # str objects
    lat: Floats
    lon: Floats
    accuracy_m: Floats
    time: Floats  # seconds since the epoch
    is_reference: Mask  # public address points and centroids, which are not deliveries
    labels: dict[str, Floats] = field(default_factory=dict)
    attributes: dict[str, Array] = field(default_factory=dict)  # str, float or bool objects

    @classmethod
    def of(
        cls,
        address: Column,
        *,
        order_id: Column | None = None,
        lat: Column | None = None,
        lon: Column | None = None,
        accuracy_m: Column | None = None,
        time: Column | None = None,
        is_reference: Column | None = None,
        labels: Mapping[str, Column] | None = None,
        attributes: Mapping[str, Column] | None = None,
    ) -> "History":
        """A history from lists or arrays. A column that is left out is unknown on every row."""
        rows = len(address)
        return cls(
            _objects(address, rows),
            _objects(order_id, rows),
            _numbers(lat, rows),
            _numbers(lon, rows),
            _numbers(accuracy_m, rows),
            _numbers(time, rows),
            np.zeros(rows, bool) if is_reference is None else np.asarray(is_reference, bool),
            {name: _numbers(column, rows) for name, column in (labels or {}).items()},
            {name: _objects(column, rows) for name, column in (attributes or {}).items()},
        )

    @classmethod
    def concat(cls, histories: Iterable["History"]) -> "History":
        """All the rows, in order. A label or attribute is unknown where a part lacks it."""
        parts = list(histories) or [cls.of([])]
        labels = dict.fromkeys(name for part in parts for name in part.labels)
        attributes = dict.fromkeys(name for part in parts for name in part.attributes)
        return cls(
            **{
                name: np.concatenate([getattr(part, name) for part in parts])
                for name in ("address", "order_id", *_NUMBERS, "is_reference")
            },
            labels={
                name: np.concatenate([_numbers(part.labels.get(name), len(part)) for part in parts])
                for name in labels
            },
            attributes={
                name: np.concatenate([_objects(p.attributes.get(name), len(p)) for p in parts])
                for name in attributes
            },
        )

    def __len__(self) -> int:
        return len(self.address)

    @property
    def has_point(self) -> Mask:
        return np.isfinite(self.lat) & np.isfinite(self.lon)

    def take(self, rows: Ints | Mask) -> "History":
        return History(
            self.address[rows],
            self.order_id[rows],
            self.lat[rows],
            self.lon[rows],
            self.accuracy_m[rows],
            self.time[rows],
            self.is_reference[rows],
            {name: column[rows] for name, column in self.labels.items()},
            {name: column[rows] for name, column in self.attributes.items()},
        )

    def save(self, path: Path) -> None:
        """Writes Parquet. Attributes are stored as JSON text, since one can mix types."""
        columns = {
            "address": pa.array(self.address, pa.large_string()),
            "order_id": pa.array(self.order_id, pa.large_string()),
            **{name: getattr(self, name) for name in (*_NUMBERS, "is_reference")},
            **{_LABEL + name: column for name, column in self.labels.items()},
        }
        for name, column in self.attributes.items():
            texts = [orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY) for value in column]
            columns[_ATTRIBUTE + name] = pa.array(texts, pa.string())
        pq.write_table(pa.table(columns), path, compression="zstd")

    @classmethod
    def load(cls, path: Path) -> "History":
        with pq.ParquetFile(path) as file:
            table = file.read()
        return cls(
            address=_shared_texts(table["address"]),
            order_id=_shared_texts(table["order_id"]),
            **{name: table[name].to_numpy().copy() for name in (*_NUMBERS, "is_reference")},
            labels={
                name.removeprefix(_LABEL): table[name].to_numpy().copy()
                for name in table.column_names
                if name.startswith(_LABEL)
            },
            attributes={
                name.removeprefix(_ATTRIBUTE): _from_json(table[name])
                for name in table.column_names
                if name.startswith(_ATTRIBUTE)
            },
        )


def _numbers(column: Column | None, rows: int) -> Floats:
    return np.full(rows, np.nan) if column is None else np.asarray(column, np.float64)


def _objects(column: Column | None, rows: int) -> Array:
    return np.full(rows, None, object) if column is None else np.asarray(column, object)


def _shared_texts(column: pa.ChunkedArray) -> Array:
    """Equal texts become one object, which keeps millions of repeat orders small."""
    encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    texts: Array = encoded.dictionary.to_numpy(zero_copy_only=False)[encoded.indices.to_numpy()]
    return texts


def _from_json(column: pa.ChunkedArray) -> Array:
    encoded = column.combine_chunks().dictionary_encode()
    values = np.array([orjson.loads(text) for text in encoded.dictionary.to_pylist()], object)
    chosen: Array = values[encoded.indices.to_numpy()]
    return chosen
