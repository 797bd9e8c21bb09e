"""An address while it is being cleaned: its tokens, grouped into labelled parts."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from doorstep.address.result import Candidate, Step
from doorstep.address.text.characters import Change
from doorstep.address.text.tokens import Token
from doorstep.records import Check


@dataclass(slots=True)
class Part:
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


@dataclass(slots=True)
class Reading:
    raw: str
    text: str  # normalized, and without its contacts
    country: str
    typed: list[Token]  # after the safe repairs, and before any respelling
    proposed: list[Token] = field(default_factory=list)  # with the speller's tentative edits
    parts: list[Part] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)  # those that no token records
    contacts: list[Change] = field(default_factory=list)  # phones and e-mail addresses
    findings: list[str] = field(default_factory=list)
    checks: dict[str, Check] = field(default_factory=dict)
    suggested: dict[str, str] = field(default_factory=dict)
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
