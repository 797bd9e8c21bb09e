"""Writes components out in the form that their country prints."""

from collections.abc import Mapping, Sequence
from functools import cache

from doorstep.address.countries import TOWN, UNKNOWN, Country, country_code, country_rules

# Where the customer's own order of phrases is not at hand.
PHRASES = (
    "care_of", "unit", "number", "floor", "building", "street", "po_box", "landmark", "locality",
    "other",
)  # fmt: skip


def printed(components: Mapping[str, str], country: Country, phrases: Sequence[str] = ()) -> str:
    """One line, without the phone and the country."""
    joint, unit = country.rules.unit_joint, components.get("unit", "")
    if joint and unit.isalnum() and "number" in components and any(map(str.isdigit, unit)):
        components = {**components, "unit": "", "number": unit + joint + components["number"]}
    if not country.has_numbered_streets:
        own = phrases or [components[name] for name in PHRASES if name in components]
        components = {**components, "*": ", ".join(own)}
    labels = tuple(filter(components.get, country.line_of))
    return _template(labels, country).format_map(components)


@cache
def _template(labels: tuple[str, ...], country: Country) -> str:
    line, last, follows_town = "", -1, False
    for label in labels:
        number = country.line_of[label]
        is_close = number == last or (follows_town and label in country.clinging)
        line += (" " if is_close else ", ") + "{" + label + "}"
        last, follows_town = number, label in TOWN
    return line[2:]


def format_address(components: Mapping[str, str], country: str | None) -> str:
    """`country` is a code or a name."""
    return printed(components, country_rules(country_code(country) or country or UNKNOWN))


def form_fields(components: Mapping[str, str], country: str) -> dict[str, str]:
    """The components as a checkout form has them: two lines, a city, a state and a postcode."""
    rules = country_rules(country)
    town = {name: components.get(name, "") for name in ("city", "state", "postcode")}
    lines = {name: text for name, text in components.items() if name not in TOWN}
    is_door = rules.has_numbered_streets and "street" in lines
    first: dict[str, str] = {
        name: lines.pop(name) for name in ("number", "street") if name in lines and is_door
    }
    both = [*filter(None, (printed(first, rules), printed(lines, rules))), "", ""]
    return {"line1": both[0], "line2": both[1], **town}
