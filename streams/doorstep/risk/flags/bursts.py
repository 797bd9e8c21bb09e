"""Many new customers at one household, or one customer at many new households."""

from typing import NamedTuple

from doorstep.records import Flag
from doorstep.risk.flags.arrivals import NEVER, Arrivals
from doorstep.risk.flags.links import ENTRY, ENTRY_BYTES, Links, Side, is_household
from doorstep.risk.flags.settings import FlagSettings
from doorstep.risk.signals.state import DAY

# A place with a steady flow of newcomers, such as an office, needs this many times its usual number
# on top of the threshold. Chance alone then reaches that less than once in a hundred.
STEADY_FACTOR = 2
# From how many seconds on each unit is used, its length, and its name.
_UNITS = ((2 * DAY, DAY, "day"), (7200, 3600, "hour"), (120, 60, "minute"), (0, 1, "second"))


class Burst(NamedTuple):
    newcomers: int
    start: int
    end: int


class Bursts:
    """A key is a household or a customer, and its parties are its customers or its households.

    A party arrives with its first order there in 60 days. A burst is many arrivals in a few days.
    """

    def __init__(self, settings: FlagSettings, links: Links) -> None:
        self._links = links
        self._window: float = settings.days * DAY
        # Indexed by whether the key is a household's.
        self._thresholds = settings.households, settings.customers
        self._fewest_bytes = min(self._thresholds) * ENTRY_BYTES

    def flag(self, side: Side) -> Flag | None:
        """Flags an order if its party arrived in a burst that is on, or ended only days ago.

        The household's old customers, and the customer's old households, are left alone.
        """
        key, entry = side
        value = self._links.get(key) + entry
        if len(value) < self._fewest_bytes:
            return None
        at_household = is_household(key)
        arrivals: Arrivals = Arrivals(value)
        party, time = ENTRY.unpack(entry)
        arrived: int = arrivals.time_of(party)
        burst = self._largest(
            arrivals,
            self._thresholds[at_household],
            max(arrived, time - self._window),
            arrived + self._window,
        )
        if burst is None:
            return None
        count, span = burst.newcomers, _duration_in_words(burst.end - burst.start)
        if at_household:
            text = f"{count} new customers have ordered to this address within {span}."
            return Flag(code="shared_door", text=text)
        text = f"This customer has ordered to {count} new addresses within {span}."
        return Flag(code="many_doors", text=text)

    def is_news(self, key: int, before: bytes, after: bytes) -> bool:
        """Whether this change of a key's value may change the flags of its open orders."""
        threshold = self._thresholds[is_household(key)]
        if max(len(before), len(after)) < (threshold - 1) * ENTRY_BYTES:
            return False
        earlier: Arrivals = Arrivals(before)
        later: Arrivals = Arrivals(after)
        for at in range(earlier.size):
            if later.time_of(earlier.parties[at]) != earlier.times[at]:
                return True  # An order was edited, erased or grew old.
        for at in range(later.size):
            if earlier.time_of(later.parties[at]) == NEVER:
                newest: int = later.times[later.size - 1]
                return self._largest(later, threshold, later.times[at], newest) is not None
        return False

    def _largest(
        self, arrivals: Arrivals, threshold: int, earliest: float, latest: float
    ) -> Burst | None:
        """Of the bursts that end between the two times. Of equal ones, it is the last."""
        window: float = self._window
        most: int = 0
        most_at: int = 0
        start: int = 0
        older: int = 0
        for last in range(arrivals.size):
            end: int = arrivals.times[last]
            if not earliest <= end <= latest:
                continue
            while arrivals.times[start] < end - window:
                start += 1
            # The usual flow is learned from older arrivals. The window just before is left out,
            # since it may be part of the same burst.
            while arrivals.times[older] < end - 2 * window:
                older += 1
            counted: int = older if older >= threshold else 0  # Any family has a few.
            usual: float = counted * window / max(end - 2 * window - arrivals.times[0], 2 * window)
            allowance: int = int(STEADY_FACTOR * usual)
            if last - start + 1 >= max(threshold + allowance, most):
                most, most_at = last - start + 1, last
        if not most:
            return None
        return Burst(most, arrivals.times[most_at - most + 1], arrivals.times[most_at])


def _duration_in_words(seconds: int) -> str:
    size, name = next((size, name) for least, size, name in _UNITS if seconds >= least)
    count = max(-(-seconds // size), 1)
    return f"{count} {name}{'s' * (count > 1)}"
