import asyncio
from types import SimpleNamespace

import pytest

from doorstep.agents.enrich import scoring
from doorstep.agents.enrich.items import Item
from doorstep.agents.enrich.scoring import Scorer
from doorstep.common.errors import ModelFailedError
from doorstep.enrich.pipeline import Request, Result
from doorstep.inference import ModelsUnavailableError
from tests.faults import tripped_by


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


def test_a_huge_batch_is_enriched_in_order_and_in_parts_that_the_loop_can_wait_for():
    parts = []

    def enrich(requests, timer):
        parts.append([each.id for each in requests])
        return [Result({"id": each.id}) for each in requests]

    texts = [*map(str, range(5000))]
    assert [item.enriched["id"] for item in scored(enrich, texts)] == texts
    assert [text for part in parts for text in part] == texts
    assert max(map(len, parts)) <= 512


@pytest.mark.parametrize("error", [KeyError, ModelFailedError])
def test_a_record_that_trips_a_bug_fails_alone_and_is_not_quoted(
    pipeline, monkeypatch, caplog, error
):
    monkeypatch.setattr(pipeline, "clean", tripped_by("5 Elm St", pipeline.clean, error))
    items = scored(pipeline.enrich, [f"{number} Elm St" for number in range(9)])
    assert [item.enriched is None for item in items] == [number == 5 for number in range(9)]
    assert items[5].failure.code == "enrichment_failed"
    assert error.__name__ in items[5].failure.message
    assert "Elm" not in items[5].failure.message
    assert [each.error for each in caplog.records] == [items[5].failure.message]


@pytest.mark.parametrize("error", [KeyError, ModelFailedError, MemoryError])
def test_a_fault_that_hits_every_record_stops_the_worker_and_dead_letters_none(
    pipeline, monkeypatch, error
):
    monkeypatch.setattr(pipeline, "clean", tripped_by("", pipeline.clean, error))
    with pytest.raises(error):
        scored(pipeline.enrich, ["1 Elm St", "2 Elm St"])
    with pytest.raises(error):
        asyncio.run(Scorer(pipeline).warm_up())
