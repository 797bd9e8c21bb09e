import asyncio
from types import SimpleNamespace

import pytest

from doorstep.agents.enrich import scoring
from doorstep.agents.enrich.items import Item
from doorstep.agents.enrich.scoring import Scorer
from doorstep.enrich import Request
from doorstep.inference import ModelsUnavailableError


def scored(enrich, texts):
    items = [Item(None, None, request=Request(text, text)) for text in texts]
    asyncio.run(Scorer(SimpleNamespace(enrich=enrich)).score(items))
    return items


def test_an_outage_of_the_models_is_waited_out(pipeline, monkeypatch):
    monkeypatch.setattr(scoring, "RETRY_AFTER_S", 0)
    outages = [ModelsUnavailableError("away")] * 3

    def enrich(requests, timer):
        if outages:
            raise outages.pop()
        return pipeline.enrich(requests)

    texts = [f"{number} Main St" for number in range(300)]
    assert [item.enriched["input"] for item in scored(enrich, texts)] == texts


def test_a_record_that_trips_a_bug_fails_alone_and_is_not_quoted(pipeline):
    def enrich(requests, timer):
        if any(request.address == "5 Main St" for request in requests):
            raise KeyError("5 Main St")
        return pipeline.enrich(requests)

    items = scored(enrich, [f"{number} Main St" for number in range(9)])
    assert [item.enriched is None for item in items] == [number == 5 for number in range(9)]
    assert items[5].failure.code == "enrichment_failed"
    assert "KeyError" in items[5].failure.message
    assert "Main" not in items[5].failure.message


def test_a_fault_that_hits_every_record_stops_the_worker_and_dead_letters_none():
    def enrich(requests, timer):
        raise MemoryError

    with pytest.raises(MemoryError):
        scored(enrich, ["1 Elm St", "2 Elm St"])
