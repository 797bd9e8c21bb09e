"""Shares out the group's partitions so that state stays where it is.

One worker gets the partitions with one number, of every topic. Each keeps the numbers that it has
unless it has too many, so a rebalance moves only what it must.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import msgspec
from aiokafka.coordinator.protocol import (
    ConsumerProtocolMemberAssignment,
    ConsumerProtocolMemberMetadata,
)


class Held(msgspec.Struct):
    """The numbers whose state a worker has, and when it was given them: 0 if only on its disk."""

    numbers: list[int]
    since: float = 0


def share_out(numbers: Collection[int], holdings: Mapping[str, Held]) -> dict[int, str]:
    """A worker keeps its lowest numbers, so the one that sums the totals, with 0, goes on."""
    had: dict[int, str] = {}
    for member in sorted(holdings, key=lambda each: (holdings[each].since, each)):
        had |= dict.fromkeys(holdings[member].numbers, member)
    held = {member: sorted(n for n in numbers if had.get(n) == member) for member in holdings}
    members = sorted(holdings, key=lambda each: (-len(held[each]), held[each], each))
    least, more = divmod(len(numbers), len(members))
    room = {member: least + (at < more) for at, member in enumerate(members)}
    owners = {n: member for member in members for n in held[member][: room[member]]}
    vacancies = [member for member in members for _ in range(room[member] - len(held[member]))]
    return owners | dict(zip(sorted(set(numbers) - owners.keys()), vacancies, strict=True))


class StickyByNumber:
    """An assignor for aiokafka. Its name keeps out the workers of earlier formats."""

    name = "doorstep-3"

    def __init__(self, on_disk: Iterable[int]) -> None:
        self._held = Held(sorted(on_disk))

    def metadata(self, topics: Iterable[str]) -> ConsumerProtocolMemberMetadata:
        return ConsumerProtocolMemberMetadata(0, list(topics), msgspec.json.encode(self._held))

    def assign(self, cluster: Any, members: Mapping[str, Any]) -> dict[str, Any]:
        topics = {topic for member in members.values() for topic in member.subscription}
        partitions = {topic: cluster.partitions_for_topic(topic) or () for topic in topics}
        holdings = {
            name: msgspec.json.decode(member.user_data, type=Held)
            for name, member in members.items()
        }
        owners = share_out(set().union(*partitions.values()), holdings)
        given: dict[str, dict[str, list[int]]] = {name: defaultdict(list) for name in members}
        for topic, numbers in partitions.items():
            for number in sorted(numbers):
                # While a new source is rolled out, its partitions wait for their numbers' owners.
                if topic in members[owner := owners[number]].subscription:
                    given[owner][topic].append(number)
        return {
            name: ConsumerProtocolMemberAssignment(0, sorted(its.items()), b"")
            for name, its in given.items()
        }

    def on_assignment(self, assignment: ConsumerProtocolMemberAssignment) -> None:
        numbers = {each.partition for each in assignment.partitions()}
        self._held = Held(sorted(numbers), time.time())
