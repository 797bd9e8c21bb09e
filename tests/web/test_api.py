import re

import orjson
import pytest

from doorstep.enrich import Request
from doorstep.inference import ModelsUnavailableError
from doorstep_training.sample import sample_doors

DOOR = next(door.text for door in sample_doors() if re.match(r"\d+ [A-Za-z]{7,} \w+,", door.text))
NUMBER, STREET = DOOR.split()[:2]
MISSPELT = STREET[:3] + STREET[4] + STREET[3] + STREET[5:]


def refusal(reply):
    return reply.status_code, reply.json()["error"]["code"]


def test_completion_offers_whole_addresses_with_the_number_typed(serve):
    reply = serve().get("/v1/complete", params={"q": f"98765 {STREET}", "limit": 1})
    (suggestion,) = reply.json()["suggestions"]
    assert suggestion.keys() == {"text", "line1", "city", "state", "postcode"}
    assert suggestion["text"].startswith(f"98765 {STREET} ")
    assert (suggestion["city"], suggestion["state"]) == ("Manchester", "CT")


def test_enrichment_gives_what_the_pipeline_gives(serve, pipeline):
    record = serve().post("/v1/enrich", json={"address": DOOR, "id": 7}).json()
    (wanted,) = pipeline.enrich([Request(DOOR, "7")])
    assert record["geocode"]
    assert record | {"time": None} == orjson.loads(orjson.dumps(wanted.record))


def test_a_batch_keeps_its_order_and_survives_a_bad_address(serve):
    parts = {"address": {"line1": DOOR.partition(",")[0], "city": "Manchester"}, "id": "x"}
    reply = serve().post("/v1/enrich/batch", json={"addresses": [DOOR, "y" * 2000, parts]})
    good, bad, in_parts = reply.json()["records"]
    assert [good["id"], bad["id"], in_parts["id"]] == ["1", "2", "x"]
    assert bad.keys() == {"id", "error"}
    assert in_parts["components"]["street"] == good["components"]["street"]


def test_an_empty_batch_gives_no_records(serve):
    assert serve().post("/v1/enrich/batch", json={"addresses": []}).json() == {"records": []}


def test_tidying_respells_but_adds_nothing_that_the_history_knows(serve):
    without_postcode = DOOR[:-6]
    typed = without_postcode.replace(STREET, MISSPELT)
    reply = serve().post("/v1/tidy", json={"address": typed}).json()
    assert reply.keys() == {"address", "corrections"}
    assert reply["address"].split()[:2] == [NUMBER, STREET]
    assert reply["address"].endswith("Manchester, CT")
    assert {each["kind"] for each in reply["corrections"]} - {"format"} == {"spelling"}


def test_requests_that_make_no_sense_are_told_why(serve):
    client = serve()
    invalid = (422, "invalid_request")
    for query in ("", "q=a&limit=11", "q=a&lat=1", "q=a&lat=nan&lon=0", "q=" + "a" * 201):
        assert refusal(client.get(f"/v1/complete?{query}")) == invalid
    for query in ("window=soon", "resolution=16", "bbox=1,2,3", "bbox=0,50,1,40", "bbox=nan,0,0,0"):
        assert refusal(client.get(f"/v1/hotspots?{query}")) == invalid
    for body in ({}, {"address": 5}, [], {"address": "a", "attributes": {"b": []}}):
        assert refusal(client.post("/v1/enrich", json=body)) == invalid
    for content in (b"", b"{", b'{"address": "\xff"}', b'{"address": "\\ud800"}'):
        assert refusal(client.post("/v1/enrich", content=content)) == (400, "invalid_json")
    assert client.post("/v1/enrich", content=b'{"x":' + b"[" * 100_000).status_code == 400
    assert refusal(client.post("/v1/tidy", json={"address": "a" * 1001})) == (
        422,
        "address_too_long",
    )
    assert client.post("/v1/enrich", json={"address": "a" * 1001}).status_code == 422
    assert refusal(client.get("/v1/enrich")) == (405, "method_not_allowed")
    assert refusal(client.get("/v2")) == (404, "not_found")


def test_an_outage_of_the_models_is_a_503(serve, pipeline, monkeypatch):
    def away(_):
        raise ModelsUnavailableError("Triton at 10.1.2.3 is away")

    monkeypatch.setattr(pipeline, "enrich", away)
    reply = serve().post("/v1/enrich", json={"address": DOOR})
    assert refusal(reply) == (503, "models_unavailable")
    assert "10.1.2.3" not in reply.text


def test_no_address_is_logged(serve, caplog):
    client = serve()
    with caplog.at_level("DEBUG", "uvicorn"):
        client.get("/v1/complete", params={"q": STREET})
    assert [each for each in caplog.records if STREET in each.getMessage()] == []


def test_the_openapi_document_describes_every_route(serve):
    reply = serve().get("/openapi.json")
    document = reply.json()
    names = ("complete", "tidy", "enrich", "enrich/batch", "hotspots", "alerts", "status")
    assert document["paths"].keys() == {f"/v1/{name}" for name in names}
    referred = set(re.findall(r'#/components/schemas/([^"]+)', reply.text))
    assert "EnrichedRecord" in referred
    assert referred <= document["components"]["schemas"].keys()


@pytest.mark.parametrize(
    ("path", "nothing"),
    [
        ("/v1/hotspots", {"type": "FeatureCollection", "features": [], "truncated": False}),
        ("/v1/alerts", {"alerts": []}),
    ],
)
def test_without_a_broker_the_map_is_empty(serve, path, nothing):
    assert serve().get(path).json() == nothing
