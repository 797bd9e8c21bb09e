"""JSON Lines and JSON arrays, as cells of text, so that one set of rules reads every format."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import orjson

from doorstep.common.errors import DoorstepError
from doorstep.files.formats.lines import MAX_LINE_LENGTH, bounded_lines, line_problem, take_text
from doorstep.files.formats.rows import (
    CELL_SIZE,
    MAX_BATCH_SIZE,
    MAX_COLUMNS,
    HeaderScore,
    Rows,
    as_cell,
    too_many_columns,
)
from doorstep.files.notes import Notes
from doorstep.files.settings import FileSettings
from doorstep.files.vocabulary import WORDS, header_key
from doorstep.records import Problem

_DEEPEST_FLATTENED = 3
# The file's first keys are in every batch's header. Later ones are only in the batches that use
# them, since an export keyed by product has new keys on every row.
_LASTING_KEYS = 512
_CHUNK_LENGTH = 1_000_000
_LISTS_TRIED = 20
_ARRAY = re.compile(r"\ufeff?\s*\[\s*(?:[{\]\"]|$)")
_NAMED_LIST = re.compile(r'("[^"\\]{1,100}")\s*:\s*\[\s*(?=\{)')
_EMPTY_LIST = re.compile(r'("[^"\\]{1,100}")\s*:\s*\[\s*\]')
_BETWEEN_ITEMS = re.compile(r"[\s,\ufeff]*")
_LINES_OF_AN_ADDRESS = ("street", "address", "lines")
_DECODER = json.JSONDecoder(strict=False, parse_int=len)  # It only finds where a value ends.

_Item = tuple[int, dict[str, str], Problem | None]


def is_json(first_line: str) -> bool:
    return first_line.lstrip("\ufeff \t").startswith("{") or bool(_ARRAY.match(first_line))


def read_json(
    pieces: Iterator[str], score: HeaderScore, settings: FileSettings, batch_rows: int, notes: Notes
) -> Iterator[Rows]:
    """Batches of rows. Their headers differ when later rows bring new keys."""
    texts = _item_texts(pieces, score, notes)
    lasting: list[str] = []
    keys: dict[str, str] = {}
    batch: list[_Item] = []
    length = 0
    for number, text in texts:
        size = length + CELL_SIZE * len(keys) * len(batch)
        if len(batch) == batch_rows or size > MAX_BATCH_SIZE or len(keys) > MAX_COLUMNS:
            yield _as_rows(list(keys), batch, notes)
            lasting = list(islice(keys, _LASTING_KEYS))
            keys, batch, length = dict.fromkeys(lasting, ""), [], 0
        cells, problem = _parse(text, settings)
        batch.append((number, cells, problem))
        keys |= cells
        length += len(text)
    yield _as_rows(list(keys), batch, notes)


def flattened(
    item: Mapping[str, Any], prefix: str = "", depth: int = 1
) -> Iterator[tuple[str, str]]:
    """Nested keys joined by dots: `{"address": {"city": ...}}` has `address.city`."""
    for key, value in item.items():
        match value:
            case str():
                yield prefix + key, value
            case [first, *_] if header_key(key) in WORDS["first_of"]:
                yield prefix + key, as_cell(value)
                if ".0." not in prefix:
                    yield from flattened({"0": first}, f"{prefix}{key}.", 0)
            case {"type": "Point", "coordinates": [lon, lat, *_]}:  # GeoJSON
                yield f"{prefix}{key}.lat", as_cell(lat)
                yield f"{prefix}{key}.lon", as_cell(lon)
            case dict() if depth < _DEEPEST_FLATTENED:
                yield from flattened(value, f"{prefix}{key}.", depth + 1)
            case [str(), *_] if key.lower().endswith(_LINES_OF_AN_ADDRESS):
                yield prefix + key, ", ".join(filter(None, map(as_cell, value)))
            case _:
                yield prefix + key, as_cell(value)


def _unwrapped(item: dict[str, Any]) -> dict[str, Any]:
    """GraphQL puts each row of a page under `node`, beside its cursor."""
    node = item.get("node")
    return node if isinstance(node, dict) and item.keys() <= {"node", "cursor"} else item


def _parse(text: str, settings: FileSettings) -> tuple[dict[str, str], Problem | None]:
    if problem := line_problem(text, settings):
        return {}, problem
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        return {}, Problem(code="bad_row", message=f"is not one JSON object ({error.msg})")
    if isinstance(value, str):
        return {"address": value}, None
    if not isinstance(value, dict):
        return {}, Problem(code="bad_row", message="is not one JSON object")
    cells = dict(flattened(_unwrapped(value)))
    if len(cells) > MAX_COLUMNS:
        return {}, Problem(code="bad_row", message=too_many_columns(len(cells)))
    return cells, None


def _as_rows(header: list[str], batch: list[_Item], notes: Notes) -> Rows:
    if not batch:
        raise DoorstepError(f"{notes.name} is an empty list")
    if not header and (first := batch[0][2]):
        raise DoorstepError(f"{notes.at(batch[0][0])} {first['message']}")
    rows, blank = Rows(header), dict.fromkeys(header, "")
    for number, cells, problem in batch:
        rows.add(number, list((blank | cells).values()), problem)
    return rows


def _item_texts(
    pieces: Iterator[str], score: HeaderScore, notes: Notes
) -> Iterable[tuple[int, str]]:
    """The text of each row, with the line that it starts on."""
    head = take_text(pieces, _CHUNK_LENGTH)
    text = "".join(head)
    first = next(line for line in head if line.strip())
    start = len(text) - len(text.lstrip("\ufeff \t\r\n"))
    is_spread = first.strip() == "{" or first.rstrip().endswith(",")
    if _ARRAY.match(first):
        return _Document(text, pieces, notes).items()
    if not _is_a_row(text, start, score):
        # An API's answer or a GeoJSON collection holds its rows in a list under some key.
        end = len(text) if is_spread else start + len(first)
        for found in islice(_NAMED_LIST.finditer(text), _LISTS_TRIED):
            if found.start() < end and _is_a_row(text, found.end(), score):
                return _Document(text, pieces, notes).items_under(found[1], found.start())
        if empty := _empty_lists_of_page(text[start:]):
            raise DoorstepError(
                f"{notes.name} has no known column, and no rows under {', '.join(empty)}: "
                "if it is itself a row, name its columns with --column"
            )
    if first.strip() == "{":
        return _Document(text, pieces, notes).items()
    lines = enumerate(bounded_lines(chain(head, pieces)), 1)
    return ((number, line) for number, line in lines if line.strip())


def _is_a_row(text: str, start: int, score: HeaderScore) -> bool:
    try:
        value, _ = _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError):
        return False
    keys = dict(flattened(_unwrapped(value))) if isinstance(value, dict) else {}
    return score(list(islice(keys, MAX_COLUMNS))) > 0


def _empty_lists_of_page(text: str) -> list[str]:
    """Their keys, if the text is one whole object and all its lists are empty."""
    keys = _EMPTY_LIST.findall(text)
    with suppress(orjson.JSONDecodeError):
        if len(keys) == text.count("[") and isinstance(orjson.loads(text), dict):
            return keys[:_LISTS_TRIED]
    return []


class _Document:
    """Walks a JSON text of any size, holding one chunk of it at a time."""

    def __init__(self, text: str, pieces: Iterator[str], notes: Notes) -> None:
        self._text, self._pieces, self._notes = text, pieces, notes
        self._at, self._line = 0, 1

    def items(self) -> Iterator[tuple[int, str]]:
        """Of arrays, or of objects that follow one another."""
        while letter := self._next_letter():
            if letter == "[":
                self._move_to(self._at + 1)
                yield from self._rest_of_array()
            else:
                yield self._value()

    def items_under(self, key: str, start: int) -> Iterator[tuple[int, str]]:
        """Of each list under the key, since several pages may have been pasted together."""
        opening = re.compile(rf"{re.escape(key)}\s*:\s*\[")
        self._move_to(start)
        while True:
            if found := opening.search(self._text, self._at):
                self._move_to(found.end())
                yield from self._rest_of_array()
                continue
            self._move_to(max(self._at, len(self._text) - 2 * len(key)))
            if not self._read_more():
                return

    def _rest_of_array(self) -> Iterator[tuple[int, str]]:
        while (letter := self._next_letter()) != "]":
            if not letter:
                raise DoorstepError(f"{self._notes.name} is cut short: its list is never closed")
            yield self._value()
        self._move_to(self._at + 1)

    def _value(self) -> tuple[int, str]:
        while True:
            try:
                _, end = _DECODER.raw_decode(self._text, self._at)
                break
            except (json.JSONDecodeError, RecursionError) as error:
                cause = getattr(error, "msg", "nested too deeply")
                is_too_long = len(self._text) - self._at > MAX_LINE_LENGTH
                if is_too_long or not self._read_more():
                    or_long = f", or is over {MAX_LINE_LENGTH:,} characters long" * is_too_long
                    raise DoorstepError(
                        f"{self._notes.at(self._line)}: the item that starts here "
                        f"is not valid JSON ({cause}){or_long}"
                    ) from None
        item = self._line, self._text[self._at : end]
        self._move_to(end)
        return item

    def _next_letter(self) -> str:
        while True:
            gap = _BETWEEN_ITEMS.match(self._text, self._at)
            self._move_to(gap.end() if gap else self._at)
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._at, position)
        self._at = position

    def _read_more(self) -> bool:
        more = take_text(self._pieces, _CHUNK_LENGTH)
        self._text, self._at = "".join([self._text[self._at :], *more]), 0
        return bool(more)
