"""A history that an earlier release stored, beside what is read from files today."""

from pathlib import Path
from types import SimpleNamespace

from doorstep.bundle import HISTORY
from doorstep_training.history import History
from doorstep_training.reading import read_history
from doorstep_training.update import updated_history

FORMAT_1 = Path(__file__).parents[2] / "formats" / "bundle-1"


def test_a_format_1_history_loads_with_the_newer_columns_unknown():
    history = History.load(next(FORMAT_1.rglob(HISTORY)))
    assert set(history.country) == set(history.customer_id) == {None}
    assert list(history.is_delivered) == list(history.labels["lost"] != 1)


def test_an_export_that_was_stored_with_its_country_in_the_text_is_not_added_twice(tmp_path):
    History.of(["16 Pine St, Avon, US"], order_id=["1"]).save(tmp_path / HISTORY)
    export = tmp_path / "orders.csv"
    export.write_text("order_id,street,city,country,status\n1,16 Pine St,Avon,US,cancelled\n")
    bundle = SimpleNamespace(path=tmp_path, folder=tmp_path, labels=[])
    assert list(updated_history(bundle, read_history([export])).is_delivered) == [False]
