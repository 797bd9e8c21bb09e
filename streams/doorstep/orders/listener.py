"""How everything that is derived from orders hears of them."""

from typing import Protocol

from doorstep.orders.state import Delivery, Revision


class OrderListener(Protocol):
    """A change comes as a retraction of the old value (`sign` -1) and then the new one (+1).

    Repeats, edits, cancellations, withdrawn claims and erasures therefore need no code of their
    own. An order that is forgotten for its age is not retracted.
    """

    @property
    def needs_recount(self) -> bool:
        """Whether it starts empty, and must first be told of every remembered order."""

    def add_order(self, order: Revision, sign: int) -> None:
        """Only orders that count: never a cancelled one."""

    def add_delivery(self, delivery: Delivery, sign: int) -> None: ...

    def advance(self, now: float, watermark: float) -> None:
        """At each tick of the ledger, once event time is known."""

    def save(self) -> None:
        """Inside the checkpoint's transaction."""
