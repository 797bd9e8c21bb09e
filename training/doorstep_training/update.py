"""The history that a bundle holds, with rows added or taken out."""

from dataclasses import replace

import numpy as np

from doorstep.bundle import HISTORY, Bundle
from doorstep_training.history import History


def updated_history(bundle: Bundle, new: History) -> History:
    """Exports overlap, so a row that comes again replaces its old self and brings its claims."""
    old = History.load(bundle.path / HISTORY)
    again = set(_identities(new)) - {None}
    kept = np.array([identity not in again for identity in _identities(old)], bool)
    whole = History.concat([old.take(kept), new])
    # The kept networks have one output for each of the bundle's labels, in its order.
    return replace(whole, labels={name: whole.labels[name] for name in bundle.labels})


def _identities(history: History) -> list[object]:
    """An order's id, or else its address and time. None where a repeat can't be recognized."""
    columns = (history.order_id, history.address, history.time, history.is_reference)
    return [
        order_id or ((address, None) if is_reference else (address, time) if time == time else None)
        for order_id, address, time, is_reference in zip(*columns, strict=True)
    ]
