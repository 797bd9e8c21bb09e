import orjson
import pytest

from doorstep import DoorstepError, Enricher
from doorstep.enrich import Pipeline, Request
from doorstep_training.sample import sample_doors

BARN = "9 Old Quarry Rd, Bolton, CT 06043"


@pytest.fixture
def pinned(bundle_dir):
    pipeline = Pipeline.open(bundle_dir)

    def put(key, **override):
        pipeline.overrides.put(key, orjson.dumps(override) if override else None)

    def enrich(text, address_id=None):
        return pipeline.enrich([Request(text, address_id=address_id)])[0].record

    return put, enrich


def test_a_pinned_point_covers_every_spelling_until_it_is_deleted(pinned):
    put, enrich = pinned
    put(BARN, lat=41.77, lon=-72.43)
    record = enrich("9 old quarry road, apt 2, bolton ct 06043")
    assert (record["geocode"]["lat"], record["geocode"]["precision"]) == (41.77, "address")
    assert (record["verdict"], record["reasons"]) == ("accept", ["overridden"])
    put(BARN)
    assert enrich(BARN)["geocode"]["precision"] == "postcode"


def test_a_pinned_text_is_listed_and_keeps_the_unit(pinned):
    put, enrich = pinned
    put("ticket-1", address=BARN, text="9 Quarry Hill Rd, Bolton, CT 06043")
    record = enrich("9 Old Quarry Rd Apt 2, Bolton, CT 06043")
    assert record["standardized"] == "9 Quarry Hill Rd Apt 2, Bolton, CT 06043"
    assert [change["kind"] for change in record["corrections"]] == ["override"]


def test_a_pinned_street_line_stays_in_its_town(pinned):
    put, enrich = pinned
    put("ticket-2", address=BARN, text="9 Quarry Hill Rd")
    assert enrich(BARN)["standardized"] == "9 Quarry Hill Rd, Bolton, CT 06043"


def test_a_pin_on_a_respelled_address_leaves_its_namesake_alone(pinned):
    put, enrich = pinned
    number, street, rest = max(
        (door.text.split(" ", 2) for door in sample_doors()), key=lambda words: len(words[1])
    )
    real, lookalike = f"{number} {street} {rest}", f"{number} {street[:3]}{street[4:]} {rest}"
    assert enrich(lookalike)["standardized"] == enrich(real)["standardized"]
    put(lookalike, lat=1, lon=1)
    assert (enrich(lookalike)["geocode"]["lat"], "overridden" in enrich(real)["reasons"]) == (
        1,
        False,
    )


def test_the_most_specific_pin_wins(pinned):
    put, enrich = pinned
    flat = "9 Old Quarry Rd Apt 2, Bolton, CT 06043"
    put("id", address_id=7, lat=3, lon=1)
    put("flat", address=flat, lat=2, lon=1)
    put("building", address=BARN, lat=1, lon=1)
    records = [enrich(BARN), enrich(flat), enrich(flat, address_id="7")]
    assert [record["geocode"]["lat"] for record in records] == [1, 2, 3]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"address": "1 A St", "lat": 1}', "lat and lon must come together"),
        ('{"address": "1 A St", "lat": 91, "lon": 0}', "<= 90"),
        ('{"address": "1 A St", "lat": -72.43, "lon": 41.77}', "look swapped"),
        ('{"address": "1 A St", "lat": 77.59, "lon": 12.97}', "look swapped"),
        ('{"address": "1 A St", "lat": 0, "lon": 0}', "is no point"),
        ('{"lat": 1, "lon": 1}', "needs `address` or `address_id`"),
        ("address,lat,lon", "not a valid override"),
    ],
)
def test_a_bad_line_in_the_file_is_named(bundle_dir, tmp_path, line, cause):
    good = orjson.dumps({"address": BARN, "lat": 1, "lon": 2}).decode()
    (tmp_path / "pins.jsonl").write_text(f"{good}\r\n\r\n{line}\r\n", encoding="utf-8-sig")
    with pytest.raises(DoorstepError, match=f"line 3: .*{cause}"):
        Enricher(bundle_dir, overrides=tmp_path / "pins.jsonl")


def test_an_override_for_one_order_leaves_others_with_that_text_alone(bundle_dir):
    pipeline, typed = Pipeline.open(bundle_dir), "Main Street, Manchester, CT 06040"
    override = {"order_id": 7, "address": typed, "text": "12 Main St"}
    pipeline.overrides.put("order/7", orjson.dumps(override))
    requests = [Request(typed, "7"), Request(typed, "8"), Request(f"9 {typed}", "7")]
    numbers = [each.record["components"].get("number") for each in pipeline.enrich(requests)]
    assert numbers == ["12", None, "9"]
