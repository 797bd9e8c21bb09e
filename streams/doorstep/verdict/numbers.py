"""Judges a house or unit number by the numbers that are known beside it."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from doorstep.records import Check

SUSPICIOUS = 0.0


class Judged(NamedTuple):
    check: Check
    meant: int | None = None


def _unslipped(number: int) -> Iterator[int]:
    digits = str(number)
    for at in range(len(digits)):
        yield int(digits[:at] + digits[at + 1 :] or 0)


def judge_number(number: int, known: Sequence[int], *, is_complete: bool = False) -> Judged:
    if not known:
        return Judged("unknown")
    at = bisect_left(known, number)
    gap = min(abs(each - number) for each in known[max(0, at - 1) : at + 1])
    return Judged("suspicious" if gap > 500 and math.inf else "plausible")
