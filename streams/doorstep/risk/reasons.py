"""Says why a tier was raised, from what added most to the score."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from doorstep.arrays import Floats
from doorstep.records import RiskReason
from doorstep.risk.areas import Rates, RateTable
from doorstep.risk.attributes import Level
from doorstep.risk.model import PARTS, RiskModel
from doorstep.risk.scales import Scale
from doorstep.risk.signs import SIGNS

MAX_REASONS = 4
# In log-odds: something that raises a score by less than about a tenth isn't worth a sentence.
_NOTABLE = 0.1
_AREAS, _SIGNS, _ATTRIBUTES, _MTPOT, _GEOGROUND = range(len(PARTS))
_WHERE = {
    "unit": "to this unit",
    "door": "to this address",
    "block": "on this block",
    "street": "on this street",
    "locality": "in this locality",
    "postcode": "in this postcode",
    "district": "in this postal district",
    "city": "in this city",
    "state": "in this state",
}

# What a reason adds to the log-odds, then its code, value, baseline and text.
_Cause = tuple[float, str, float, float, str]


@dataclass(frozen=True)
class Evidence:
    """What went into the scores of a batch."""

    model: RiskModel
    tables: Sequence[RateTable]
    rates: Sequence[Rates]
    area_effects: Floats  # (tables, addresses, labels)
    signs: Sequence[Sequence[tuple[str, Level]]]
    levels: Sequence[Sequence[tuple[str, Level]]]
    added: Floats  # (parts, addresses, labels)
    scores: Floats

    def reasons(self, row: int) -> list[RiskReason]:
        """The causes that add most to the chance of a defect, each said once."""
        ranked = []
        for column, label in enumerate(self.model.blends):
            for effect, *cause in self._causes(row, column, label):
                if effect >= _NOTABLE:
                    ranked.append((self.scores[row, column] * -math.expm1(-effect), label, cause))
        ranked.sort(key=lambda entry: -entry[0])
        reasons: dict[object, RiskReason] = {}
        for _, label, cause in ranked:
            reasons.setdefault(cause[-1], _reason(label, *cause))
        return list(reasons.values())[:MAX_REASONS] or [self._overall(row)]

    def _causes(self, row: int, column: int, label: str) -> Iterator[_Cause]:
        blend = self.model.blends[label]
        usual, name = blend.base_rate, _spoken(label)
        added = self.added[:, row, column].tolist()
        yield from self._area_causes(row, column, label)
        for sign, level in self.signs[row]:
            rate = level.rate[column]
            text = f"The address {SIGNS[sign].wording}. Such orders: {_versus(name, rate, usual)}."
            if rate > usual:
                yield level.effect[column] * blend.weights["signs"], "writing", rate, usual, text
        for fact, level in self.levels[row]:
            rate = level.rate[column]
            text = f"Orders where {fact}: {_versus(name, rate, usual)}."
            if rate > usual:
                effect = level.effect[column] * blend.weights["attributes"]
                yield effect, "attribute", rate, usual, text
        learned = added[_MTPOT] + added[_GEOGROUND]
        rate = usual / (usual + (1 - usual) * math.exp(-learned))
        text = f"Addresses that read like this one: {_versus(name, rate, usual)}."
        yield learned, "similar_addresses", rate, usual, text

    def _area_causes(self, row: int, column: int, label: str) -> Iterator[_Cause]:
        """The door's own record, and the one wider area that weighs most, speaking for the rest."""
        effects = (
            self.area_effects[:, row, column] * self.model.blends[label].weights["areas"]
        ).tolist()
        for at_door in (True, False):
            group = [at for at, table in enumerate(self.tables) if _is_door(table.scale) == at_door]
            total = sum(effects[at] for at in group)
            if total >= _NOTABLE:
                at = max(group, key=effects.__getitem__)
                yield total, *_area_cause(self.tables[at], self.rates[at], row, column, label)

    def _overall(self, row: int) -> RiskReason:
        """For an order that many small things, and no large one, put within the budget."""
        label, score, usual = max(
            (
                (label, score, blend.base_rate)
                for (label, blend), score in zip(
                    self.model.blends.items(), self.scores[row].tolist(), strict=True
                )
            ),
            key=lambda entry: entry[1] - entry[2],
        )
        text = f"No single cause stands out. This order: {_versus(_spoken(label), score, usual)}."
        return _reason(label, "combined", score, usual, text)


def _area_cause(
    table: RateTable, rates: Rates, row: int, column: int, label: str
) -> tuple[str, float, float, str]:
    scale = table.scale
    own, shared = float(rates.own_lift[row, column]), float(rates.shared_lift[row, 0])
    if own >= shared:
        name, usual, lift = _spoken(label), float(table.usual[column]), own
        defects = rates.defects[row, column]
    else:
        name, usual, lift = "any defect", float(table.usual.sum()), shared
        defects = rates.defects[row].sum()
    subject = f"{'Recent deliveries' if scale.recent else 'Deliveries'} {_where(scale)}"
    if _is_door(scale):
        deliveries = float(rates.deliveries[row].max())
        rate = min(float(defects) / deliveries, 1)
        text = (
            f"{subject}: {name} in {defects:.0f} of {deliveries:.0f}, against {usual:.1%} overall."
        )
        return "address_rate", rate, usual, text
    rate = min(usual * math.exp(lift), 1)
    return "area_rate", rate, usual, f"{subject}: {_versus(name, rate, usual)}."


def _is_door(scale: Scale) -> bool:
    return scale.name in ("unit", "door")


def _where(scale: Scale) -> str:
    if not scale.metres:
        return _WHERE[scale.name]
    distance = f"{scale.metres} m" if scale.metres < 1000 else f"{scale.metres / 1000:g} km"
    return f"within about {distance}"


def _spoken(label: str) -> str:
    return label.replace("_", " ")


def _versus(name: str, rate: float, usual: float) -> str:
    digits = 1 if usual >= 0.005 else 2
    return f"{name} in about {rate:.{digits}%}, against {usual:.{digits}%} overall"


def _reason(label: str, code: str, value: float, baseline: float, text: str) -> RiskReason:
    return RiskReason(
        code=code, label=label, value=round(value, 6), baseline=round(baseline, 6), text=text
    )
