"""The one store of places: regions, towns, postcodes, streets and doors, in layers."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from doorstep.address import Address
from doorstep.address.countries import UNKNOWN, country_rules
from doorstep.arrays import Array
from doorstep.gazetteer.building.columns import build
from doorstep.gazetteer.building.lexicon import Lexicon
from doorstep.gazetteer.country import CountryGazetteer, Match
from doorstep.gazetteer.files import open_index
from doorstep.gazetteer.labels import Labels
from doorstep.gazetteer.rows import Door, Layer
from doorstep.gazetteer.store import Columns, Store, Texts

__all__ = ["ATLAS", "ATLAS_ID", "CountryGazetteer", "Door", "Gazetteer", "Layer", "Match"]

ATLAS = Path(__file__).with_name("atlas")
ATLAS_ID = "atlas-1"


@cache
def atlas_of(code: str) -> Store | None:
    """Its keys follow the country's file, so a country without one has no atlas either."""
    has_file = code != UNKNOWN and not country_rules(code).rules.keeps_text
    columns: dict[str, Array] = {}
    for path in ATLAS.glob(f"{code}-*.npz") if has_file else ():
        with np.load(path) as archive:  # It is packed, and small enough to unpack.
            columns.update(archive)
    return Store(columns) if columns else None


@cache
def _nothing_learned(code: str) -> Store:
    return build(code, Lexicon())


class Gazetteer(Labels):
    """Each country is opened when it is first asked for."""

    def __init__(
        self,
        learned: Mapping[str, Store] | None = None,
        searched: Columns | None = None,
        *,
        atlas: bool = True,
    ) -> None:
        self._searched = searched or {}
        self.learned, self._has_atlas = learned or {}, atlas
        self._countries: dict[str, CountryGazetteer] = {}
        super().__init__(self.learned)

    @classmethod
    def open(cls, bundle: Path) -> "Gazetteer":
        return cls(*open_index(bundle))

    @classmethod
    def of_lexicons(cls, lexicons: Mapping[str, Lexicon]) -> "Gazetteer":
        return cls({code: build(code, lexicon) for code, lexicon in lexicons.items()})

    def __getitem__(self, code: str) -> CountryGazetteer:
        if code not in self._countries:
            learned = self.learned.get(code) or _nothing_learned(code)
            self._countries[code] = CountryGazetteer(learned, self.atlas(code))
        return self._countries[code]

    def atlas(self, code: str) -> Store | None:
        return atlas_of(code) if self._has_atlas else None

    def match(self, address: Address) -> Match:
        street = address.suggested.get("street") or address.components.get("street")
        # Where a known street has settled which part of the town is wrong, it is looked for there.
        is_settled = address.suggested and address.checks.get("street") != "unknown"
        components = address.components | address.suggested if is_settled else address.components
        return self[address.country].match(components, address.key, street)

    def searched_door(self, row: int) -> tuple[str, tuple[float, float]]:
        """The key and the point of a door that a search has found."""
        columns = self._searched
        keys = Texts(columns["searched.key"], columns["searched.key.starts"])
        return keys[row], (float(columns["searched.lat"][row]), float(columns["searched.lon"][row]))

    def public(self) -> "Gazetteer":
        """What a stranger may learn: the atlas, the references, and streets by hundred-block."""
        stores = self.learned.items()
        return Gazetteer({code: Store(store.columns, is_public=True) for code, store in stores})
