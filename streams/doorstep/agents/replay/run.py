"""Backfills a range of event time into topics of its own, with the worker's own two stages.

It joins no group. Its progress is kept as the offsets of its own namespace's group, so a second
run goes on from there, on any host.
"""

import math
import shutil
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace

from tqdm import tqdm

from doorstep.agents.checkpoint.folder import claim_folder
from doorstep.agents.count.counting import Counting, open_counting
from doorstep.agents.enrich.batches import Enrichment
from doorstep.agents.enrich.follower import open_follower
from doorstep.agents.enrich.scoring import Scorer
from doorstep.agents.replay.progress import Progress, open_progress
from doorstep.agents.replay.routing import Period, ReplayRouter
from doorstep.agents.settings import StreamSettings
from doorstep.enrich import Pipeline
from doorstep.errors import DoorstepError
from doorstep.hotspots import Tick
from doorstep.kafka import KafkaConnection, Topics
from doorstep.kafka.admin import prepare_topics
from doorstep.kafka.plan import plan_replay
from doorstep.kafka.publisher import Publisher
from doorstep.kafka.reader import Reader, following, open_reader, source_of
from doorstep.sources.codecs.outputs import output_encoders
from doorstep.times import format_time

SAVE_EVERY_S = 2


async def replay(
    settings: StreamSettings,
    pipeline: Pipeline,
    period: Period,
    into: Topics,
    warn: Callable[[str], None],
) -> Counter[str]:
    """Returns what became of the records that this run read. `settings` has the live topics."""
    connection, decoder = settings.connection, settings.decoder
    existing = await _existing_topics(connection)
    sources = [name for name in decoder.topics if name in existing]
    if not sources:
        raise DoorstepError(f"nothing to replay: Kafka has none of {', '.join(decoder.topics)}")
    cluster = await prepare_topics(
        connection, plan_replay(into, decoder.roles, settings.topic_settings)
    )
    encoders = await output_encoders(
        settings.output_format, connection.registry, into, cluster.topics
    )
    settings = replace(settings, encoders=encoders)
    tally: Counter[str] = Counter()
    scorer = Scorer(pipeline)
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        reader = await enter(following(connection, sources))
        terms = (period, pipeline.bundle.id, settings.hotspots, sorted(decoder.topics))
        # The group's offsets outlive the topics that they describe.
        resume = into.ledger in existing
        progress = await enter(open_progress(connection, into, reader, terms, resume))
        await _warn_of_lost_records(reader, period, warn)
        folder = stack.enter_context(claim_folder(settings.state_dir, into.namespace))
        folder.adopt(cluster.id)
        # Its copy of the addresses would outlive any erasure, and a second run can rebuild it.
        stack.callback(shutil.rmtree, folder.path)
        follower = await enter(
            open_follower(
                connection,
                decoder,
                into,
                live=settings.topics,
                existing=cluster.topics,
                path=folder.lookups,
                put_override=scorer.put_override,
            )
        )
        enrichment = Enrichment(
            into,
            decoder,
            follower,
            scorer,
            await enter(Publisher(connection, encoders)),
            lambda lookups, now: ReplayRouter(into, lookups, now, period, pipeline.bundle, tally),
        )
        counting = await enter(
            open_counting(
                connection, into, settings.hotspots, folder, _never_fenced, alerts_from=period.start
            )
        )
        await _run(settings, period, reader, progress, enrichment, counting)
    return tally


async def _run(
    settings: StreamSettings,
    period: Period,
    reader: Reader,
    progress: Progress,
    enrichment: Enrichment,
    counting: Counting,
) -> None:
    async def count(*, final: bool) -> None:
        await progress.save()
        timed = (
            each for each in progress.left if settings.decoder.role_of(each.topic) != "addresses"
        )
        await counting.tick(Tick(period.clock(), tuple(map(source_of, timed)), final))
        await counting.catch_up()
        # Totals from part of the range would only mislead, so they come once, at the end.
        await counting.checkpoint(totals=final)

    next_save = time.monotonic() + SAVE_EVERY_S
    total = sum(progress.left.values())
    with tqdm(total=total, desc="replay", unit=" records", mininterval=1, disable=not total) as bar:
        async for batch in reader.read(progress.positions, progress.ends, settings.batch_size):
            await enrichment.process(batch.records, (), _never_fenced)
            progress.positions |= batch.positions
            bar.update(total - sum(progress.left.values()) - bar.n)
            if time.monotonic() >= next_save:
                await count(final=False)
                next_save = time.monotonic() + SAVE_EVERY_S
    await count(final=True)


async def _never_fenced() -> None:
    """A replay has no group to be fenced from."""


async def _existing_topics(connection: KafkaConnection) -> set[str]:
    async with open_reader(connection) as reader:
        return set(await reader.topics())


async def _warn_of_lost_records(
    reader: Reader, period: Period, warn: Callable[[str], None]
) -> None:
    starts, ends = await reader.starts(reader.partitions), await reader.ends(reader.partitions)
    kept_from: dict[str, float] = {}
    for partition, start in starts.items():
        if start > 0:
            first = await reader.first_from(partition, start, ends[partition])
            since = first.timestamp / 1000 if first else time.time()
            kept_from[partition.topic] = max(since, kept_from.get(partition.topic, -math.inf))
    for topic, since in kept_from.items():
        if since > period.start - period.warm_up:
            what = "the range" if since > period.start else "the warm-up"
            warn(
                f"{what} starts before the retention of {topic}, "
                f"which has dropped records written before {format_time(since)}"
            )
