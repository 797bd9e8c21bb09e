"""Adds new rows to the history that a bundle holds."""

import sys
from dataclasses import replace

import numpy as np

from doorstep.bundle import HISTORY, Bundle
from doorstep_training.history import History


def updated_history(bundle: Bundle, new: History) -> History:
    """Exports overlap, so a row that comes again adds its point and its claims to its old self."""
    old = History.load(bundle.folder / HISTORY)
    position = {identity: row for row, identity in enumerate(_identities(old))}
    position.pop(None, None)
    # Format 1 bundles have a file's country column at the end of the text.
    ends = [f", {country}" if country else "" for country in new.country]
    joined = replace(new, address=new.address + np.array(ends, object))
    both = zip(_identities(new), _identities(joined), strict=True)
    earlier = np.array(
        [position.get(one, position.get(other, -1)) for one, other in both], np.int64
    )
    whole = History.concat([old, new])
    before, again = earlier[earlier >= 0], len(old) + np.flatnonzero(earlier >= 0)
    if len(again):
        print(f"{len(again):,} of the rows are in the bundle already", file=sys.stderr)
    whole.absorb(before, again)
    whole = whole.take(np.delete(np.arange(len(whole)), again))
    # The kept networks have one output for each of the bundle's labels, in its order.
    return replace(whole, labels={name: whole.labels[name] for name in bundle.labels})


def _identities(history: History) -> list[tuple[object, ...] | None]:
    """An id alone is not enough, since each export may number its rows from 1.

    None where a row with no id and no time can't be told from another delivery to the same door.
    """
    times = np.nan_to_num(history.time).tolist()
    rows = zip(history.order_id, history.address, times, history.is_reference, strict=True)
    return [row if row[0] or row[2] or row[3] else None for row in rows]
