"""Keeps a worker's saved addresses, overrides and suppression list level with Kafka.

Every worker reads all addresses, whichever partitions it owns, so the join needs no
co-partitioning. It reads them from their source topics, and so has an address as soon as it is
written. The address book is the lasting copy, for a worker that starts with nothing.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, closing

from aiokafka import ConsumerRecord

from doorstep.agents.enrich.live import LiveOverrides
from doorstep.agents.enrich.lookups import Lookups
from doorstep.agents.folder import StateFolder
from doorstep.bundle.suppression import Suppression
from doorstep.common.errors import DoorstepError
from doorstep.kafka import KafkaConnection, Topics
from doorstep.kafka.reader import Batch, Offsets, Reader, following
from doorstep.kafka.topics import FORGOTTEN
from doorstep.match import MAX_LENGTH
from doorstep.orders.addresses import Version
from doorstep.orders.status import OPEN_FOR
from doorstep.records.events import AddressEvent, BadEvent, Event, Tombstone
from doorstep.sources import Decoder
from doorstep.sources.forgotten import SharedList, is_listing

log = logging.getLogger(__name__)


def decode(decoder: Decoder, record: ConsumerRecord) -> Event | BadEvent:
    try:
        return decoder.decode_record(record)
    except BadEvent as error:
        # Their frames hold the whole batch, which would then last until a garbage collection.
        error.__traceback__ = error.__context__ = error.__cause__ = None
        return error


def version_of(event: AddressEvent, record: ConsumerRecord) -> Version:
    # One character too many is enough to have it refused for its length.
    text = event.address.strip()[: MAX_LENGTH + 1]
    return Version(event.time, record.timestamp / 1000, record.offset, text, event.country or "")


class Follower:
    """`suppression` is this host's own list together with the one on Kafka."""

    def __init__(
        self,
        reader: Reader,
        decoder: Decoder,
        live_topics: Topics,
        folder: StateFolder,
        overrides: LiveOverrides,
        *,
        open_for: float,
        suppression: Suppression,
        is_live: bool,
    ) -> None:
        self._own_list, self._is_live = suppression, is_live
        self._shared_list = SharedList()
        self._merge_lists()
        self.reader = reader
        self.lookups = Lookups(folder)
        self.overrides = overrides
        self.open_for = open_for
        self.topics = {partition.topic for partition in reader.partitions}
        self._folder = folder
        self._decoder = decoder
        self._live_topics = live_topics
        self._positions: Offsets = {}
        # By partition and offset. Every worker finds the same ones, and one dead-letters each.
        self.bad_overrides: dict[tuple[int, int], BadEvent] = {}

    async def load(self) -> None:
        """Goes on from the copy on disk, or from the address book if that can't be trusted."""
        stored = self.lookups.followed()
        partitions = [partition for partition in self.reader.partitions if partition in stored]
        starts, ends = await self.reader.starts(partitions), await self.reader.ends(partitions)
        if not (stored and all(starts[each] <= stored[each] <= ends[each] for each in partitions)):
            self.lookups.forget_addresses()
            await self._load_book()
        self._positions = self.lookups.followed()
        await self.catch_up()

    def close(self) -> None:
        self.lookups.close()

    async def notice_new_partitions(self) -> None:
        await self.reader.follow(self.topics)

    async def catch_up(self) -> None:
        """Afterwards, whatever was written before the call is in force."""
        await self.read_to(await self.ends())

    async def ends(self) -> Offsets:
        partitions = self.reader.partitions
        if new := [partition for partition in partitions if partition not in self._positions]:
            self._positions |= await self.reader.starts(new)
        return await self.reader.ends(partitions)

    async def read_to(self, ends: Offsets) -> bool:
        """Says whether there was anything to read."""
        if all(self._positions[each] >= end for each, end in ends.items()):
            return False
        # The suppression list comes first, so that no forgotten address reaches the disk.
        first = {at: end for at, end in ends.items() if self._is_override(at.topic)}
        for part in (first, ends):
            async for batch in self.reader.read(self._positions, part):
                await self._apply(Batch([*filter(self._is_news, batch.records)], batch.positions))
        return True

    async def tidy(self) -> None:
        async with self.lookups.in_use:
            self.lookups.tidy(self.open_for)
            self._folder.note_current()
            await asyncio.to_thread(self.lookups.scrub)

    def _is_override(self, topic: str) -> bool:
        """Those live in memory, and are read from their start at every launch."""
        return topic == self._live_topics.address_overrides

    def _is_news(self, record: ConsumerRecord) -> bool:
        """The book repeats what the sources said, except for the erasures of `doorstep forget`."""
        is_forgotten = record.value is None and FORGOTTEN in dict(record.headers)
        return record.topic != self._live_topics.address_book or is_forgotten

    async def _load_book(self) -> None:
        reader = self.reader
        if not (book := reader.of(self._live_topics.address_book)):
            return
        log.info("loading the addresses from Kafka")
        # Asked first: an address is in the book before its offset is committed.
        sources = reader.of(*self._decoder.topics_of("addresses"))
        covered = await reader.committed(self._live_topics.group, sources)
        ends = await reader.ends(book)
        async for batch in reader.read(await reader.starts(book), ends):
            await self._apply(Batch(batch.records, {}))
        await self._apply(Batch([], covered | ends))

    async def _apply(self, batch: Batch) -> None:
        await self._decoder.prepare(batch.records)
        overrides = [each for each in batch.records if self._is_override(each.topic)]
        lasting = {at: to for at, to in batch.positions.items() if not self._is_override(at.topic)}
        with self.lookups.changing(lasting):
            for record in batch.records:
                if not self._is_override(record.topic):
                    self._put_address(record)
        self._positions |= lasting
        if self._shared_list.take(overrides):
            self._merge_lists()
        for record in overrides:
            if not is_listing(record):
                await self._override(record)
        self._positions |= batch.positions

    def _put_address(self, record: ConsumerRecord) -> None:
        if record.topic not in self._decoder.sources:
            self.lookups.put_address(record.key.decode(), record.value)
        elif isinstance(event := decode(self._decoder, record), AddressEvent):
            if not self.suppression.covers_event(event, record.timestamp / 1000):
                self.lookups.add_version(event.address_id, version_of(event, record))
        elif isinstance(event, Tombstone):
            self.lookups.put_address(event.id, None)

    def _merge_lists(self) -> None:
        merged = self._own_list | self._shared_list.suppression()
        self.suppression = merged.for_live_orders() if self._is_live else merged

    async def _override(self, record: ConsumerRecord) -> None:
        try:
            await self.overrides.put((record.key or b"").decode(), record.value)
        except (DoorstepError, UnicodeDecodeError) as error:
            cause = str(error) if isinstance(error, DoorstepError) else "the key is not UTF-8"
            self.bad_overrides[record.partition, record.offset] = BadEvent(
                "invalid_override", cause
            )


@asynccontextmanager
async def open_follower(
    connection: KafkaConnection,
    decoder: Decoder,
    live_topics: Topics,
    *,
    existing: Collection[str],
    folder: StateFolder,
    overrides: LiveOverrides,
    suppression: Suppression,
    open_for: float = OPEN_FOR,
    is_live: bool = True,
) -> AsyncIterator[Follower]:
    """A replay reads the live address book and overrides too."""
    wanted = [
        *decoder.topics_of("addresses"),
        live_topics.address_book,
        live_topics.address_overrides,
    ]
    async with following(connection, [name for name in wanted if name in existing]) as reader:
        follower = Follower(
            reader,
            decoder,
            live_topics,
            folder,
            overrides,
            open_for=open_for,
            suppression=suppression,
            is_live=is_live,
        )
        with closing(follower):
            await follower.load()
            yield follower
            follower.lookups.scrub(at_once=True)
