"""JSON Lines and Parquet, as cells of text, so that one set of rules reads every format."""

from collections.abc import Iterator
from typing import IO, Any

import orjson

from doorstep.errors import DoorstepError
from doorstep.files.notes import Notes
from doorstep.files.rows import Rows, line_problem
from doorstep.records import Problem

_DEEPEST_FLATTENED = 3


def read_json_lines(
    lines: Iterator[str], encoding: str, batch_rows: int, notes: Notes
) -> Iterator[Rows]:
    """Batches of rows. A batch's header holds every key so far, so it can grow at its end."""
    header: dict[str, str] = {}
    batch: list[tuple[int, dict[str, str], Problem | None]] = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if len(batch) == batch_rows:
            yield _as_rows(header, batch, notes)
            batch = []
        batch.append((number, *_parse(line, encoding)))
    yield _as_rows(header, batch, notes)


def _parse(line: str, encoding: str) -> tuple[dict[str, str], Problem | None]:
    if problem := line_problem(line, encoding):
        return {}, problem
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        return {}, Problem(code="bad_row", message=f"is not one JSON object ({error.msg})")
    if not isinstance(value, dict):
        return {}, Problem(code="bad_row", message="is not one JSON object")
    return dict(_flattened(value)), None


def _as_rows(
    header: dict[str, str], batch: list[tuple[int, dict[str, str], Problem | None]], notes: Notes
) -> Rows:
    for _, cells, _ in batch:
        header.update(cells)
    if not header and (first := batch[0][2]):
        hint = "" if first["code"] == "bad_encoding" else ": `jq -c '.[]'` puts one on each line"
        raise DoorstepError(f"{notes.at(batch[0][0])} {first['message']}{hint}")
    rows = Rows(list(header))
    for number, cells, problem in batch:
        rows.add(number, [cells.get(key, "") for key in header], problem)
    return rows


def _flattened(item: dict[str, Any], prefix: str = "", depth: int = 1) -> Iterator[tuple[str, str]]:
    """Nested keys joined by dots: `{"address": {"city": ...}}` has `address.city`."""
    for key, value in item.items():
        match value:
            case str():
                yield prefix + key, value
            case {"type": "Point", "coordinates": [lon, lat, *_]}:  # GeoJSON
                yield from ((f"{prefix}{key}.lat", _text(lat)), (f"{prefix}{key}.lon", _text(lon)))
            case dict() if depth < _DEEPEST_FLATTENED:
                yield from _flattened(value, f"{prefix}{key}.", depth + 1)
            case _:
                yield prefix + key, _text(value)


def _text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    try:
        return orjson.dumps(value, default=str).decode()
    except orjson.JSONEncodeError:  # nested more deeply than orjson will write
        return "[...]"


def read_parquet(file: IO[bytes], batch_rows: int, notes: Notes) -> Iterator[Rows]:
    # Imported here because it is slow to load, and most files are text.
    import pyarrow as pa
    import pyarrow.parquet as pq

    def texts(column: pa.ChunkedArray) -> list[str]:
        if pa.types.is_timestamp(column.type):
            column = column.cast(pa.timestamp(column.type.unit))  # stored as UTC in any zone
        try:
            column = column.cast(pa.large_string())
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            return [_text(value) for value in column.to_pylist()]
        return [value or "" for value in column.to_pylist()]

    notes.unit = "row"
    done = 0
    try:
        parquet = pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)
        header = parquet.schema_arrow.empty_table().flatten().column_names
        for batch in parquet.iter_batches(batch_rows, use_threads=False):
            columns = map(texts, pa.table(batch).flatten().columns)
            cells = [list(row) for row in zip(*columns, strict=True)]
            yield Rows(header, list(range(done + 1, done + len(cells) + 1)), cells)
            done += len(cells)
    except pa.ArrowException as error:
        raise DoorstepError(f"{notes.name} is damaged Parquet: {error}") from error
    if not done:
        yield Rows(header)
