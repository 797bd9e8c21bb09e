"""A shop's deliveries, as columns."""

from dataclasses import dataclass, field

import numpy as np

from doorstep.arrays import Array, Floats, Ints, Mask


@dataclass(frozen=True)
class History:
    """One entry per row in every column. NaN, or None in a column of objects, means unknown."""

    address: Array  # str objects
    order_id: Array  # str objects
    lat: Floats
    lon: Floats
    accuracy_m: Floats
    time: Floats  # seconds since the epoch
    is_reference: Mask  # public address points and centroids, which are not deliveries
    labels: dict[str, Floats] = field(default_factory=dict)
    attributes: dict[str, Array] = field(default_factory=dict)  # str, float or bool objects

    def __len__(self) -> int:
        return len(self.address)

    @property
    def has_point(self) -> Mask:
        return np.isfinite(self.lat) & np.isfinite(self.lon)

    def take(self, rows: Ints | Mask) -> "History":
        return History(
            self.address[rows],
            self.order_id[rows],
            self.lat[rows],
            self.lon[rows],
            self.accuracy_m[rows],
            self.time[rows],
            self.is_reference[rows],
            {name: column[rows] for name, column in self.labels.items()},
            {name: column[rows] for name, column in self.attributes.items()},
        )
