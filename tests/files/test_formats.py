"""Workbooks, JSON documents and archives, and files whose shape once exhausted memory."""

import io
import json
import zipfile
from datetime import date, datetime, time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
import xlwt
from hypothesis import given
from hypothesis import strategies as st

from doorstep.common.errors import DoorstepError
from doorstep.files import FileSettings, notes_on, read_orders
from doorstep.files.formats import json_text, rows
from doorstep.times import format_time

HEADER = ["Order ID", "Order Date", "Street", "City", "State", "Zip", "lat", "lost"]
CELLS = [
    [1001, datetime(2026, 3, 2, 9, 14, 3), "16 Pine St", "Manchester", "CT", 6042, 41.78, True],
    [1002, datetime(2026, 3, 4), "154 Peña Blvd", "Denver", "CO", 80249, 39.84, False],
]
ORDERS = [
    ("1001", "2026-03-02T09:14:03Z", "16 Pine St, Manchester, CT 06042", 41.78, 1),
    ("1002", "2026-03-04T00:00:00Z", "154 Peña Blvd, Denver, CO 80249", 39.84, 0),
]
OBJECTS = json.loads(json.dumps([dict(zip(HEADER, r, strict=True)) for r in CELLS], default=str))
CSV = "\n".join(",".join(map(str, row)) for row in [HEADER, *CELLS])


def xlsx(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, content in sheets.items():
            sheet = book.add_worksheet(name)
            for number, cells in enumerate(content):
                sheet.write_row(number, 0, cells)
            if name == "hidden":
                sheet.hide()
            else:
                sheet.activate()
    return file.getvalue()


def xls(content):
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet, dated = book.add_sheet("Orders"), xlwt.easyxf(num_format_str="DD/MM/YY")
    for number, cells in enumerate(content):
        for column, cell in enumerate(cells):
            sheet.write(number, column, cell, *[dated] * isinstance(cell, datetime))
    book.save(file)
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return file.getvalue()


@pytest.fixture
def batches(tmp_path):
    def batches(content):
        path = tmp_path / "orders"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_orders(path, FileSettings(), notes_on(path))

    return batches


def orders_of(batches):
    return [
        row
        for each in batches
        for row in zip(
            each.ids("order_id"),
            map(format_time, each.times()),
            each.addresses(),
            each.coordinates("lat"),
            each.label("lost"),
            strict=True,
        )
    ]


SAME_ORDERS = {
    "a workbook": xlsx(Orders=[HEADER, *CELLS]),
    "a title, a margin and empty rows": xlsx(
        Orders=[["March"], [], *([None, *row] for row in [HEADER, CELLS[0], [], CELLS[1]])]
    ),
    "a cover sheet and a hidden one": xlsx(
        Cover=[["Report"]], hidden=[[*HEADER, "lon"]], Orders=[HEADER, *CELLS]
    ),
    "an Excel 97 workbook": xls([["March"], HEADER, *CELLS]),
    "a zipped export": zipped({"readme.txt": "", "__MACOSX/._a.csv": "", "a.csv": CSV}),
    "an array on one line": json.dumps(OBJECTS),
    "an indented array": "\ufeff" + json.dumps(OBJECTS, indent=2).replace("\n", "\r\n"),
    "indented objects in a row": "\n".join(json.dumps(each, indent=1) for each in OBJECTS),
    "an API's answer": json.dumps({"links": [{"next": None}], "orders": OBJECTS, "count": 2}),
    "a nested, indented answer": json.dumps({"data": {"orders": OBJECTS}}, indent=1),
    "pages pasted together": "\n".join(json.dumps({"orders": [each]}) for each in OBJECTS),
    "lines that hold lists of their own": "\n".join(
        json.dumps(each | {"items": [{"address": "1 Bank St"}]}) for each in OBJECTS
    ),
}


@pytest.mark.parametrize("content", SAME_ORDERS.values(), ids=SAME_ORDERS)
def test_every_format_gives_the_rows_of_the_csv(batches, content):
    assert orders_of(batches(content)) == orders_of(batches(CSV)) == ORDERS


def test_a_shopify_api_answer_is_read(batches):
    shipping = {"address1": "16 Pine St", "city": "Avon", "province_code": "CT", "zip": "06001"}
    order = {"id": 5, "test": True, "total_price": "9.50", "customer": {"id": 77}}
    order |= {"shipping_address": shipping, "billing_address": {"address1": "1 Bank St"}}
    [orders] = batches(json.dumps({"orders": [order]}))
    assert orders.addresses() == ["16 Pine St, Avon, CT 06001"]
    assert (orders.ids("customer_id"), orders.numbers("value")) == (["77"], [9.5])
    assert orders.statuses() == ["cancelled"]


def test_a_workbooks_cells_are_read_as_they_are_shown(batches):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["address", "postcode", "Date", "Time"])
        sheet.write_formula(1, 0, '="Ringweg "&7', value="Ringweg 7")
        sheet.write_number(1, 1, 1067, book.add_format({"num_format": "00000"}))
        sheet.write_datetime(1, 2, date(2026, 3, 2))
        sheet.write_datetime(1, 3, time(9, 5), book.add_format({"num_format": "hh:mm"}))
    [orders] = batches(file.getvalue())
    assert orders.addresses() == ["Ringweg 7, 01067"]
    assert format_time(orders.times()[0]) == "2026-03-02T09:05:00Z"


def test_a_sheet_of_addresses_that_is_not_read_is_named(batches, capsys):
    assert orders_of(batches(xlsx(March=[HEADER, *CELLS], April=[HEADER]))) == ORDERS
    assert "only the sheet 'March' is read, and not 'April'" in capsys.readouterr().err


def parquet_with_a_far_date():
    seen = pa.array([[300_000_000_000_000]], pa.list_(pa.timestamp("ms")))
    pq.write_table(pa.table({"address": ["16 Pine St"], "seen": seen}), file := io.BytesIO())
    return file.getvalue()


REFUSED = {
    "starts with 'where, what', which has no address column": xlsx(a=[["where", "what"]]),
    "is empty": xlsx(a=[]),
    "damaged or cut short": xlsx(a=[HEADER])[:-30],
    "damaged or password-protected": b"\xd0\xcf\x11\xe0" + bytes(600),
    "damaged or password-protected workbook": zipped({"xl/workbook.xml": "<"}),
    "save it as CSV or xlsx": zipped({"content.xml": ""}),
    "several files": zipped({"a.csv": CSV, "b.csv": CSV}),
    "is an empty list": "[ ]",
    'no rows under "errors", "orders"': '{"errors": [], "orders": []}',
    "itself a row, name its columns": '{"where": "1 Main St", "tags": []}',
    'no rows under "data"': json.dumps({"object": "list", "data": [], "more": 0}, indent=1),
    "the column 'seen' has a date outside the years 1 to 9999": parquet_with_a_far_date(),
    "its list is never closed": json.dumps(OBJECTS)[:-1],
    "line 12: the item that starts here is not valid JSON": json.dumps(OBJECTS, indent=1)[:-9],
    "line 1: the item that starts here is not valid": '[{"a":' + "[" * 100_000,
    "has 50,001 columns, and the limit is 16,384": "address" + ",x" * 50_000 + "\na",
}


@pytest.mark.parametrize(("cause", "content"), REFUSED.items(), ids=range(len(REFUSED)))
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(batches, cause, content):
    with pytest.raises(DoorstepError, match=cause):
        list(batches(content))


def test_an_array_of_texts_is_a_list_of_addresses(batches):
    [orders] = batches('["16 Pine St, Avon", "7 Elm Rd"]')
    assert orders.addresses() == ["16 Pine St, Avon", "7 Elm Rd"]


def test_an_item_that_is_no_object_spoils_no_other(batches):
    [orders] = batches('[{"address": "a"},\nnull,\n{"address": "b"}]')
    assert orders.addresses() == ["a", "", "b"]
    assert (list(orders.rows.problems), orders.rows.lines) == ([1], [1, 2, 3])


@given(st.lists(st.text('a"[]{},\\\n é', max_size=9), min_size=1, max_size=9), st.integers(1, 60))
def test_an_array_is_the_same_wherever_its_chunks_end(tmp_path_factory, notes, chunk):
    path = tmp_path_factory.getbasetemp() / "array.json"
    path.write_text(json.dumps([{"address": "a", "note": note} for note in notes], indent=1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_text, "_CHUNK_LENGTH", chunk)
        [orders] = read_orders(path, FileSettings(), notes_on(path))
    assert [cells[1] for cells in orders.rows.cells] == notes


def test_rows_with_keys_of_their_own_do_not_widen_each_other(batches):
    own = (
        {"address": f"{row} Oak St"} | {f"sku{row}-{n}": 1 for n in range(12)}
        for row in range(2000)
    )
    read = list(batches("\n".join(map(json.dumps, own))))
    assert [text for each in read for text in each.addresses()][-1] == "1999 Oak St"
    assert max(len(each) * len(each.rows.header) for each in read) < 2_100_000


def with_long_cells(form):
    objects = [{"address": f"{row} Oak St", "scan": "x" * 2_000_000} for row in range(40)]
    if form == "parquet":
        pq.write_table(pa.Table.from_pylist(objects), file := io.BytesIO())
        return file.getvalue()
    if form == "csv":
        return "\n".join(["address,scan", *(",".join(each.values()) for each in objects)])
    return json.dumps(objects) if form == "json" else "\n".join(map(json.dumps, objects))


@pytest.mark.slow
@pytest.mark.parametrize("form", ["csv", "json", "jsonl", "parquet"])
def test_a_batch_of_long_cells_ends_early(batches, form):
    sizes = [(len(each), each.rows.size) for each in batches(with_long_cells(form))]
    assert sum(count for count, _ in sizes) == 40
    assert max(size for _, size in sizes) < rows.MAX_BATCH_SIZE + 2_100_000
