"""Enriches a whole file: in constant memory, in input order, and on several cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from tqdm import tqdm

from doorstep.bulk.formats import CsvFormat, JsonLinesFormat
from doorstep.bulk.runners import Runner, default_jobs, runner
from doorstep.enrich import Pipeline, Request
from doorstep.files import FileSettings, Notes, Orders, notes_on, read_orders
from doorstep.files.columns import check_chosen
from doorstep.records import ErrorRecord, Problem

READ_ROWS = 4096
# Up to this many reads, other processes would take longer to start than they save.
READS_ALONE = 4
# Fixed, because a model's last digits can depend on what shares its batch.
BATCH_ROWS = 512


@dataclass(frozen=True)
class _Batch:
    header: list[str]
    lines: list[int]
    cells: list[list[str]]
    items: list[Request | ErrorRecord]


def enrich_file(
    path: Path,
    settings: FileSettings,
    open_pipeline: Callable[[], Pipeline],
    out: TextIO,
    output_format: str = "jsonl",
    jobs: int | None = None,
) -> None:
    """Writes one record per row. With several jobs, `open_pipeline` must be picklable."""
    notes = notes_on(path)
    reads = read_orders(path, settings, notes, READ_ROWS)
    first = next(reads)
    alone = 1 if jobs else READS_ALONE
    head = [first, *islice(reads, alone)]
    jobs = (jobs or default_jobs()) if len(head) > alone else 1
    with runner(open_pipeline, jobs) as run, tqdm(unit=" rows", disable=None, leave=False) as bar:
        labels, attributes = run(_describe)()
        check_chosen(settings.columns, [*labels, *attributes])
        if absent := [name for name in attributes if not first.has(name)]:
            notes.say(f"has no {', '.join(absent)}, so risk is scored without")
        header = first.rows.header
        form = CsvFormat(header, labels) if output_format == "csv" else JsonLinesFormat()
        batches = (b for read in chain(head, reads) for b in _batches(read, attributes, notes))
        preamble = form.preamble()
        for batch, (text, errors) in _in_order(batches, run, form, ahead=2 * jobs):
            out.write(preamble + text)
            preamble = ""
            for row, code in errors:
                notes.count(f"with the error {code}", batch.lines[row])
            if isinstance(form, CsvFormat) and batch.header != header:
                notes.say("later rows have keys that the first ones lack, which the CSV leaves out")
            bar.update(len(batch.items))
        out.write(preamble)
    out.flush()
    notes.report()


def _batches(orders: Orders, attributes: Sequence[str], notes: Notes) -> Iterator[_Batch]:
    rows = orders.rows
    values = {name: orders.attribute(name) for name in attributes if orders.has(name)}
    fields = orders.addresses(), orders.ids("id", "order_id"), orders.times()
    others = orders.ids("address_id"), orders.countries(), orders.ids("customer_id")
    extras = list(zip(*others, orders.numbers("value"), strict=True))
    items: list[Request | ErrorRecord] = []
    for row, (address, given_id, time) in enumerate(zip(*fields, strict=True)):
        row_id = given_id or str(orders.first_number + row)
        if problem := rows.problems.get(row):
            message = f"{notes.unit} {rows.lines[row]} {problem['message']}"
            error = Problem(code=problem["code"], message=message)
            items.append(ErrorRecord(id=row_id.encode(errors="replace").decode(), error=error))
        else:
            found = {name: column[row] for name, column in values.items()}
            items.append(Request(address, row_id, time, found or None, *extras[row]))
    for start in range(0, len(items), BATCH_ROWS):
        part = slice(start, start + BATCH_ROWS)
        yield _Batch(rows.header, rows.lines[part], rows.cells[part], items[part])


def _in_order(
    batches: Iterable[_Batch], run: Runner, form: CsvFormat | JsonLinesFormat, ahead: int
) -> Iterator[tuple[_Batch, Any]]:
    """Keeps a bounded number of batches under way, and gives their results in order."""
    waiting: deque[tuple[_Batch, Callable[[], Any]]] = deque()
    for batch in batches:
        cells = batch.cells if isinstance(form, CsvFormat) else []
        waiting.append((batch, run(_enrich, batch.items, cells, form)))
        if len(waiting) >= ahead:
            done, result = waiting.popleft()
            yield done, result()
    for done, result in waiting:
        yield done, result()


def _describe(pipeline: Pipeline) -> tuple[list[str], list[str]]:
    return list(pipeline.bundle.labels), list(pipeline.bundle.attributes)


def _enrich(
    pipeline: Pipeline,
    items: list[Request | ErrorRecord],
    cells: list[list[str]],
    form: CsvFormat | JsonLinesFormat,
) -> tuple[str, list[tuple[int, str]]]:
    """The batch's output, and the position and code of each error in it."""
    results = iter(pipeline.enrich([item for item in items if isinstance(item, Request)]))
    records: list[Any] = [next(results).record if isinstance(i, Request) else i for i in items]
    errors = [(at, found["error"]["code"]) for at, found in enumerate(records) if "error" in found]
    return form.text(records, cells), errors
