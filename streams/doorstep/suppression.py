"""The addresses and orders that must stay forgotten, kept as hashes."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

import msgspec

from doorstep.address import Address
from doorstep.errors import DoorstepError
from doorstep.identity import as_typed, by_rules_alone, letters, phone_of, readings, unit_of

FILE_NAME = "suppression.json"


def _digest(kind: str, text: str) -> str:
    data = text.encode(errors="replace")
    return blake2b(data, digest_size=16, person=f"doorstep-{kind}".encode()).hexdigest()


def order_mark(order_id: str) -> str:
    # Shopify writes #1001 where a carrier writes 1001.
    return _digest("order", order_id.strip().removeprefix("#"))


def phone_mark(address: Address) -> str:
    return _digest("phone", phone_of(address))


def address_marks(address: Address) -> set[str]:
    """The door with its unit, and the text itself, which another bundle may clean differently."""
    door = f"{address.key}|{unit_of(address)}"
    return {_digest("door", door), _digest("text", letters(address.raw))}


def spelling_marks(addresses: Iterable[Address]) -> frozenset[str]:
    """Marks for each address as it was typed, whatever the bundle has corrected in it."""
    forms = [form for each in addresses for form in (as_typed(each), by_rules_alone(each.raw))]
    return frozenset(mark for form in forms for mark in address_marks(form))


@dataclass(frozen=True)
class Suppression:
    addresses: frozenset[str] = frozenset()
    orders: frozenset[str] = frozenset()

    @classmethod
    def load(cls, paths: Iterable[Path | None]) -> "Suppression":
        """Everything in those of the files that exist."""
        merged = cls()
        for path in paths:
            if path and path.is_file():
                try:
                    merged |= msgspec.json.decode(path.read_bytes(), type=cls)
                except msgspec.DecodeError as error:
                    raise DoorstepError(f"{path} is not a suppression list: {error}") from error
        return merged

    def save(self, path: Path) -> None:
        draft = path.with_name(f".{path.name}.draft")
        draft.write_bytes(msgspec.json.encode(self, order="deterministic"))
        draft.replace(path)

    def __or__(self, other: "Suppression") -> "Suppression":
        return Suppression(self.addresses | other.addresses, self.orders | other.orders)

    def covers_order(self, order_id: str | None) -> bool:
        return bool(self.orders and order_id) and order_mark(str(order_id)) in self.orders

    def covers_address(self, address: Address) -> bool:
        if not self.addresses:
            return False
        marks = {phone_mark(address)}.union(*map(address_marks, readings(address)))
        return not self.addresses.isdisjoint(marks)
