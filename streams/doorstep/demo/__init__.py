"""The whole product on one machine, with simulated orders to real addresses."""

import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.text import Text

from doorstep.demo import report
from doorstep.demo.exchange import Exchange, open_exchange
from doorstep.demo.stage import TOPICS, Stage, start_everything, step, train_bundle
from doorstep.demo.traffic import CALM_DAYS, WAVE_DAYS, Shop
from doorstep.enrich import Pipeline
from doorstep.hotspots.settings import DAY, MINUTE
from doorstep.inference.triton import TritonAddress
from doorstep.kafka import KafkaConnection
from doorstep.local.process import wait_until
from doorstep.web import WebSettings, running
from doorstep_training.sample import STATE, TOWN, sample_doors

# Event time can't pass the wall clock, so a shop that runs fast has to open in the past. It
# catches up after five hours, and then slows to real time.
LIVE_SPEED = 30 * MINUTE
LIVE_HEAD_START = 365 * DAY
NOTICE = "Simulated orders, on a fast clock. Watch for a wave of lost parcels."


def run_demo(*, docker: bool, keep: Path | None, map_port: int | None) -> None:
    """Streams a few days of orders and reports. With `map_port`, goes on until interrupted."""
    progress = Console(file=sys.stderr, highlight=False, markup=False, soft_wrap=True)
    results = Console(highlight=False, markup=False)
    progress.print("Doorstep demo", style="bold")
    progress.print(
        f"{len(sample_doors())} real addresses in {TOWN}, {STATE}, from OpenAddresses.\n"
        "The orders, their typos and what goes wrong with them are simulated.\n"
    )
    days = CALM_DAYS + WAVE_DAYS if map_port is None else CALM_DAYS
    # Midnight, so that every run sees the same windows.
    start = time.time() // DAY * DAY - (days * DAY if map_port is None else LIVE_HEAD_START)
    with ExitStack() as stack:
        work = Path(stack.enter_context(TemporaryDirectory(prefix="doorstep-demo-")))
        bundle = keep or work / "bundle"
        train_bundle(progress, bundle)
        stage = stack.enter_context(start_everything(progress, bundle, work, docker))
        exchange = stack.enter_context(open_exchange(stage.broker, TOPICS))
        shop = Shop(start, TOPICS)
        with step(progress, "Streaming orders") as done:
            exchange.send(shop.events_until(start + days * DAY))
            _wait(stage, exchange, exchange.caught_up, "the worker to finish")
            if map_port is None:
                _wait(stage, exchange, lambda: bool(exchange.alerts), "the theft wave's alert")
            done.outcome = (
                f"Streamed {days} days: {len(exchange.records):,} orders and their outcomes"
            )
        report.show_addresses(results, list(exchange.records.values()))
        report.show_hotspots(results, exchange.cells("7d", 9))
        if map_port is None:
            report.show_alerts(results, exchange.alerts)
            progress.print(
                f"\nThe demo planted a theft wave in the last {WAVE_DAYS} days.\n"
                "To watch one build on a live map, run: doorstep demo --serve"
            )
            return
        url = stack.enter_context(_serving(bundle, stage, map_port))
        progress.print(Text.assemble("\nThe map and the checkout box are at ", (url, "bold cyan")))
        progress.print("A theft wave has begun. Its alert opens in about a minute. Ctrl-C stops.")
        report.show_alerts(results, ())
        with suppress(KeyboardInterrupt):
            _keep_trading(results, stage, exchange, shop, start + days * DAY)


def _wait(stage: Stage, exchange: Exchange, done: Callable[[], bool], what: str) -> None:
    def ready() -> bool:
        stage.check()
        exchange.receive()
        return done()

    wait_until(ready, what)


def _serving(bundle: Path, stage: Stage, port: int) -> AbstractContextManager[str]:
    pipeline = Pipeline.open(bundle, TritonAddress(stage.triton) if stage.triton else None)
    settings = WebSettings(port=port, notice=NOTICE)
    return running(pipeline, settings, KafkaConnection(stage.broker), TOPICS)


def _keep_trading(
    console: Console, stage: Stage, exchange: Exchange, shop: Shop, clock: float
) -> None:
    while True:
        clock = min(clock + LIVE_SPEED, time.time())
        exchange.send(shop.events_until(clock))
        time.sleep(1)
        stage.check()
        exchange.receive()
        while exchange.alerts:
            report.show_alert(console, exchange.alerts.pop(0))
