"""A street's name in its parts, and in its standard form."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import dropwhile

from msgspec import Struct
from msgspec.structs import replace

from doorstep.address.countries import Country
from doorstep.address.text.tokens import CACHED_WORDS, Token, edited, recased, texts, tokenize


class Shape(Struct, frozen=True, gc=False):
    """One way to see a name: North Point Rd is Point with a direction, or Northpoint without."""

    direction: str
    stem: tuple[str, ...]
    suffix: str


def _with_and_without_type(
    words: Sequence[str], country: Country
) -> Iterator[tuple[str, Sequence[str]]]:
    """The street's type, which may follow its name, end its last word or lead, and the rest."""
    stem, glued = country.unglued(words[-1])
    if len(words) > 1 and words[-1] in country.all_suffixes:
        yield country.same[words[-1]], words[:-1]
    elif glued:
        yield country.same[glued], (*words[:-1], stem)
    if len(words) > 1 and words[0] in country.prefixes:
        name = tuple(dropwhile(country.small_words.__contains__, words[1:]))
        for each in dict.fromkeys((name or tuple(words[1:]), tuple(words[1:]))):
            yield country.same[words[0]], each
    yield "", words


def without_type(words: Sequence[str], country: Country) -> Sequence[str]:
    """Nothing where it has no type."""
    kind, rest = next(_with_and_without_type(words, country)) if words else ("", ())
    return rest if kind else ()


def shapes(words: Sequence[str], country: Country) -> Iterator[Shape]:
    """The likeliest shape first."""
    same, directions = country.same, country.directions
    post = same[words[-1]] if len(words) > 1 and words[-1] in directions else ""
    for after, named in ((post, words[:-1]), ("", words)) if post else (("", words),):
        for kind, stem in _with_and_without_type(named, country):
            if len(stem) > 1 and stem[0] in directions:
                yield Shape(f"{same[stem[0]]} {after}".strip(), tuple(stem[1:]), kind)
            yield Shape(after, tuple(stem), kind)


def spellings(shape: Shape, country: Country) -> set[str]:
    """Its stem as it is written, abbreviated and spelled out."""
    short = [country.canonical[word] for word in shape.stem]
    in_full = "".join([country.longest.get(word, word) for word in short])
    return {country.plain("".join(shape.stem)), "".join(short), in_full}


def stem_spellings(words: Sequence[str], country: Country) -> set[str]:
    found = shapes(words, country) if words else ()
    return set[str]().union(*(spellings(shape, country) for shape in found))


def standard_street(tokens: Sequence[Token], country: Country) -> list[Token]:
    """The type and the directions in their standard forms, unless one is the name itself."""
    words, standard = texts(tokens), list(tokens)
    if country.rules.keeps_text or (len(words) == 2 and words[0] == "the"):  # The Esplanade
        return standard
    end = len(words)
    if end > 2 and words[-1] in country.directions:
        end -= 1
        standard[end] = recased(tokens[end], country.directions[words[end]])
    _, glued = country.unglued(words[end - 1])
    if end > 1 and words[end - 1] in country.all_suffixes:
        end -= 1
        standard[end] = recased(tokens[end], country.all_suffixes[words[end]])
        if end > 1 and words[end - 1] in country.suffixes and words[end].startswith("ext"):
            end -= 1
            standard[end] = recased(tokens[end], country.suffixes[words[end]])
    elif glued and (raw := tokens[end - 1].raw).lower().endswith(glued):
        standard[end - 1] = recased(
            tokens[end - 1], raw[: -len(glued)] + country.all_suffixes[glued].lower()
        )
    elif end > 1 and words[0] in country.prefixes:
        standard[0] = recased(tokens[0], country.prefixes[words[0]])
    if end > 1 and words[0] in country.directions:
        standard[0] = recased(tokens[0], country.directions[words[0]])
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
    old, new = ([country.canonical[token.text] for token in side] for side in (tokens, wanted))
    result: list[Token] = []
    for before, after in _aligned(old, new):
        source, target = tokens[before], wanted[after]
        raws = [token.raw for token in target]
        if old[before] == new[after]:
            made = [recased(token, raw) for token, raw in zip(source, raws, strict=True)]
        else:
            made = edited(source, raws, _kind(texts(source), texts(target), country))
        result += [
            token if token.joint == model.joint else replace(token, joint=model.joint)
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
    squashed, key = "".join(before), country.name_key(after)
    if squashed in ("".join(after), key) or country.name_key(before) == key:
        return "spacing"
    is_completed = without_type(after, country) == tuple(before)  # Haupt for Hauptstraße
    is_ordinal = squashed.isdigit() and key.startswith(squashed)
    return "format" if is_ordinal else "inferred" if is_completed else "spelling"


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
