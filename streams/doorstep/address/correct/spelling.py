"""The noisy channel over words: respelling, and splitting or joining at spaces."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from msgspec import Struct
from rapidfuzz.distance import OSA, Levenshtein

from doorstep.address.countries import Country
from doorstep.address.result import Candidate
from doorstep.address.text.tokens import (
    CACHED_WORDS,
    Token,
    edited,
    is_ordinal,
    unread_middle,
)

if TYPE_CHECKING:
    from doorstep.address.correct.typos import TypoModel
    from doorstep.gazetteer.vocabulary import Vocabulary

# Costs are in nats: how much less likely each slip makes a reading.
EDIT_COST = 5.0
SOUND_COST = 1.0
SPACE_COST = 2.5
FIRST_LETTER_COST = 3.0  # Sagar is not Nagar: people seldom get the first sound wrong
SECOND_EDIT = 2.0
SWAP_DISCOUNT = 1.5  # two real names seldom differ by a swap of letters
# Names cluster: however odd its letters, a string this close to a real name may be another.
ODDEST_NAME = -12.0
# With fewer addresses than this, the history's spelling may be no better than the customer's.
WELL_ATTESTED = 100
MOST_CANDIDATES = 5
LONGEST_WORD = 24
LONGEST_GLUED = 80


def channel(typed: str, meant: str, country: Country, words: int = 1) -> dict[str, float]:
    """The log-probability of typing one for the other, by edit and by phonetic distance."""
    heard, said = country.sound[typed], country.sound[meant]
    distance = OSA.distance(typed, meant)
    edits = EDIT_COST * distance
    sound = SOUND_COST * min(2, Levenshtein.distance(heard, said))
    # Two edits in a word are one slip if it sounds the same (f, ph), and else another name.
    edits += SECOND_EDIT * max(0, distance - words) * (1 if sound else -1)
    if sorted(typed) == sorted(meant):
        edits -= SWAP_DISCOUNT
    elif typed[0] != meant[0] and heard[:1] != said[:1]:
        sound += FIRST_LETTER_COST
    return {"edits": -edits, "sound": -sound}


def drops_a_word(typed: Sequence[str], meant: str) -> bool:
    """A Manchester is no misspelling of Manchester: the A is a unit, or something else."""
    distance = OSA.distance("".join(typed), meant)
    shorter = (typed[1:], typed[:-1]) if len(typed) > 1 else ()
    return any(OSA.distance("".join(words), meant) < distance for words in shorter)


def allowed_edits(word: str) -> int:
    return min(3, (len(word) + 1) // 3)


class Option(Struct, frozen=True, gc=False):
    """Words that may have been meant, and the channel's part of their score."""

    words: tuple[str, ...]
    kind: str
    parts: dict[str, float]


def _phrase(tokens: Sequence[Token], at: int, vocabulary: "Vocabulary") -> list[str]:
    """The known words on either side, with no comma between."""
    beside = [at - 1] * (not tokens[at].opens) + [at + 1] * (
        at + 1 < len(tokens) and not tokens[at + 1].opens
    )
    return [tokens[other].text for other in beside if tokens[other].text in vocabulary]


class Speller:
    def __init__(
        self, country: Country, vocabulary: "Vocabulary", typos: "TypoModel | None" = None
    ) -> None:
        self._typos = typos
        self._country, self._vocabulary = country, vocabulary
        self.options = lru_cache(CACHED_WORDS)(self._options)
        self._as_typed = lru_cache(CACHED_WORDS)(self._new_word)

    def correct(
        self, tokens: list[Token], threshold: float, weighed: list[Candidate] | None = None
    ) -> list[Token]:
        """Tentative edits to the words that the history lacks. `weighed` collects candidates."""
        known = self._vocabulary.forms
        middle = unread_middle(len(tokens))
        unknown = [
            at
            for at, token in enumerate(tokens)
            if token.text not in known and not token.text.isdigit() and at not in middle
        ]
        if not unknown:
            return tokens
        ends = tokens[: middle.start] + tokens[middle.stop :] if middle else tokens
        context = [token.text for token in ends if token.text in known]
        corrected = list(tokens)
        done = len(tokens)
        for at in reversed(unknown):  # from the end, so that earlier places stay as they are
            if at >= done:
                continue
            if self._country.is_number[tokens[at].text]:
                corrected[at : at + 1] = self._disguised_word(tokens, at)
            elif join := self._join(tokens, at, done, context, threshold):
                done, joined = join
                corrected[done : done + 2] = joined
                continue
            elif self._typos and (word := self._meant(self._typos.weigh(tokens, at), weighed)):
                corrected[at : at + 1] = edited([tokens[at]], [known[word]], "spelling", True)
            else:
                own = _phrase(tokens, at, self._vocabulary)
                corrected[at : at + 1] = self._respelled(
                    tokens[at], context, own, threshold, weighed
                )
            if corrected[at] is not tokens[at]:
                done = at
        return corrected

    def _meant(self, odds: dict[str, float], weighed: list[Candidate] | None) -> str | None:
        best = max(odds, key=odds.__getitem__, default=None)
        best = best if best and odds[best] > 0 else None
        if weighed is not None:
            weighed += [Candidate(word, {"typo": odds[word]}, word == best) for word in odds]
        return best

    def weigh(
        self, word: str, context: Sequence[str], beside: Sequence[str] = ()
    ) -> list[tuple[float, Option, float]]:
        """Each option's margin over taking the word for a new name, and its context's score."""
        weighed = []
        for option in self.options(word):
            fit = self._fit(option.words, context)
            if beside and not self._country.has_numbered_streets:  # Neb Sarai is not New Sarai
                fit = (fit + self._fit(option.words, beside)) / 2
            margin = sum(option.parts.values()) + fit - sum(self._as_typed(word).values())
            weighed.append((margin, option, fit))
        return sorted(weighed, key=lambda entry: -entry[0])

    def _fit(self, words: Sequence[str], context: Sequence[str]) -> float:
        return sum(
            self._vocabulary.log_probability(word, [*context, *words[:at]] if context else ())
            for at, word in enumerate(words)
        )

    def _respelled(
        self,
        token: Token,
        context: list[str],
        beside: list[str],
        threshold: float,
        weighed: list[Candidate] | None,
    ) -> list[Token]:
        if self._country.has_numbered_streets and len(self.options(token.text)) == 1:
            context = []  # it has no rival to choose from, and the street is judged later
        ranked = self.weigh(token.text, context, beside)
        if not ranked:
            return [token]
        margin, best, _ = ranked[0]
        is_accepted = margin > threshold
        if weighed is not None:
            parts = {**self._as_typed(token.text), "threshold": threshold}
            weighed.append(Candidate(f"{token.raw} (as typed)", parts, not is_accepted))
            weighed += [
                Candidate(
                    " ".join(option.words),
                    {**option.parts, "context": fit},
                    is_accepted and option is best,
                )
                for _, option, fit in ranked
            ]
        if not is_accepted:
            return [token]
        return edited(
            [token], [self._vocabulary.forms[word] for word in best.words], best.kind, True
        )

    def _join(
        self, tokens: list[Token], at: int, done: int, context: list[str], threshold: float
    ) -> tuple[int, list[Token]] | None:
        """The place and the token, when this word and a neighbour are one word cut in two."""
        vocabulary = self._vocabulary
        for start in (at - 1, at):
            if start < 0 or start + 1 >= done or tokens[start + 1].opens:
                continue
            halves = [tokens[start].text, tokens[start + 1].text]
            word = "".join(halves)
            if word not in vocabulary or not word.isalpha():
                continue
            others = [other for other in context if other not in halves]
            apart = sum(
                self._fit([half], others)
                if half in vocabulary
                else sum(self._as_typed(half).values())
                for half in halves
            )
            rarity = 0.0 if self._country.has_numbered_streets else self._rarity([word])
            if self._fit([word], others) - SPACE_COST + rarity - apart > threshold:
                return start, edited(
                    tokens[start : start + 2], [vocabulary.forms[word]], "spacing", True
                )
        return None

    def _disguised_word(self, tokens: list[Token], at: int) -> list[Token]:
        """H111 reads as a number. Only a street or city of the history can prove it to be Hill."""
        token, country = tokens[at], self._country
        if (
            not country.has_numbered_streets
            or token.opens
            or (token.joint == "#" and len(token.text) < 4)
        ):
            return [token]
        before = tokens[at - 1].text
        if country.split_postcode(f"{before} {token.text}"):
            return [token]
        word = self._vocabulary.unmasked(token.text)
        if not word or before in country.units or before in country.floors:
            return [token]
        if len(word) < 3 and (word not in country.suffixes or before in country.suffixes):
            return [token]
        return edited([token], [self._vocabulary.forms[word]], "lookalike", True)

    def _new_word(self, word: str) -> dict[str, float]:
        letters = self._vocabulary.log_letters[word]
        # Words run together are longer than any name, so their letters count in full.
        floor = ODDEST_NAME - 2.0 * max(0, len(word) - 14)
        if self._country.has_numbered_streets:
            floor = letters
        return {"new word": self._vocabulary.log_novelty, "letters": max(letters, floor)}

    def _options(self, word: str) -> tuple[Option, ...]:
        if not 3 <= len(word) <= LONGEST_GLUED or is_ordinal(word) or any(map(str.isdigit, word)):
            return ()
        vocabulary = self._vocabulary
        near = (
            vocabulary.near(word, min(2, allowed_edits(word))) if len(word) <= LONGEST_WORD else []
        )
        near.sort(
            key=lambda other: (
                EDIT_COST * OSA.distance(word, other) - vocabulary.log_frequency(other)
            )
        )
        if self._country.has_numbered_streets:  # only the nearest could help the parser
            nearest = min((OSA.distance(word, other) for other in near), default=0)
            near = [other for other in near if OSA.distance(word, other) == nearest]
        elif self._typos:  # it has weighed them
            near = []
        else:  # three letters are usually initials
            near = [other for other in near if min(len(word), len(other)) > 3]
        options = [
            Option((other,), "spelling", channel(word, other, self._country))
            for other in near[:MOST_CANDIDATES]
        ]
        if len(pieces := self._split(word)) > 1:
            options.append(
                Option(pieces, "spacing", {"spaces": -SPACE_COST * (len(pieces) - 1) ** 0.5})
            )
        if not self._country.has_numbered_streets:
            for option in options:
                option.parts["rarity"] = self._rarity(option.words)
        return tuple(options)

    def _rarity(self, words: Sequence[str]) -> float:
        first, *rest = words
        seen = (
            min(self._vocabulary.together(first, rest)) if rest else self._vocabulary.count(first)
        )
        return math.log(min(1.0, max(seen, 1) / WELL_ATTESTED))

    def _split(self, glued: str) -> tuple[str, ...]:
        """The likeliest way to write it as two or more known words."""
        vocabulary = self._vocabulary
        best: dict[int, tuple[float, tuple[str, ...]]] = {0: (0.0, ())}
        for start in range(len(glued)):
            if start not in best:
                continue
            score, pieces = best[start]
            for end in range(start + 1, min(len(glued), start + LONGEST_WORD) + 1):
                piece = glued[start:end]
                if piece not in vocabulary.forms or piece == glued:
                    continue
                if (
                    len(piece) == 1
                    and piece not in self._country.directions
                    and not (end == len(glued) and pieces and pieces[-1] in self._country.suffixes)
                ):
                    continue
                longer = score + vocabulary.log_frequency(piece) - 1, (*pieces, piece)
                best[end] = max(longer, best.get(end, longer))
        return best.get(len(glued), (0.0, ()))[1]
