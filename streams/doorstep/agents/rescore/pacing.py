"""How many re-scores may go along with a batch. Each costs as much as a new order."""

# New records and re-scores together may come to this many a second.
SPARE_RATE = 400
# Past that rate new records come first, and there is one re-score for so many of them.
RECORDS_FOR_EACH = 16
# A worker that is short of time gets larger batches, and each then takes fewer along.
BESIDE_ONE_RECORD = 32
IN_AN_EMPTY_BATCH = 512
# A changed order is marked, published and unmarked. That is three writes for the batch where it
# would have had one, so a busy worker saves its re-scores up.
FEWEST_WHEN_BUSY = 16


class Pacer:
    """A token bucket, which both time and new records fill."""

    def __init__(self, now: float) -> None:
        self._filled_at = now
        self._tokens: float = BESIDE_ONE_RECORD

    def allowed(self, records: int, now: float) -> int:
        spare, self._filled_at = SPARE_RATE * (now - self._filled_at) - records, now
        share = records / RECORDS_FOR_EACH
        fewest = FEWEST_WHEN_BUSY if spare < share else 0
        most = max(BESIDE_ONE_RECORD / max(1, records), share + fewest)
        self._tokens = min(self._tokens + max(spare, share), most)
        if not records:
            return IN_AN_EMPTY_BATCH
        return int(self._tokens) if self._tokens >= fewest else 0

    def spend(self, count: int) -> None:
        self._tokens = max(0, self._tokens - count)
