"""Public address points and postcode centroids, read in Arrow batches in constant memory."""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from doorstep.arrays import Floats
from doorstep.earth import to_xyz
from doorstep.errors import DoorstepError
from doorstep.files import FileSettings, Notes, notes_on
from doorstep.files.columns import address_header_score
from doorstep.files.formats import opened, rows_of, text_pieces
from doorstep.files.formats.lines import bounded_lines
from doorstep.files.formats.parquet import open_parquet
from doorstep.files.orders import as_orders, explaining_no_header
from doorstep_training.history import History
from doorstep_training.reading.references.any_file import from_orders
from doorstep_training.reading.references.geonames import is_geonames, read_geonames
from doorstep_training.reading.references.nad import from_nad, is_nad
from doorstep_training.reading.references.overture import from_geojson, is_overture, read_geoparquet
from doorstep_training.reading.references.points import BATCH_ROWS, REFERENCE_SCHEMA

__all__ = ["REFERENCE_SCHEMA", "as_history", "read_references"]

CENTROID_ACCURACY_M = (1_000.0, 25_000.0)
# Publishers write UTF-8 with fixed columns, so the history's flags don't apply.
_SETTINGS = FileSettings(
    advice="a --reference is an Overture, National Address Database, OpenAddresses or GeoNames "
    "file as published, or UTF-8 with the headers address, lat and lon"
)


def read_references(paths: Iterable[Path]) -> Iterator[pa.RecordBatch]:
    """Batches of `REFERENCE_SCHEMA`. What was skipped goes to stderr."""
    for path in map(Path, paths):
        notes = notes_on(path)
        rows, centroids = 0, []
        for batch in _batches(path, notes):
            rows += len(batch)
            is_centroid = pc.is_nan(batch["accuracy_m"])
            if is_centroid.true_count:
                centroids.append(batch.filter(is_centroid))
                batch = batch.filter(pc.invert(is_centroid))
            if len(batch):
                yield batch
        if not rows:
            raise DoorstepError(f"{notes.name} has no usable rows{notes.first_complaint()}")
        if centroids:
            table = pa.Table.from_batches(centroids)
            spacing = _spacing(table["lat"].to_numpy(), table["lon"].to_numpy())
            table = table.drop_columns("accuracy_m").append_column("accuracy_m", [spacing])
            yield from table.to_batches(BATCH_ROWS)
        notes.report()


def as_history(batches: Iterable[pa.RecordBatch]) -> History:
    """The points as rows that are marked as references. Each costs a Python string."""
    return History.concat(
        History.of(
            batch["address"].to_pylist(),
            country=[country or None for country in batch["country"].to_pylist()],
            is_reference=np.ones(len(batch), bool),
            **{name: batch[name].to_numpy() for name in ("lat", "lon", "accuracy_m")},
        )
        for batch in batches
    )


def _batches(path: Path, notes: Notes) -> Iterator[pa.RecordBatch]:
    with opened(path, notes) as content, explaining_no_header(_SETTINGS):
        if content.kind == "text" and is_geonames(content.file.peek(512)):
            yield from read_geonames(bounded_lines(text_pieces(content.file, _SETTINGS)), notes)
            return
        if content.kind == "parquet":
            with open_parquet(content.file, notes) as parquet:
                if is_overture(parquet.schema_arrow.names):
                    notes.say("read as Overture's addresses")
                    yield from read_geoparquet(parquet, notes)
                    return
        batches = rows_of(content, _score, _SETTINGS, BATCH_ROWS, notes)
        first = next(batches)
        batches = chain([first], batches)
        if is_nad(first.header):
            notes.say("read as the National Address Database")
            yield from (from_nad(rows, notes) for rows in batches)
        else:
            read = from_geojson if is_overture(first.header) else from_orders
            yield from (read(orders, notes) for orders in as_orders(batches, _SETTINGS, notes))


def _score(cells: list[str]) -> int:
    """NAD's header outranks its rows, where a street's type can be the cell `Street`."""
    return sys.maxsize if is_nad(cells) else address_header_score(cells, {})


def _spacing(lat: Floats, lon: Floats) -> Floats:
    """A postcode reaches about as far as the next centroid: near in a city, far in the country."""
    from scipy.spatial import KDTree  # slow to load, and few runs have centroids

    places = to_xyz(lat, lon)
    distances, _ = KDTree(np.unique(places, axis=0)).query(places, k=2)
    spacing: Floats = np.clip(distances[:, 1], *CENTROID_ACCURACY_M).round(-2)
    return spacing
