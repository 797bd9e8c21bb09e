"""Lists every change that was made to a reading. Case and punctuation are not changes."""

from collections.abc import Iterator, Sequence

from doorstep.address.reading import Part, Reading
from doorstep.address.text.tokens import Edit, Token, words_of
from doorstep.records import Correction


def correction(kind: str, component: str, before: str, after: str) -> Correction:
    return {"kind": kind, "component": component, "from": before, "to": after}


def edits_behind(token: Token) -> Iterator[Edit]:
    """The earliest first."""
    if token.edit:
        for earlier in token.edit.before:
            yield from edits_behind(earlier)
        yield token.edit


def _new_edits(token: Token, met: dict[Edit, int]) -> Iterator[Edit]:
    """An edit is met once for each word that it made, so one meeting more is a second such edit.

    Identity can't tell the two apart, because tokens come from caches.
    """
    if edit := token.edit:
        times = met.get(edit, 0)
        met[edit] = times + 1
        if times % len(edit.after) == 0:
            for earlier in edit.before:
                yield from _new_edits(earlier, met)
            yield edit


def corrections(reading: Reading, parts: Sequence[Part]) -> list[Correction]:
    found: list[Correction] = []
    if reading.changes:
        labelled = [(part.label, set(words_of(str(part)))) for part in parts]
        for change in reading.changes:
            word = set(words_of(change.after or change.before)[:1])
            home = next((label for label, words in labelled if word <= words), "other")
            found.append(correction(change.kind, home, change.before, change.after))
    met: dict[Edit, int] = {}
    for part in parts:
        for token in part.tokens:
            if token.edit:
                for edit in _new_edits(token, met):
                    before = " ".join([earlier.raw for earlier in edit.before])
                    found.append(correction(edit.kind, part.label, before, " ".join(edit.after)))
    return found + [
        correction("format", contact.kind, contact.before, contact.after)
        for contact in reading.contacts
        if contact.before != contact.after
    ]
