"""Writes components out as one line."""

from collections.abc import Mapping

from doorstep.address.country import country_rules

# The standard order. Components in one group share a line.
STREET_LINES = (
    ("care_of",), ("building",), ("number", "street", "unit", "floor"), ("po_box",),
    ("landmark",), ("other",), ("city",), ("state", "postcode"),
)  # fmt: skip
_LINE_OF = {name: number for number, group in enumerate(STREET_LINES) for name in group}
TOWN = ("city", "state", "postcode", "country")
PHRASES = (
    "care_of", "unit", "number", "floor", "building", "street", "po_box", "landmark", "locality",
    "other",
)  # fmt: skip


def street_lines(components: Mapping[str, str]) -> str:
    line, last = "", -1
    for name, number in _LINE_OF.items():
        if name in components:
            line += (" " if number == last else ", ") + components[name]
            last = number
    return line[2:]


def with_town(phrases: list[str], components: Mapping[str, str]) -> str:
    town = ", ".join([components[name] for name in ("city", "state") if name in components])
    last = f"{town} {components.get('postcode', '')}".strip()
    return ", ".join([*phrases, last] if last else phrases)


def format_address(components: Mapping[str, str], country: str) -> str:
    """The components in the country's standard order, without the phone and the country."""
    if country_rules(country).has_street_line:
        return street_lines(components)
    return with_town([components[name] for name in PHRASES if name in components], components)
