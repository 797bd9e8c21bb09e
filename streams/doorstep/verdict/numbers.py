"""Judges a house number by the numbers that are known on its street.

A logistic model gives the odds that the number is a slip, and not a real door that no layer has
yet. Its weights were fitted on real numbers, each left out of its street in turn, and generated
slips of them, in six towns at several depths of history.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from operator import sub
from typing import NamedTuple

from doorstep.records import Check

# A number is doubted past these log odds. Two known houses say little, so few raise the bar.
DOUBT, DOUBT_WITH_ONE_HOUSE = -0.55, 6.0
# Where a reference lists the whole street, a real door is seldom missing from it.
COMPLETE_STREET = 1.0
# One parcel to a number this far from all the others is more likely a placeholder than proof.
STRAY = 7.0
NEARBY = 8  # known numbers on each side, whose gaps are the street's spacing there
FEWEST_KNOWN = 2
CLOSE = 8  # A number this near to the next is no stray.


class Judged(NamedTuple):
    check: Check
    meant: int | None = None  # a small edit of the typed number that fits far better


def _unslipped(digits: str) -> Iterator[tuple[str, float]]:
    """What may have been meant, and how likely that slip is beside the others."""
    for at, digit in enumerate(digits):
        before, after = digits[:at], digits[at + 1 :]
        yield before + after, 1.0 if digit in (before[-1:], after[:1]) else 0.05
        if after:
            yield before + after[0] + digit + after[1:], 1.0
        yield from ((before + other + after, 0.1) for other in "0123456789")
    for at in range(len(digits) + 1):
        yield from ((digits[:at] + other + digits[at:], 0.5) for other in "0123456789")


def _log_odds_of_a_slip(number: int, known: Sequence[int]) -> float:
    at = bisect_left(known, number)
    near = known[max(0, at - NEARBY) : at + NEARBY]
    gaps = sorted(map(sub, near[1:], near))
    spacing = max(2, gaps[len(gaps) // 2])
    nearest, second = sorted(known[max(0, at - 2) : at + 2], key=lambda each: abs(each - number))[
        :2
    ]
    odd = sum(map((1).__and__, near))
    own_side = odd if number % 2 else len(near) - odd
    return (
        -4.18
        + 1.06 * math.log1p(abs(nearest - number) / spacing)
        + 0.19 * math.log1p(abs(second - number) / spacing)
        + 1.55 * math.log1p(abs(nearest - number) / max(1, nearest))
        + 0.32 * math.log(len(known))
        + 1.04 * (not known[0] - 2 * spacing <= number <= known[-1] + 2 * spacing)
        - 1.53 * math.log(min(1.0, 2 * (own_side + 0.7) / (len(near) + 1.4)))
    )


def _without_strays(known: Sequence[int]) -> Sequence[int]:
    """One stray number doesn't stretch a street."""
    is_apart = len(known) > 2 * FEWEST_KNOWN and known[-1] - known[-2] > CLOSE
    if is_apart and _log_odds_of_a_slip(known[-1], known[:-1]) > STRAY / 2:
        return known[:-1]
    return known


def judge_number(number: int, known: Sequence[int], *, is_complete: bool = False) -> Judged:
    """`known` is ascending and distinct. A number among them may yet be a stray."""
    others = [*known[: bisect_left(known, number)], *known[bisect_right(known, number) :]]
    is_known = len(others) < len(known)
    if number == 0 and not is_known:
        return Judged("suspicious")
    if len(others) < FEWEST_KNOWN:
        return Judged("confirmed" if is_known else "unknown")
    odds = _log_odds_of_a_slip(number, _without_strays(others))
    if is_known:
        return Judged("suspicious" if odds > STRAY else "confirmed")
    if odds + COMPLETE_STREET * is_complete < DOUBT + DOUBT_WITH_ONE_HOUSE / len(others):
        return Judged("plausible")
    doors = set(others)
    edits: dict[int, float] = {}
    for text, weight in _unslipped(str(number)):
        if text[:1] not in ("", "0"):
            edits[int(text)] = max(edits.get(int(text), 0.0), weight)
    ranked = sorted(
        ((weight, meant) for meant, weight in edits.items() if meant in doors), reverse=True
    )
    is_clear = ranked and ranked[0][0] > sum(weight for weight, _ in ranked[1:])
    return Judged("suspicious", ranked[0][1] if is_clear else None)
