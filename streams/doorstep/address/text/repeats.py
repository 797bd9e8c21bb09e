"""Finds a line that was pasted twice."""

from doorstep.address.countries import Country
from doorstep.address.text.tokens import Token, is_number

# The search is cubic at worst, and no address pasted twice has more words than this.
MOST_WORDS = 64


def _repeat(tokens: list[Token], words: list[str], country: Country) -> slice | None:
    """Words with a number among them that follow themselves, or come again as whole phrases.

    New York, New York and Walla Walla hold no number.
    """
    total = len(words)
    edges = {at for at, token in enumerate(tokens) if token.opens} | {total}
    for start, word in enumerate(words):
        if not (start in edges or is_number(word) or word in country.units):
            continue
        for again in (at for at in range(start + 2, total) if words[at] == word):
            most = min(again - start, total - again)
            size = next((n for n in range(most) if words[start + n] != words[again + n]), most)
            is_whole = start + size == again or edges >= {start + size, again, again + size}
            if size > 1 and is_whole and any(map(is_number, words[again : again + size])):
                return slice(again, again + size)
    return None


def without_repeats(tokens: list[Token], country: Country) -> tuple[list[Token], list[Token]]:
    """The tokens with each line once, and the tokens left out."""
    words = [country.same.get(token.text, token.text) for token in tokens]
    left_out: list[Token] = []
    # A form's number field often repeats its street line's. In Utah, 300 300 South is a door.
    is_twice = len(words) > 3 and words[0] == words[1] and is_number(words[0])
    is_named = is_twice and (words[2] not in country.same or not tokens[3].opens)
    if is_named and country.has_numbered_streets:
        left_out, tokens, words = [tokens[1]], [tokens[0], *tokens[2:]], words[1:]
    while len(set(words)) + 2 <= len(words) <= MOST_WORDS and (
        repeat := _repeat(tokens, words, country)
    ):
        left_out += tokens[repeat]
        tokens = tokens[: repeat.start] + tokens[repeat.stop :]
        del words[repeat]
    return tokens, left_out
