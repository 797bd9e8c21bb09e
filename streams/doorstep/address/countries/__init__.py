"""The countries: one file of rules for each, and a general grammar for all the others."""

import tomllib
from functools import cache, lru_cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

import msgspec

from doorstep.address.countries.markers import Markers, folded, groups
from doorstep.address.countries.rules import TOWN, Country, Rules
from doorstep.address.text.tokens import fold, words_of
from doorstep.errors import DoorstepError

__all__ = [
    "TOWN", "UNKNOWN", "Country", "countries", "country_code", "country_names", "country_rules",
    "numbers_follow_streets", "world",
]  # fmt: skip

FOLDER = Path(__file__).parent
UNKNOWN = "ZZ"  # the code for a country that nothing names


def _read(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8"))


@cache
def world() -> dict[str, str]:
    return _read(FOLDER / "world.toml")


@cache
def files() -> dict[str, Rules]:
    """The content of each file, by its code."""
    found = {}
    for path in [*sorted(FOLDER.glob("??.toml")), FOLDER / "general.toml"]:
        try:
            rules = msgspec.convert(_read(path), Rules)
        except (msgspec.ValidationError, tomllib.TOMLDecodeError) as error:
            raise DoorstepError(f"{path.name} is not a country's rules: {error}") from error
        listed = (
            ", ".join(names[1:])
            for names, _ in groups(world()["countries"])
            if names[0] == rules.code
        )
        found[rules.code] = msgspec.structs.replace(rules, names=", ".join([rules.names, *listed]))
    return found


@cache
def countries() -> tuple[Country, ...]:
    """Those that have a file."""
    return tuple(country_rules(code) for code in files() if code != UNKNOWN)


@cache
def country_rules(code: str, is_number_first: bool | None = None) -> Country:
    """`is_number_first` is what a history taught, and counts only for the general grammar."""
    if code in files() and code != UNKNOWN:
        return Country(files()[code]) if is_number_first is None else country_rules(code)
    general = files()[UNKNOWN]
    postcode, form, states = general.postcode, general.format, ""
    if code != UNKNOWN:
        from i18naddress import load_validation_data  # Most addresses never need it.

        try:
            postal = load_validation_data(code.lower())[code]
        except ValueError:
            postal = {}
        shape = postal.get("zip")
        postcode = rf"(?:[A-Z]{{1,2}}-)?({shape})" if shape else "(?!)()"
        if "%S" in postal.get("fmt", ""):
            listed = (postal.get(key, "").split("~") for key in ("sub_keys", "sub_names"))
            states = "\n".join(", ".join(names) for names in zip_longest(*listed, fillvalue=""))
        if 0 <= postal.get("fmt", "").find("%C") < postal.get("fmt", "").find("%Z"):
            form = form.replace("postcode city state", "city state postcode")
    if is_number_first is None:
        is_number_first = code.lower() not in folded(world()["number_last"])
    if not is_number_first:
        form = form.replace("number street", "street number")
    return Country(
        msgspec.structs.replace(general, code=code, postcode=postcode, format=form, states=states)
    )


@cache
def _codes() -> dict[str, str]:
    """Each name and code of a country, folded."""
    listed = {fold(n): names[0] for names, _ in groups(world()["countries"]) for n in names}
    for code, rules in files().items():
        own = f"{code}, {rules.names}; {rules.territories}"
        listed |= {fold(name): code for names, _ in groups(own) for name in names}
    return listed


@cache
def country_names() -> Markers:
    """Without the territories, which a text gives as its state."""
    inside = {
        fold(name)
        for rules in files().values()
        for names, _ in groups(rules.territories)
        for name in names
    }
    return Markers(
        {name: code for name, code in _codes().items() if name not in inside and code != UNKNOWN}
    )


@cache
def _codes_by_letters() -> dict[str, str]:
    return {_letters(name): code for name, code in _codes().items()}


def _letters(name: str) -> str:
    return "".join(word for word in words_of(fold(name)) if word not in ("and", "the"))


@lru_cache(1024)
def country_code(text: str | None) -> str | None:
    """The two-letter code for a country's code or name, however it is written."""
    return _codes_by_letters().get(_letters(text)) if text else None


def numbers_follow_streets(code: str) -> bool:
    """Whether house numbers run in order along named streets."""
    return country_rules(code).has_numbered_streets
