"""An address while it is being cleaned: its tokens, grouped into labelled parts."""

from collections.abc import Iterator

from msgspec import Struct

from doorstep.address.result import Candidate, Step
from doorstep.address.text.characters import Change
from doorstep.address.text.tokens import Token
from doorstep.records import Check


class Part(Struct, gc=False):
    label: str  # the name of a component
    tokens: list[Token]
    name: str = ""  # as the gazetteer writes it, where that holds it

    @property
    def is_inferred(self) -> bool:
        """The customer wrote none of it."""
        edit = self.tokens[0].edit
        return edit is not None and not edit.before and len(edit.after) == len(self.tokens)

    def __str__(self) -> str:
        if self.name:
            return self.name
        text = self.tokens[0].raw
        for token in self.tokens[1:]:
            is_listed = token.opens and self.label == "number"
            text += ("," if is_listed else " #" if token.joint == "#" else token.joint) + token.raw
        return text


class Reading(Struct):
    raw: str
    text: str  # normalized, and without its contacts
    country: str
    typed: list[Token]  # after the safe repairs, and before any respelling
    proposed: list[Token] = []  # with the speller's tentative edits
    parts: list[Part] = []
    changes: list[Change] = []  # those that no token records
    contacts: list[Change] = []  # phones and e-mail addresses
    findings: list[str] = []
    checks: dict[str, Check] = {}
    suggested: dict[str, str] = {}
    in_order: bool = True
    known: bool = False
    steps: list[Step] | None = None  # None unless the steps are wanted

    def part(self, label: str) -> Part | None:
        for part in self.parts:
            if part.label == label:
                return part
        return None

    def tokens(self) -> Iterator[Token]:
        for part in self.parts:
            yield from part.tokens

    def candidates(self) -> list[Candidate] | None:
        """A list for a step to fill, if anyone will read it."""
        return None if self.steps is None else []

    def note(self, name: str, candidates: list[Candidate] | None = None, result: str = "") -> None:
        if self.steps is not None:
            result = result or " | ".join(f"{part.label}: {part}" for part in self.parts)
            self.steps.append(Step(name, result, tuple(candidates or ())))
