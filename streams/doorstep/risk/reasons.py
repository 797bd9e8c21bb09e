"""Says why a tier was raised, from what added most to the score."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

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
_NETWORKS = [PARTS.index("mtpot"), PARTS.index("geoground")]
_DOORS = ("unit", "door")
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


class _Cause(NamedTuple):
    effect: float  # on the log-odds
    reason: RiskReason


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
        """The causes that add most to the chance of a defect."""
        scores = dict(zip(self.model.blends, self.scores[row].tolist(), strict=True))
        causes = [
            cause
            for column, label in enumerate(scores)
            for cause in self._causes(row, column, label)
            if cause.effect >= _NOTABLE and cause.reason["value"] > cause.reason["baseline"]
        ]
        causes.sort(key=lambda cause: scores[cause.reason["label"]] * math.expm1(-cause.effect))
        # Several labels can lean on the same other defects, which need saying only once.
        distinct: dict[str, RiskReason] = {}
        for _, reason in causes:
            said = reason["code"] if reason["code"] == "other_defects" else reason["text"]
            distinct.setdefault(said, reason)
        return list(distinct.values())[:MAX_REASONS] or [self._combined(scores)]

    def _causes(self, row: int, column: int, label: str) -> Iterator[_Cause]:
        usual, weights = self.model.blends[label].base_rate, self.model.blends[label].weights
        yield from self._area_causes(row, column, label, weights["areas"])
        for sign, level in self.signs[row]:
            scope = f"for addresses {SIGNS[sign].wording}"
            reason = _compared("writing", label, scope, level.rate[column], usual)
            yield _Cause(level.effect[column] * weights["signs"], reason)
        for fact, level in self.levels[row]:
            reason = _compared("attribute", label, f"where {fact}", level.rate[column], usual)
            yield _Cause(level.effect[column] * weights["attributes"], reason)
        learned = sum(float(self.added[part, row, column]) for part in _NETWORKS)
        if learned >= _NOTABLE:
            rate = usual / (usual + (1 - usual) * math.exp(-learned))
            scope = "expected for addresses that read like this one"
            yield _Cause(learned, _compared("similar_addresses", label, scope, rate, usual))

    def _area_causes(self, row: int, column: int, label: str, weight: float) -> Iterator[_Cause]:
        """The door's own record, and the one wider area that weighs most, speaking for the rest."""
        effects = (self.area_effects[:, row, column] * weight).tolist()
        doors = [at for at, table in enumerate(self.tables) if table.scale.name in _DOORS]
        for group in (doors, [at for at in range(len(effects)) if at not in doors]):
            total = sum(effects[at] for at in group)
            if total >= _NOTABLE:
                at = max(group, key=effects.__getitem__)
                yield _Cause(
                    total, _area_reason(self.tables[at], self.rates[at], row, column, label)
                )

    def _combined(self, scores: dict[str, float]) -> RiskReason:
        """For an order that many small things, and no large one, put within the budget."""
        usual = {label: blend.base_rate for label, blend in self.model.blends.items()}
        label = max(scores, key=lambda name: scores[name] - usual[name])
        scope = "expected for this order, from many small causes,"
        return _compared("combined", label, scope, scores[label], usual[label])


def _area_reason(table: RateTable, rates: Rates, row: int, column: int, label: str) -> RiskReason:
    """Quotes the label's own rate where that is raised, and otherwise the rate of all defects."""
    scale, lift = table.scale, float(rates.own_lift[row, column])
    is_own = lift >= min(2 * _NOTABLE, rates.shared_lift[row, 0])
    labels = slice(column, column + 1) if is_own else slice(None)
    usual = min(float(table.usual[labels].sum()), 1)
    recent = "recent " if scale.recent else ""
    if scale.name in _DOORS:
        deliveries = float(rates.deliveries[row, labels].max())
        defects = min(float(rates.defects[row, labels].sum()), deliveries)
        outcome = f"ended as {_spoken(label)}" if is_own else "had a defect of some kind"
        text = (
            f"{defects:.0f} of {deliveries:.0f} {recent}deliveries {_where(scale)} {outcome}, "
            f"against {_percent(usual)} overall."
        )
        code = "address_rate" if is_own else "other_defects"
        return _reason(code, label, defects / deliveries, usual, text)
    rate = min(usual * math.exp(lift if is_own else rates.shared_lift[row, 0]), 1)
    name = recent + (_spoken(label) if is_own else "defect")
    return _compared(
        "area_rate" if is_own else "other_defects", label, _where(scale), rate, usual, name
    )


def _where(scale: Scale) -> str:
    if not scale.metres:
        return _WHERE[scale.name]
    distance = f"{scale.metres} m" if scale.metres < 1000 else f"{scale.metres / 1000:g} km"
    return f"within about {distance}"


def _spoken(label: str) -> str:
    return label.replace("_", " ")


def _percent(rate: float) -> str:
    return f"{rate:.1%}" if rate >= 0.005 else f"{rate:.2%}"


def _compared(
    code: str, label: str, scope: str, rate: float, usual: float, name: str = ""
) -> RiskReason:
    text = (
        f"The {name or _spoken(label)} rate {scope} is {_percent(rate)}, "
        f"against {_percent(usual)} overall."
    )
    return _reason(code, label, rate, usual, text)


def _reason(code: str, label: str, value: float, baseline: float, text: str) -> RiskReason:
    return RiskReason(
        code=code, label=label, value=round(value, 6), baseline=round(baseline, 6), text=text
    )
