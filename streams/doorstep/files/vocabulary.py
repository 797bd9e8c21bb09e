"""What `columns.toml` knows, in the form in which headers are compared."""

import re
import tomllib
import unicodedata
from dataclasses import dataclass
from pathlib import Path

_LONGEST_HEADER = 200
_ACCENTS = re.compile("[\u0300-\u036f]")
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z0-9])")


def words_of(text: str) -> list[str]:
    """Without case, accents or punctuation. `shipCity2` has three."""
    text = _CAMEL_HUMP.sub(" ", text[:_LONGEST_HEADER])
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    folded = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in folded).split()


def header_key(header: str) -> str:
    """`Shipping Zip`, `shipping_zip` and `shippingZip` are one name."""
    return "".join(words_of(header))


@dataclass(frozen=True)
class Export:
    """A kind of file that its header gives away."""

    needs: tuple[tuple[str, ...], ...] = ()
    note: str | None = None
    order: str | None = None
    date_order: str | None = None
    country: str | None = None


_DATA = tomllib.loads(Path(__file__).with_name("columns.toml").read_text(encoding="utf-8"))


def _keys(table: str) -> dict[str, tuple[str, ...]]:
    return {name: tuple(map(header_key, headers)) for name, headers in _DATA[table].items()}


ADDRESS_NAMES, POINT_NAMES = _keys("address"), _keys("point")
ORDER_NAMES, OPTIONAL_NAMES = _keys("order"), _keys("optional")
OWNERS = _keys("owners")
WORDS = {name: frozenset(keys) for name, keys in _keys("words").items()}
STATUS_PHRASES = {
    status: tuple(f" {' '.join(words_of(phrase))} " for phrase in phrases)
    for status, phrases in _DATA["statuses"].items()
}
EXPORTS = tuple(
    Export(**each | {"needs": tuple(tuple(map(header_key, names)) for names in each["needs"])})
    for each in _DATA["exports"]
)
