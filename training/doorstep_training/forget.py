"""Erasure: rebuilds a bundle without some addresses or orders."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from doorstep.address import MAX_LENGTH, Address, Cleaner
from doorstep.bundle import HISTORY, Bundle
from doorstep.enrich import Pipeline
from doorstep.errors import DoorstepError
from doorstep.suppression import Suppression, address_marks, order_mark
from doorstep_training.history import History
from doorstep_training.staging import check_destination
from doorstep_training.train import BATCH, TrainSettings, train


class Forgotten(NamedTuple):
    bundle: str
    rows: int
    not_found: list[str]


def forget(
    bundle: Bundle, out: Path, addresses: Sequence[str], orders: Sequence[str], list_path: Path
) -> Forgotten:
    check_destination(out)
    if any(not 0 < len(text.strip()) <= MAX_LENGTH for text in addresses):
        raise DoorstepError(f"an address to forget must have 1 to {MAX_LENGTH:,} characters")
    history = History.load(bundle.path / HISTORY)
    pipeline = Pipeline.open(bundle)
    named = pipeline.clean(addresses)
    asked = Suppression(_marks(named), frozenset(map(order_mark, orders)))

    texts = list(dict.fromkeys(history.address)) if named else []
    found = [
        address
        for start in range(0, len(texts), BATCH)
        for address in pipeline.clean(texts[start : start + BATCH])
        if asked.covers_address(address)
    ]
    # A lexicon that has lost the address can no longer tell that these are spellings of it.
    unlearned = Cleaner.empty().clean([*addresses, *(address.raw for address in found)])
    suppression = bundle.suppression | asked | Suppression(_marks([*found, *unlearned]))
    suppression.save(list_path)

    erased_texts, erased_orders = {address.raw for address in found}, set(orders)
    rows = zip(history.address, history.order_id, strict=True)
    kept = np.array(
        [text not in erased_texts and order not in erased_orders for text, order in rows]
    )
    summary = train(history.take(kept), out, TrainSettings(), reuse=bundle, suppression=suppression)

    held, held_orders = Suppression(_marks(found)), set(history.order_id)
    not_found = [
        *(
            f"address {number}"
            for number, each in enumerate(named, 1)
            if not held.covers_address(each)
        ),
        *(f"order {order!r}" for order in orders if order not in held_orders),
    ]
    return Forgotten(summary["bundle"], int((~kept).sum()) + summary["left_out"], not_found)


def _marks(addresses: Sequence[Address]) -> frozenset[str]:
    return frozenset(mark for address in addresses for mark in address_marks(address))
