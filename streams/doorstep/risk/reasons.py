"""Says why a tier was raised, from what added most to the score."""

import math
from collections.abc import Sequence
from functools import lru_cache

from doorstep.records import RiskReason
from doorstep.risk.areas import RateTable
from doorstep.risk.causes import (
    AREA,
    ATTRIBUTE,
    MANY_ORDERS,
    NOTABLE,
    OWN_CLAIMS,
    SIGN,
    TEXT,
    Cause,
    Causes,
    Evidence,
    Weights,
)
from doorstep.risk.model import Blend
from doorstep.risk.policy import Listing
from doorstep.risk.scales import DOORS, Scale
from doorstep.risk.signals.keys import CELL_METRES, SCOPES
from doorstep.risk.signals.reader import FIRST_CLAIM, LAST_DAYS
from doorstep.risk.signals.state import DELIVERIES, ORDERS
from doorstep.risk.signals.terms import Term
from doorstep.risk.signs import SIGNS

# What each reason's `value` is. A flag's code is a reason too.
CODES = {
    "blocked_address": "the highest score of an order whose address is on the block list",
    "blocked_customer": "the same, for a blocked customer",
    "allowed_address": "the same, for an allowed address, although its tier is `low`",
    "allowed_customer": "the same, for an allowed customer",
    "recent_door": "the share of the door's parcels with a claim, in the last 60 days",
    "recent_customer": "that share for the customer",
    "recent_area": "that share nearby, in the last 14 days",
    "recent_orders": "the number of other orders for the door or the customer, in the last 14 days",
    "address_rate": "the label's rate in the history's deliveries to this door or unit",
    "area_rate": "its smoothed rate in the area that weighed most",
    "other_defects": "the rate of all labels together there, when that raised this label",
    "writing": "its rate among addresses with the same sign, such as disguised letters",
    "attribute": "its rate among orders with the same attribute value",
    "similar_addresses": "the rate that the networks alone expect for such text",
    "combined": "the score itself, when no single cause stands out",
}
MAX_REASONS = 4
_WHERE = {
    "unit": "to this unit",
    "door": "to this address",
    "household_id": "to this unit",
    "door_id": "to this address",
    "block": "on this block",
    "street": "on this street",
    "locality": "in this locality",
    "postcode": "in this postcode",
    "district": "in this postal district",
    "city": "in this city",
    "state": "in this state",
}
_SIGNAL_CODE_AND_WHERE = {
    "door": ("recent_door", "to this address"),
    "customer": ("recent_customer", "for this customer"),
    "block": ("recent_area", "on this block"),
    **{
        scope: ("recent_area", f"within about {metres} m" if metres < 1000 else "in this town")
        for scope, metres in CELL_METRES.items()
        if scope != "block"
    },
}
# The labels that can follow "was".
_PARTICIPLES = ("lost", "damaged", "stolen", "returned", "refused", "delayed")


class Explainer:
    """For the scores of one set of blends."""

    def __init__(
        self, blends: dict[str, Blend], tables: Sequence[RateTable], terms: Sequence[Term]
    ) -> None:
        self._labels, self._tables = list(blends), tables
        self._base_rates = [blend.base_rate for blend in blends.values()]
        self._usual_in_table = [table.usual.tolist() for table in tables]
        self._weights = Weights(list(blends.values()), tables, terms)

    def list_reason(self, scores: dict[str, float], listing: Listing) -> RiskReason:
        """The reason of an order that is on the allow list or the block list."""
        score, label = max((score, label) for label, score in scores.items())
        state, name = ("blocked", "block") if listing.is_blocked else ("allowed", "allow")
        text = f"This {listing.subject} is on the {name} list."
        usual = self._base_rates[self._labels.index(label)]
        return _reason(f"{state}_{listing.subject}", label, score, usual, text)

    def reasons(self, evidence: Evidence, rows: Sequence[int]) -> list[list[RiskReason]]:
        """For each of those rows, the causes that add most to the chance of a defect."""
        if not rows:
            return []
        causes = Causes(self._weights, evidence)
        return [self._first_few(evidence, row, causes.of(row)) for row in rows]

    def _first_few(self, evidence: Evidence, row: int, causes: list[Cause]) -> list[RiskReason]:
        distinct: dict[str, RiskReason] = {}
        for cause in causes:
            reason = self._worded(evidence, row, cause)
            if reason["value"] > reason["baseline"]:
                # Several labels can lean on the same other defects, which need saying only once.
                said = reason["code"] if reason["code"] == "other_defects" else reason["text"]
                distinct.setdefault(said, reason)
                if len(distinct) == MAX_REASONS:
                    break
        return list(distinct.values()) or [self._many_small_causes(evidence.scores[row].tolist())]

    def _worded(self, evidence: Evidence, row: int, cause: Cause) -> RiskReason:
        kind, at = cause.kind, cause.label
        label, usual = self._labels[at], self._base_rates[at]
        if kind == AREA:
            return self._area_reason(evidence, row, cause)
        if kind == SIGN:
            sign, found = evidence.signs[row][cause.which]
            code, scope = sign, f"for orders flagged {sign}"
            if sign in SIGNS:
                code, scope = "writing", f"for addresses {SIGNS[sign].wording}"
            return _lasting_reason(code, label, scope, found.rate[at], usual).copy()
        if kind == ATTRIBUTE:
            fact, found = evidence.attributes[row][cause.which]
            return _lasting_reason(
                "attribute", label, f"where {fact}", found.rate[at], usual
            ).copy()
        if kind == TEXT:
            rate = usual / (usual + (1 - usual) * math.exp(-cause.effect))
            scope = "expected for addresses that read like this one"
            return _rate_reason("similar_addresses", label, scope, rate, usual)
        assert evidence.signals
        return self._signal_reason(evidence.signals.counts[row, cause.which].tolist(), cause)

    def _area_reason(self, evidence: Evidence, row: int, cause: Cause) -> RiskReason:
        """Quotes the label's own rate where that is raised, and otherwise that of all defects."""
        rates, table, at = evidence.rates, cause.which, cause.label
        scale, label = self._tables[table].scale, self._labels[at]
        lift, shared_lift = (
            rates.own_lift.item(table, row, at),
            rates.shared_lift.item(table, row, 0),
        )
        is_own = lift >= min(2 * NOTABLE, shared_lift)
        labels = slice(at, at + 1) if is_own else slice(None)
        usual = min(sum(self._usual_in_table[table][labels]), 1)
        recent = "recent " if scale.recent else ""
        if scale.name in DOORS:
            deliveries = max(rates.deliveries[table, row, labels].tolist())
            defects = min(sum(rates.defects[table, row, labels].tolist()), deliveries)
            outcome = f"ended as {_in_words(label)}" if is_own else "had a defect of some kind"
            text = (
                f"{defects:.0f} of {deliveries:.0f} {recent}deliveries {_where(scale)} {outcome}, "
                f"{_against(usual)}"
            )
            code = "address_rate" if is_own else "other_defects"
            return _reason(code, label, defects / deliveries, usual, text)
        rate = min(usual * math.exp(lift if is_own else shared_lift), 1)
        name = recent + (_in_words(label) if is_own else "defect")
        code = "area_rate" if is_own else "other_defects"
        return _rate_reason(code, label, _where(scale), rate, usual, name=name)

    def _signal_reason(self, spans: list[list[float]], cause: Cause) -> RiskReason:
        """`spans` has the scope's counts over the last days, and over the whole horizon."""
        scope, at, is_own = SCOPES[cause.which], cause.label, cause.kind == OWN_CLAIMS
        label, (code, where) = self._labels[at], _SIGNAL_CODE_AND_WHERE[scope]
        last_days, whole_horizon = spans
        if cause.kind == MANY_ORDERS:
            orders = int(last_days[ORDERS])
            text = f"There were {orders} other orders {where} in the last {LAST_DAYS} days."
            return _reason("recent_orders", label, orders, 1, text)
        labels = slice(at, at + 1) if is_own else slice(None)
        counts = last_days if scope in CELL_METRES else whole_horizon
        claims = int(sum(counts[FIRST_CLAIM:][labels]))
        # Claims can outnumber parcels when one has several, or was delivered before the counts.
        parcels = max(int(counts[DELIVERIES]), claims if is_own else 0, 1)
        claims = min(claims, parcels)
        outcome = _outcome(label, claims) if is_own else "had a claim of some kind"
        which = "The last parcel" if parcels == 1 else f"{claims} of the last {parcels} parcels"
        text = f"{which} {where} {outcome}."
        return _reason(code, label, claims / parcels, min(sum(self._base_rates[labels]), 1), text)

    def _many_small_causes(self, scores: list[float]) -> RiskReason:
        """For an order whose tier was raised with no one cause that is worth a sentence."""
        usual = self._base_rates
        at = max(range(len(scores)), key=lambda each: scores[each] - usual[each])
        scope = "expected for this order, from many small causes,"
        return _rate_reason("combined", self._labels[at], scope, scores[at], usual[at])


def _where(scale: Scale) -> str:
    if not scale.metres:
        return _WHERE[scale.name]
    distance = f"{scale.metres} m" if scale.metres < 1000 else f"{scale.metres / 1000:g} km"
    return f"within about {distance}"


def _in_words(label: str) -> str:
    return label.replace("_", " ")


def _outcome(label: str, parcels: int) -> str:
    if label in _PARTICIPLES:
        return f"{'was' if parcels == 1 else 'were'} {label}"
    return f"ended as {_in_words(label)}"


def _percent(rate: float) -> str:
    return f"{rate:.1%}" if rate >= 0.005 else f"{rate:.2%}"


@lru_cache
def _against(usual: float) -> str:
    return f"against {_percent(usual)} overall."


def _rate_reason(
    code: str, label: str, scope: str, rate: float, usual: float, name: str = ""
) -> RiskReason:
    text = f"The {name or _in_words(label)} rate {scope} is {_percent(rate)}, {_against(usual)}"
    return _reason(code, label, rate, usual, text)


# A sign or an attribute always has the same reason.
_lasting_reason = lru_cache(1024)(_rate_reason)


def _reason(code: str, label: str, value: float, baseline: float, text: str) -> RiskReason:
    value, baseline = round(value, 6), round(baseline, 6)
    return {"code": code, "label": label, "value": value, "baseline": baseline, "text": text}
