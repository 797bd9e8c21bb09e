"""Runs the enrichment function for a batch, and waits out outages of its models."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

from doorstep.agents import metrics
from doorstep.agents.enrich.items import Item
from doorstep.agents.enrich.pausing import Pauser, pause_if_due
from doorstep.enrich.pipeline import ENRICHMENT_FAILED, HARMLESS, Pipeline, Request, Result
from doorstep.inference import ModelsUnavailableError
from doorstep.records.events import BadEvent

T = TypeVar("T")

RETRY_AFTER_S = 0.5
# Two shares of a batch are in flight, so that one is cleaned while the other is at Triton.
SHARES = 2
SMALLEST_SHARE = 128
# The event loop waits while a share is cleaned.
LARGEST_SHARE = 512

log = logging.getLogger(__name__)


class Scorer:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self._pauser = Pauser(SHARES)
        self._note_available(True)

    async def score(self, items: Sequence[Item]) -> None:
        """Gives each item that has a request either its enriched record or its failure."""
        for item in items:
            item.enriched = item.failure = None
        wanted = [item for item in items if item.request]
        size = min(max(SMALLEST_SHARE, -(-len(wanted) // SHARES)), LARGEST_SHARE)
        shares = [wanted[start : start + size] for start in range(0, len(wanted), size)]
        for start in range(0, len(shares), SHARES):
            await asyncio.gather(*map(self._score, shares[start : start + SHARES]))

    async def warm_up(self) -> None:
        """Loads what is loaded on first use, so that no order has to wait for it."""
        await self._enrich([HARMLESS])

    async def _score(self, items: Sequence[Item]) -> None:
        results = await self._enrich([item.request for item in items if item.request])
        for item, result in zip(items, results, strict=True):
            if "error" in result.record:
                item.failure = BadEvent(**result.record["error"])  # type: ignore[typeddict-item]
                if item.failure.code == ENRICHMENT_FAILED:
                    log.error(
                        "a record could not be enriched", extra={"error": item.failure.message}
                    )
            else:
                item.enriched, item.words, item.address = (
                    result.record,
                    result.words,
                    result.address,
                )

    async def _enrich(self, requests: list[Request]) -> list[Result]:
        return await self.with_models(lambda: self.pipeline.enrich(requests, _end_stage))

    async def with_models(self, call: Callable[[], T]) -> T:
        """Makes a call that may need Triton, and waits for as long as that is away."""
        while True:
            try:
                results = await self._pauser.run(call)
            except ModelsUnavailableError as error:
                self._note_available(False)
                log.warning("waiting for Triton", extra={"cause": str(error)})
                await asyncio.sleep(RETRY_AFTER_S)
            else:
                self._note_available(True)
                return results

    def _note_available(self, available: bool) -> None:
        self.available = available
        metrics.models_available.set(available)


def _end_stage(stage: str, seconds: float) -> None:
    metrics.stage_seconds.labels(stage).observe(seconds)
    pause_if_due()
