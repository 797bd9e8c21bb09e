"""A token bucket for each client."""

import ipaddress
import time
from collections import OrderedDict
from collections.abc import Callable

MAX_CLIENTS = 100_000


class RateLimit:
    """Allows a minute's requests at once, and refills evenly. Belongs to one event loop."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.per_minute = per_minute
        self._clock = clock
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def wait_for(self, host: str) -> float:
        """Counts a request. Returns 0 if it may go ahead, or else the seconds until one may."""
        client, now = _client(host), self._clock()
        left, last_seen = self._buckets.pop(client, (self.per_minute, now))
        left = min(self.per_minute, left + (now - last_seen) * self.per_minute / 60)
        self._buckets[client] = (left - 1 if left >= 1 else left, now)
        if len(self._buckets) > MAX_CLIENTS:
            self._buckets.popitem(last=False)
        return max(0.0, (1 - left) * 60 / self.per_minute)


def _client(host: str) -> str:
    """One IPv6 subscriber has a whole /64 to send from."""
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(address.ipv4_mapped or int(address) >> 64)
