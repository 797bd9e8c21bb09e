"""Public address points in their millions, which are cleaned by street and not one by one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from doorstep.address import Address, country_rules
from doorstep.address.format.keys import house_number
from doorstep.arrays import Ints
from doorstep.gazetteer import Layer
from doorstep.gazetteer.door_tables import DOORS
from doorstep_training.geocoder.tables import DOORSTEP_ACCURACY_M, door_columns
from doorstep_training.history import History
from doorstep_training.reading.references import as_history

# Up to this many points are learned as a history's rows are, which teaches interpolation too.
LEARNED_IN_FULL = 60_000
_STREET = ("country", "state", "city", "postcode", "street")

Clean = Callable[[Sequence[str], Sequence[str | None]], list[Address]]


@dataclass(frozen=True)
class Reference:
    """`rows` join the history. Each of the other `points` names the example of its street."""

    rows: History
    examples: History
    points: pa.Table  # example, house, lat, lon

    @classmethod
    def of(cls, batches: Iterable[pa.RecordBatch]) -> "Reference":
        """Holds one text for each street, and a few bytes for each point."""
        streets: dict[str, int] = {}
        whole, examples, points = [], [], []
        room = LEARNED_IN_FULL
        for batch in batches:
            has_parts = pc.and_(
                pc.not_equal(batch["street"], ""), pc.not_equal(batch["number"], "")
            )
            is_door = pc.and_(
                has_parts, pc.invert(pc.greater(batch["accuracy_m"], DOORSTEP_ACCURACY_M))
            )
            is_bulk = is_door.fill_null(False).to_numpy(zero_copy_only=False) & (
                np.arange(len(batch)) >= room
            )
            room = max(0, room - len(batch))
            whole.append(batch.filter(~is_bulk))
            if not len(bulk := batch.filter(is_bulk)):
                continue
            names = pc.binary_join_element_wise(
                *(bulk[name] for name in _STREET), "|"
            ).dictionary_encode()
            known = len(streets)
            ids = np.array(
                [streets.setdefault(name, len(streets)) for name in names.dictionary.to_pylist()]
            )
            which = names.indices.to_numpy()
            examples.append(bulk.take(np.unique(which, return_index=True)[1][ids >= known]))
            columns = {"example": ids[which].astype(np.int32), "house": bulk["number"]}
            points.append(pa.table(columns | {"lat": bulk["lat"], "lon": bulk["lon"]}))
        streets_only = as_history(examples)
        rows = History.concat([as_history(whole), streets_only])
        return cls(rows, streets_only, pa.concat_tables(points) if points else pa.table({}))

    def doors(self, clean: Clean) -> pa.Table:
        """The points as a table of doors, with each street as its example is cleaned."""
        if not len(self.points):
            return DOORS.empty_table()
        cleaned = clean(self.examples.address.tolist(), self.examples.country.tolist())
        names = DOORS.names[-8:-2]
        streets = dict(zip(names, zip(*map(door_columns, cleaned), strict=False), strict=False))
        houses = self.points["house"].combine_chunks().dictionary_encode()
        numbers = pa.array(map(house_number, houses.dictionary.to_pylist()), pa.int32()).take(
            houses.indices
        )
        example: Ints = self.points["example"].to_numpy()
        is_street = np.array([name is not None for name in streets["street"]])
        is_street &= [country_rules(address.country).has_numbered_streets for address in cleaned]
        count = len(example)
        columns = {
            name: pa.array(values, pa.string()).take(example) for name, values in streets.items()
        }
        columns |= {name: self.points[name] for name in ("lat", "lon", "house")}
        columns |= {
            "key": pa.nulls(count, pa.string()),
            "number": numbers,
            "fixes": np.ones(count, np.int32),
        }
        columns |= {
            "spread_m": np.zeros(count, np.float32),
            "layer": np.full(count, Layer.REFERENCE, np.uint8),
        }
        is_usable = is_street[example] & numbers.is_valid().to_numpy(zero_copy_only=False)
        table = pa.table(columns, schema=DOORS)
        return table if is_usable.all() else table.filter(is_usable)
