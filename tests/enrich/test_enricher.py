import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doorstep import DoorstepError, Enricher
from doorstep_training.sample import sample_doors

DOOR = sample_doors()[0].text


@pytest.fixture(scope="module")
def enricher(bundle_dir):
    return Enricher(str(bundle_dir))


def test_python_gives_what_the_command_gives(enricher, bundle_dir, doorstep, tmp_path):
    texts = [DOOR, DOOR.lower().replace(",", ""), "1 Nowhere Ln, Reno, NV 89501"]
    (tmp_path / "in.csv").write_text("address\n" + "".join(f'"{text}"\n' for text in texts))
    lines = doorstep("enrich", "in.csv", "--bundle", bundle_dir).stdout.splitlines()
    assert [*map(orjson.loads, lines)] == enricher.enrich_many(texts)


def test_an_address_in_parts_is_read_like_its_text(enricher):
    parts = {"line1": "5 Elm St", "city": "Reno", "state": "NV", "postcode": "89501"}
    assert enricher.enrich(parts)["standardized"] == "5 Elm St, Reno, NV 89501"
    with pytest.raises(DoorstepError, match="a string or a mapping"):
        enricher.enrich(["5 Elm St"])


def test_a_refused_address_does_not_disturb_its_batch(enricher):
    records = enricher.enrich_many(["x" * 1001, DOOR, "  ", "x" * 1000])
    codes = [record.get("error", {}).get("code") for record in records]
    assert codes == ["address_too_long", None, "missing_address", None]
    assert records[1] == enricher.enrich(DOOR, id="2")


@settings(max_examples=40)
@given(st.lists(st.one_of(st.text(), st.text().map(lambda text: f"{text} {DOOR}")), max_size=5))
def test_any_text_gives_a_record_that_is_json(enricher, texts):
    records = enricher.enrich_many(texts)
    assert orjson.loads(orjson.dumps(records)) == records
    assert len(records) == len(texts)


def test_explain_shows_the_steps_and_escapes_control_characters(bundle_dir, doorstep):
    shown = doorstep("explain", f"{DOOR}\x1b[2J", "--bundle", bundle_dir).stdout
    assert "\x1b" not in shown
    steps = {line.split()[0] for line in shown.splitlines() if line[:1].strip()}
    assert {"input", "standard", "geocode", "verdict", "risk"} <= steps
