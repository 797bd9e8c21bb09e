"""The small notation of the country files, and phrases to be found among tokens."""

import re
from collections.abc import Iterator, Mapping, Sequence

from doorstep.address.text.tokens import Token, fold, tokenize


def items(text: str) -> list[str]:
    return [" ".join(item.split()) for item in text.split(",") if item.strip()]


def groups(text: str) -> Iterator[tuple[list[str], str]]:
    """Each group's spellings, and what follows its colon."""
    for group in re.split(r"[;\n]", text):
        spellings, _, rest = group.partition(":")
        if spellings.strip():
            yield items(spellings), rest


def standards(text: str) -> dict[str, str]:
    return {fold(item): spellings[0] for spellings, _ in groups(text) for item in spellings}


def folded(text: str) -> frozenset[str]:
    return frozenset(map(fold, items(text)))


class Markers:
    """Phrases of one or more words, each with a standard form."""

    def __init__(self, forms: Mapping[str, str]) -> None:
        self._forms: dict[tuple[str, ...], str] = {}
        for phrase, standard in forms.items():
            words = (phrase,) if phrase.isalnum() else tuple(t.text for t in tokenize(phrase))
            self._forms[words] = standard
            self._forms[tuple("and" if word == "&" else word for word in words)] = standard
        self.first_words = frozenset(words[0] for words in self._forms)
        self.last_words = frozenset(words[-1] for words in self._forms)
        self._longest = max(map(len, self._forms), default=0)
        self._go_on = frozenset(words[0] for words in self._forms if len(words) > 1)

    @classmethod
    def listed(cls, text: str) -> "Markers":
        return cls({fold(item): item for item in items(text)})

    def at(self, tokens: Sequence[Token], start: int) -> tuple[int, str] | None:
        """Where the longest phrase that starts here ends, and its standard form."""
        if start >= len(tokens) or (first := tokens[start].text) not in self.first_words:
            return None
        if first not in self._go_on:
            return start + 1, self._forms[first,]
        found = None
        words: tuple[str, ...] = ()
        for end, token in enumerate(tokens[start : start + self._longest], start + 1):
            if words and token.opens:
                break
            words += (token.text,)
            if words in self._forms:
                found = end, self._forms[words]
        return found

    def ending(self, tokens: Sequence[Token], end: int) -> tuple[int, str] | None:
        """Where the longest phrase that ends here starts, and its standard form."""
        if not end or tokens[end - 1].text not in self.last_words:
            return None
        for start in range(max(0, end - self._longest), end):
            if (found := self.at(tokens, start)) and found[0] == end:
                return start, found[1]
        return None
