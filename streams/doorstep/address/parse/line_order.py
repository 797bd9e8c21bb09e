"""What it costs to depart from the order in which a country prints a street and its town."""

from collections.abc import Sequence
from functools import cache

from doorstep.address.countries import Country
from doorstep.address.parse.spans import BIT, Costs
from doorstep.address.reading import Part
from doorstep.address.text.tokens import Memo


@cache
def ranks(country: Country) -> dict[str, int]:
    """Of the components that have a fixed place. The others may stand anywhere."""
    order = country.order | {"country": len(country.order)}
    return {label: order[label] for label in BIT if label in order and label != "po_box"}


def is_in_order(parts: Sequence[Part], country: Country) -> bool:
    rank = ranks(country)
    order = [rank[part.label] for part in parts if part.label in rank]
    return order == sorted(order)


@cache
def line_costs(country: Country) -> Costs:
    rank, is_number_first = ranks(country), country.is_number_first
    has_states = "state" in rank and bool(country.state_forms)

    def joining(step: tuple[str, str, int]) -> float | None:
        last, label, used = step
        has_street = used & BIT["street"]
        if label != "po_box" and used & BIT.get(label, 0):
            return None
        if label == "loose_unit":
            return 0.0 if last == ("street" if is_number_first else "number") else None
        if label == "number" and has_street:
            return 4.0 if last != "street" else 1.7 if is_number_first else 0.0
        if label == last == "other":
            return -2.0  # a note of three words is one oddity, not three
        cost = 0.0
        if last == "number" and not has_street and label not in ("street", "unit", "floor"):
            cost += 2.5
        if label == "postcode" and last not in ("state", "repeat") and has_states:
            cost += 0.6
        if label == "locality" and used & BIT["city"]:
            cost += 1.5
        if label in rank:
            is_late = any(used & BIT[other] and at > rank[label] for other, at in rank.items())
            cost += 1.2 if is_late and rank.get(last, len(country.order)) > rank[label] else 0.0
        return cost

    def lacking(used: int) -> float:
        cost = (
            0.0
            if used & BIT["city"]
            else 1.2
            if used & BIT["postcode"] and not used & BIT["state"]
            else 2.0
        )
        cost += 0.5 if has_states and not used & BIT["state"] else 0.0
        if used & BIT["street"]:
            return cost + (0.0 if used & BIT["number"] else 2.0)
        return (
            cost + (0.0 if used & BIT["po_box"] else 2.5) + (1.0 if used & BIT["number"] else 0.0)
        )

    return Costs(Memo(joining), Memo(lacking))
