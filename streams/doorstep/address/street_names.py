"""A street's name in its parts, and in its standard form."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from doorstep.address.country import Country
from doorstep.address.tokens import CACHED_WORDS, Token, edited, is_number, recased, texts, tokenize


class Shape(NamedTuple):
    """One way to see a name: North Point Rd is Point with a direction, or Northpoint without."""

    direction: str
    stem: tuple[str, ...]
    suffix: str


def shapes(words: Sequence[str], country: Country) -> Iterator[Shape]:
    """The likeliest shape first."""
    same, directions = country.same, country.directions
    post = same[words[-1]] if len(words) > 1 and words[-1] in directions else ""
    for after, named in ((post, words[:-1]), ("", words)) if post else (("", words),):
        suffix = same[named[-1]] if len(named) > 1 and named[-1] in country.all_suffixes else ""
        for ending, stem in ((suffix, named[:-1]), ("", named)) if suffix else (("", named),):
            if len(stem) > 1 and stem[0] in directions:
                yield Shape(f"{same[stem[0]]} {after}".strip(), tuple(stem[1:]), ending)
            yield Shape(after, tuple(stem), ending)


def standard_street(tokens: Sequence[Token], country: Country) -> list[Token]:
    """The suffix and the directions abbreviated, unless one of them is the name itself."""
    words = texts(tokens)
    standard = list(tokens)
    start, end = 0, len(words)
    if end > 2 and words[-1] in country.directions:
        end -= 1
        standard[end] = recased(tokens[end], country.directions[words[end]])
    if end > 1 and words[end - 1] in country.all_suffixes:
        end -= 1
        standard[end] = recased(tokens[end], country.all_suffixes[words[end]])
        if end > 1 and words[end - 1] in country.suffixes and words[end].startswith("ext"):
            end -= 1
            standard[end] = recased(tokens[end], country.suffixes[words[end]])
    if end > 1 and words[start] in country.directions:
        standard[start] = recased(tokens[start], country.directions[words[start]])
    return standard


_tokens_of = lru_cache(CACHED_WORDS)(tokenize)


def rewritten(tokens: Sequence[Token], name: str, country: Country) -> list[Token]:
    """The tokens turned into a name from the history, with an edit for each difference."""
    if " ".join([token.raw for token in tokens]) == name and all(
        t.joint == " " for t in tokens[1:]
    ):
        return list(tokens)
    return list(_rewritten(tuple(tokens), name, country))


@lru_cache(CACHED_WORDS)
def _rewritten(tokens: tuple[Token, ...], name: str, country: Country) -> list[Token]:
    wanted = _tokens_of(name)
    old, new = (
        [country.same.get(token.text, token.text) for token in side] for side in (tokens, wanted)
    )
    result: list[Token] = []
    for before, after in _aligned(old, new):
        source, target = tokens[before], wanted[after]
        raws = [token.raw for token in target]
        if old[before] == new[after]:
            made = [recased(token, raw) for token, raw in zip(source, raws, strict=True)]
        else:
            made = edited(source, raws, _kind(texts(source), texts(target), country))
        result += [
            token if token.joint == model.joint else token._replace(joint=model.joint)
            for token, model in zip(made, target, strict=True)
        ]
    return result


def _kind(before: list[str], after: list[str], country: Country) -> str:
    is_other_suffix = (
        len(before) == len(after) == 1
        and before[0] in country.all_suffixes
        and after[0] in country.suffixes
    )
    if not before or is_other_suffix:
        return "inferred"
    squashed = "".join(before)
    return "spacing" if squashed in ("".join(after), country.name_key(after)) else "spelling"


def _aligned(old: list[str], new: list[str]) -> list[tuple[slice, slice]]:
    """Runs of old and new words that correspond. No old word is left without a new one."""
    if len(old) == len(new) and ("".join(old) != "".join(new) or old == new):
        return [(slice(at, at + 1), slice(at, at + 1)) for at in range(len(old))]
    head = tail = 0
    room = min(len(old), len(new) - (len(new) < len(old)))
    while head < room and old[head] == new[head]:
        head += 1
    while head + tail < room and old[-1 - tail] == new[-1 - tail]:
        tail += 1
    old_end, new_end = len(old) - tail, len(new) - tail
    return [
        (slice(head), slice(head)),
        (slice(head, old_end), slice(head, new_end)),
        (slice(old_end, None), slice(new_end, None)),
    ]


def house_number(tokens: Sequence[Token]) -> int | None:
    """The 12 of 12B, 12-14 and No 12."""
    for token in tokens:
        if is_number(token.text):
            digits = token.text[: len(token.text) - len(token.text.lstrip("0123456789"))]
            return int(digits) if 0 < len(digits) < 9 else None
    return None
