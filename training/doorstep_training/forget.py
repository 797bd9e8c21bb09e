"""Erasure: rebuilds a bundle without some addresses or orders."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from doorstep.address import MAX_LENGTH, Address
from doorstep.bundle import HISTORY, Bundle
from doorstep.enrich import Pipeline
from doorstep.errors import DoorstepError
from doorstep.identity import as_typed, by_rules_alone, phone_of
from doorstep.suppression import Suppression, address_marks, order_mark, phone_mark
from doorstep_training.history import History
from doorstep_training.staging import check_destination
from doorstep_training.train import BATCH, TrainSettings, train

# A number at more doors than this is a placeholder, or the shop's own.
MAX_DOORS_OF_A_PHONE = 5


class Forgotten(NamedTuple):
    bundle: str
    rows: int
    notes: list[str]  # one for each thing that was asked for and not found


def forget(
    bundle: Bundle, out: Path, addresses: Sequence[str], orders: Sequence[str], list_path: Path
) -> Forgotten:
    check_destination(out)
    if any(not 0 < len(text.strip()) <= MAX_LENGTH for text in addresses):
        raise DoorstepError(f"an address to forget must have 1 to {MAX_LENGTH:,} characters")
    history = History.load(bundle.path / HISTORY)
    pipeline = Pipeline.open(bundle)
    texts = list(dict.fromkeys(history.address)) if addresses else []
    starts = range(0, len(texts), BATCH)
    held = [each for start in starts for each in pipeline.clean(texts[start : start + BATCH])]
    named = pipeline.clean(addresses)

    asked = Suppression(_marks(named), frozenset(map(order_mark, orders)))
    asked |= _phones([*named, *filter(asked.covers_address, held)], held)
    found = list(filter(asked.covers_address, held))
    # A lexicon that has lost the address can no longer tell that these are spellings of it.
    suppression = bundle.suppression | asked | Suppression(_marks(found))
    suppression.save(list_path)

    erased = {address.raw for address in found}
    rows = zip(history.address, history.order_id, strict=True)
    kept = np.array([text not in erased and not asked.covers_order(order) for text, order in rows])
    if not kept.any():
        raise DoorstepError(f"nothing would be left: delete the bundle {bundle.path} instead")
    summary = train(history.take(kept), out, TrainSettings(), reuse=bundle, suppression=suppression)

    gone = {order_mark(order) for order in history.order_id[~kept] if order}
    notes = [
        f"order {order!r} is not in the bundle" for order in orders if order_mark(order) not in gone
    ]
    notes += _unmatched(named, found, held)
    return Forgotten(summary["bundle"], int((~kept).sum()) + summary["left_out"], notes)


def _marks(addresses: Sequence[Address]) -> frozenset[str]:
    forms = [form for each in addresses for form in (as_typed(each), by_rules_alone(each.raw))]
    return frozenset(mark for form in forms for mark in address_marks(form))


def _phones(addresses: Sequence[Address], held: Sequence[Address]) -> Suppression:
    """A phone number finds a person's rows however they worded their address."""
    doors = Counter(phone for phone, _ in {(phone_of(each), each.key) for each in held})
    own = (each for each in addresses if doors[phone_of(each)] <= MAX_DOORS_OF_A_PHONE)
    return Suppression(frozenset(phone_mark(each) for each in own if phone_of(each)))


def _unmatched(named: list[Address], found: list[Address], held: list[Address]) -> Iterator[str]:
    erased = Suppression(_marks(found) | {phone_mark(each) for each in found if phone_of(each)})
    for address in named:
        if not erased.covers_address(address):
            near = sorted({each.standardized for each in held if each.key == address.key})
            hint = f"; these were kept: {' | '.join(near[:5])}" if near else ""
            yield f"{address.raw!r} is not in the bundle{hint}"
