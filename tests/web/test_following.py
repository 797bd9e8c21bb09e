import h3
import orjson
import pytest

from doorstep.enrich import Pipeline
from doorstep.inference import ModelsUnavailableError
from doorstep.kafka import KafkaConnection
from doorstep.local.process import free_port
from tests.hotspot_records import CELL, NEXT_CELL, Feed, eventually

ADDRESS = "9 Old Quarry Rd, Bolton, CT 06043"


@pytest.fixture
def pipeline(bundle_dir):
    """Not the suite's own, since overrides change it."""
    return Pipeline.open(bundle_dir)


def pin(feed, key, lat):
    override = {"address": ADDRESS, "lat": lat, "lon": -72.43}
    feed.send(feed.topics.address_overrides, key, orjson.dumps(override))


def latitude(client):
    geocode = client.post("/v1/enrich", json={"address": ADDRESS}).json()["geocode"]
    return geocode and geocode["lat"]


def orders_by_cell(client, **query):
    features = client.get("/v1/hotspots", params=query).json()["features"]
    return {each["properties"]["cell"]: each["properties"]["orders"] for each in features}


def test_hotspots_follow_their_topic_and_keep_the_highest_version(serve, kafka):
    feed = Feed(kafka.address)
    client = serve(feed.connection, feed.topics)
    feed.hotspot(version=5, orders=50)
    feed.hotspot(version=4, orders=40)
    feed.send(feed.topics.hotspots, "24h/nonsense", b"{")
    feed.hotspot(window="never")
    feed.hotspot(window="7d", orders=700)
    feed.hotspot(cell=NEXT_CELL, orders=9, lost=6)
    eventually(lambda: orders_by_cell(client), {CELL: 50, NEXT_CELL: 9})
    eventually(lambda: orders_by_cell(client, window="7d"), {CELL: 700})

    assert orders_by_cell(client, limit=1) == {NEXT_CELL: 9}
    lat, lon = h3.cell_to_latlng(CELL)
    box = ",".join(map(str, (lon - 1e-4, lat - 1e-4, lon + 1e-4, lat + 1e-4)))
    assert orders_by_cell(client, bbox=box) == {CELL: 50}
    status = client.get("/v1/status").json()
    assert (status["windows"], status["resolutions"]) == (["24h", "7d"], [9])

    feed.hotspot(cell=NEXT_CELL, version=6, orders=0, lost=0)
    feed.send(feed.topics.hotspots, f"24h/{CELL}", None)
    eventually(lambda: orders_by_cell(client), {})


def test_an_alert_opens_and_clears(serve, kafka):
    feed = Feed(kafka.address)
    feed.alert()
    client = serve(feed.connection, feed.topics)

    def cells(state):
        alerts = client.get("/v1/alerts", params={"state": state}).json()["alerts"]
        return [h3.latlng_to_cell(alert["lat"], alert["lon"], 9) for alert in alerts]

    eventually(lambda: cells("open"), [CELL])
    feed.alert(state="cleared")
    eventually(lambda: (cells("open"), cells("cleared")), ([], [CELL]))


def test_overrides_apply_from_the_first_request_and_follow_their_topic(serve, kafka):
    feed = Feed(kafka.address)
    pin(feed, "ticket-1", 41.1)
    client = serve(feed.connection, feed.topics)
    assert latitude(client) == 41.1

    feed.send(feed.topics.address_overrides, "ticket-2", b"{")
    pin(feed, b"\xff", 41.3)
    pin(feed, None, 41.4)
    pin(feed, "ticket-1", 41.2)
    eventually(lambda: latitude(client), 41.2)
    feed.send(feed.topics.address_overrides, "ticket-1", None)
    eventually(lambda: latitude(client), None)


def test_an_override_that_meets_an_outage_of_the_models_is_read_again(
    serve, kafka, pipeline, monkeypatch
):
    def away_once(*_):
        monkeypatch.undo()
        raise ModelsUnavailableError("Triton is away")

    feed = Feed(kafka.address)
    pin(feed, "ticket-1", 41.1)
    monkeypatch.setattr(pipeline, "clean", away_once)
    client = serve(feed.connection, feed.topics)
    eventually(lambda: latitude(client), 41.1)


def test_checkout_goes_on_while_kafka_is_away(serve):
    client = serve(KafkaConnection(f"127.0.0.1:{free_port()}"))
    eventually(lambda: client.get("/v1/status").json()["feed"], "away")
    assert client.get("/v1/complete", params={"q": "1 m"}).json()["suggestions"]
