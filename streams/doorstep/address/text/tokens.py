"""Cuts text into tokens, each of which remembers what was typed in its place."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import TypeVar

import regex
from msgspec import Struct

CACHED_WORDS = 1 << 16
READ_AT_EACH_END = 32  # tokens
# Characters that pass for one another fall together.
SKELETON = str.maketrans("l1!@430$578962", "iiiaaeosstbggz")

# \w would cut Devanagari at its vowel signs, which are marks.
_CHARACTER = r"[\p{L}\p{N}\p{M}\u200c\u200d]"
_INITIALS = rf"[A-Za-z](?:\.[A-Za-z](?!{_CHARACTER}))+\.?"
_INSIDE_A_WORD = "|".join(
    (
        r"['’]",
        r"(?<=\p{L}[@$\d]*)(?!!!!)[@$!]{1,3}|[@$]+",  # M@IN and SPR!NG, but not ST!!!APT
        r"(?<=\d)\.(?=\d)",
        r"(?<!\p{L}{3})[-/](?!\p{L}{3})",  # 14/2-B is one token, and Bangalore-560068 two
        r"(?<=\d)-(?=[A-Z]{2}[a-z])",  # the A of 290-AWashington is the number's
    )
)
_WORD = (
    rf"(?:(?<=[ ,])['’](?=[st][- ]))?[@$]{{0,2}}[\p{{L}}\p{{N}}]{_CHARACTER}*"
    rf"(?:(?:{_INSIDE_A_WORD}){_CHARACTER}+)*(?:!?[@$]{{1,2}})?"
)
_TOKEN = regex.compile(rf"({_INITIALS}|{_WORD}|&)")
# 12 / 3 is one number, but in Apt 4 / 120 Main St the slash stands for a line's end.
_AFTER_A_UNIT = r"(?<=\b(?i:apt|ste|suite|unit)\.? #?\w{1,5}) / \d+ [A-Za-z]"
_SPACED_SLASH = regex.compile(rf"(?<=\d)(?!{_AFTER_A_UNIT})(?: / ?|/ )(?=\d+\b|[A-Za-z]\b)")
# Most texts hold nothing that joins words, and this cuts them the same way in a third of the time.
_PLAIN_TOKEN = re.compile(r"([A-Za-z0-9]+)")
_MAY_JOIN = re.compile(r"[^A-Za-z0-9 ,.#]|\.[A-Za-z0-9]")
_BREAK = regex.compile(r"[,;|\n\r\t\u2028\u2029\u0964、،]")
_LATIN_ACCENT = regex.compile(r"(?<=[a-z])\p{M}+")
_NUMBER = regex.compile(r"(?=.*\d)(?!.*[a-z]{3})[a-z\d/.-]+", regex.ASCII)
_ORDINAL = regex.compile(r"\d+(?:st|nd|rd|th|er|ere|eme)", regex.ASCII)
_RUN = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*")
_LIGATURES = str.maketrans({"ß": "ss", "œ": "oe", "æ": "ae", "ø": "o", "ł": "l", "’": ""})
_text_of = attrgetter("text")

Key = TypeVar("Key")
Value = TypeVar("Value")


class Memo(dict[Key, Value]):
    """A function's results, looked up at a dict's speed. It starts afresh when it is full."""

    def __init__(self, function: Callable[[Key], Value], size: int = CACHED_WORDS) -> None:
        self._function, self._size = function, size

    def __missing__(self, key: Key) -> Value:
        if len(self) >= self._size:
            self.clear()
        value = self[key] = self._function(key)
        return value


# The caches hold many of these, and they form no cycles, so the collector is spared them.
class Edit(Struct, frozen=True, gc=False, cache_hash=True):
    """The change that made a token. Tokens that one change made share it."""

    kind: str
    before: tuple["Token", ...]
    after: tuple[str, ...]
    tentative: bool = False  # to be undone unless the history bears it out


class Token(Struct, frozen=True, gc=False, cache_hash=True):
    text: str  # folded, for comparing
    raw: str  # as written, for showing
    opens: bool = False  # first on its line, or after a comma
    joint: str = " "  # what tied it to the token before: a space, a dash, a slash or #
    edit: Edit | None = None


@lru_cache(CACHED_WORDS)
def fold(word: str) -> str:
    """Lower case, without Latin accents, apostrophes or the dots of initials."""
    word = word.lower()
    if not word.isascii():
        word = _LATIN_ACCENT.sub("", unicodedata.normalize("NFD", word))
        word = unicodedata.normalize("NFC", word).translate(_LIGATURES)
    if word[1:2] == "." and word[0].isalpha():
        word = word.replace(".", "")
    return word.replace("'", "")


@lru_cache(CACHED_WORDS)
def is_number(word: str) -> bool:
    """12, 4b, 14/2-b and rz-15, but not 3rd."""
    return bool(_NUMBER.fullmatch(word)) and not is_ordinal(word)


@lru_cache(CACHED_WORDS)
def is_ordinal(word: str) -> bool:
    return bool(_ORDINAL.fullmatch(word))


def ordinal(digits: str) -> str:
    endings = {"1": "st", "2": "nd", "3": "rd"} if digits[-2:-1] != "1" else {}
    return digits + endings.get(digits[-1], "th")


def words_of(text: str) -> list[str]:
    """The runs of letters and digits in a text, in lower case."""
    found: list[str] = _RUN.findall(text.lower())
    return found


@lru_cache(CACHED_WORDS)
def _token(gap: str, raw: str) -> Token:
    if not any(map(str.isalpha, raw)):
        raw = raw.strip("@$!")
    mark = gap.strip()
    if mark.endswith("#"):
        joint = "#"
    elif gap == ".-":  # Dr.-Hahn-Straße
        joint = gap
    elif mark in ("-", "/"):
        joint = mark if gap == mark else f" {mark} "
    else:
        joint = " "
    return Token(fold(raw), raw, bool(_BREAK.search(gap)), joint)


def tokenize(text: str) -> list[Token]:
    if "/" in text:
        text = _SPACED_SLASH.sub("/", text)
    pieces = _TOKEN.split("," + text) if _MAY_JOIN.search(text) else _PLAIN_TOKEN.split("," + text)
    return list(map(_token, pieces[::2], pieces[1::2]))


def unread_middle(size: int) -> range:
    """The tokens of a very long text that are kept as a note, which bounds the work on it."""
    return range(READ_AT_EACH_END, size - READ_AT_EACH_END)


def texts(tokens: Iterable[Token]) -> list[str]:
    return [*map(_text_of, tokens)]


def folded_words(text: str) -> list[str]:
    if text.isascii() and text.replace(" ", "").isalnum():
        return text.lower().split()
    return texts(tokenize(text))


def edited(
    before: Sequence[Token], after: Sequence[str], kind: str, tentative: bool = False
) -> list[Token]:
    """New words in the place of some tokens."""
    edit = Edit(kind, tuple(before), tuple(after), tentative)
    tokens = [Token(fold(raw), raw, False, " ", edit) for raw in after]
    if before:
        tokens[0] = Token(tokens[0].text, after[0], before[0].opens, before[0].joint, edit)
    return tokens


def recased(token: Token, raw: str) -> Token:
    """The token in a standard spelling. A change of case or punctuation alone is no edit."""
    if raw == token.raw:
        return token
    if raw.lower() == token.raw.lower() or words_of(raw) == words_of(token.raw):
        return Token(fold(raw), raw, token.opens, token.joint, token.edit)
    return edited([token], [raw], "format")[0]


def undone(tokens: Sequence[Token], kind: str | None = None) -> list[Token]:
    """Without the tentative edits, or those of one kind. One that reaches outside has to stay."""
    result: list[Token] = []
    at = 0
    while at < len(tokens):
        edit = tokens[at].edit
        if edit and edit.tentative and kind in (None, edit.kind):
            made = tokens[at : at + len(edit.after)]
            if sum(token.edit == edit for token in made) == len(edit.after):
                result += edit.before
                at += len(made)
                continue
        result.append(tokens[at])
        at += 1
    return result
