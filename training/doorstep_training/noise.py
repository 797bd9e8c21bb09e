"""The six kinds of typing noise in the GeoGround paper, made by rules instead of a language model.

The tables here are deliberately not the cleaner's, so that the noise can surprise it.
"""

import random
import re
import unicodedata
from collections.abc import Callable

_WORD = re.compile(r"\b[A-Za-zÀ-ÿ]{4,}\b")
# At the end, or before the last town: 21093, NP19 4NJ, L6M 3R8, VIC 3056, 9717 GA Groningen.
_POSTCODE = re.compile(
    r"(?<=[ ,-])(?:\d{5,6}(?:-\d{4})?|[A-Z]{1,2}\d[A-Z\d]? \d[A-Z][A-Z\d]|(?<=[A-Z]{2} )\d{4})$"
    r"|(?<=, )(?:\d{5}|\d{4} [A-Z]{2}) (?=\D+$)"
)
_AFTER_A_STATE = re.compile(r"[ \d-]*")
_LEADING_NUMBER = re.compile(r"(\d\S*) (.+)")

_SOUNDS = (
    ("ph", "f"), ("f", "ph"), ("ck", "k"), ("c", "k"), ("k", "c"), ("s", "z"), ("z", "s"),
    ("ee", "ea"), ("ea", "ee"), ("ee", "i"), ("oo", "u"), ("u", "oo"), ("ie", "ei"), ("ei", "ie"),
    ("y", "i"), ("i", "y"), ("ey", "y"), ("ou", "ow"), ("ow", "ou"), ("er", "ur"), ("or", "er"),
    ("th", "t"), ("t", "th"), ("sh", "s"), ("w", "v"), ("v", "w"), ("a", "e"), ("e", "a"),
    ("e", "i"), ("i", "e"), ("o", "u"), ("o", "a"), ("ll", "l"), ("tt", "t"), ("nn", "n"),
)  # fmt: skip
_TRAILING_NUMBER = re.compile(r"(\D+) (\d\S*)")
_GLUED = (
    ("straße", "str."),
    ("straße", "strasse"),
    ("straat", "str."),
    ("laan", "ln"),
    ("platz", "pl."),
)
_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_SAME_WORD = (
    "st street str", "rd road", "ave avenue av", "dr drive drv", "ln lane", "ct court crt",
    "cir circle circ", "pl place", "ter terrace terr", "blvd boulevard boul", "pkwy parkway pky",
    "hwy highway", "sq square", "trl trail", "way wy", "mt mount", "apt apartment", "ste suite",
    "n north", "s south", "e east", "w west", "opp opposite", "nr near", "flr floor",
    "ngr nagar", "lyt layout", "blk block", "sec sector", "bldg building", "mkt market",
    "extn extension", "bangalore bengaluru", "gurgaon gurugram",
    "cres crescent", "cl close", "pde parade", "gr grove", "gdns gardens", "tce terrace", "rue r",
    "bd boulevard", "imp impasse", "ch chemin", "fg faubourg", "all allée", "saint st",
    "straße str",
)  # fmt: skip
_OTHER_FORMS = {
    form: [other for other in forms.split() if other != form]
    for forms in reversed(_SAME_WORD)
    for form in forms.split()
}
_VAGUE = ("near downtown", "by the park", "behind the school", "corner house", "near the bus stop")
_LOOK_ALIKES = {"a": "@4", "e": "3", "i": "1!", "l": "1", "o": "0", "s": "$5", "t": "7"}
_CLUTTER = ("!!!", " ,,,", "..", " --", " #", " **", ".,,", " ~")


def _parts(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def misspell(word: str, rng: random.Random) -> str:
    """One slip of the ear or of the finger, in a word of three letters or more."""
    sounds = [
        (match.start(), written, heard)
        for written, heard in _SOUNDS
        for match in re.finditer(written, word)
    ]
    if sounds and rng.random() < 0.5:
        at, written, heard = rng.choice(sounds)
        return word[:at] + heard + word[at + len(written) :]
    at = rng.randrange(1, len(word) - 1)
    letter = word[at].lower()
    row = next((row for row in _KEYBOARD if letter in row), _KEYBOARD[0])
    neighbour = rng.choice([key for key in row if abs(row.find(key) - row.find(letter)) == 1])
    slip = rng.choice(("", word[at] * 2, neighbour, word[at] + neighbour, None))
    if slip is None:
        return word[:at] + word[at + 1] + word[at] + word[at + 2 :]
    return word[:at] + slip + word[at + 1 :]


def _phonetic_typo(text: str, rng: random.Random) -> str:
    words = list(_WORD.finditer(text))
    chosen = rng.sample(words, min(len(words), rng.choice((1, 1, 2))))
    for word in sorted(chosen, key=lambda match: -match.start()):
        text = text[: word.start()] + misspell(word[0], rng) + text[word.end() :]
    return text


def _structural_shuffling(text: str, rng: random.Random) -> str:
    parts = _parts(text)
    line = parts and (_LEADING_NUMBER.fullmatch(parts[0]) or _TRAILING_NUMBER.fullmatch(parts[0]))
    if line and rng.random() < 0.3:
        parts[0] = f"{line[2]} {line[1]}"
    shuffled = rng.sample(parts, len(parts))
    if shuffled == parts:
        shuffled = parts[1:] + parts[:1]
    return rng.choice((", ", " ")).join(shuffled)


def _token_merging(text: str, rng: random.Random) -> str:
    words = text.replace(",", " ").split() if rng.random() < 0.5 else text.split()
    # Two numbers run together make another number, which is no longer noise but a new address.
    gaps = [
        at
        for at in range(1, len(words))
        if not (words[at - 1].rstrip(",")[-1:].isdigit() and words[at][0].isdigit())
    ]
    for at in sorted(rng.sample(gaps, min(len(gaps), rng.randint(1, 3))), reverse=True):
        words[at - 1 : at + 1] = [words[at - 1].rstrip(",") + words[at]]
    return " ".join(words)


def _abbreviation_drift(text: str, rng: random.Random) -> str:
    def drift(word: re.Match[str]) -> str:
        forms = _OTHER_FORMS.get(word[0].lower())
        is_state = word[0] in ("CT", "MT") and _AFTER_A_STATE.fullmatch(text, word.end())
        if not forms or is_state or rng.random() < 0.2:
            return word[0]
        form = rng.choice(forms)
        return form.title() + ("." if len(form) <= 4 and rng.random() < 0.4 else "")

    text = re.sub(r"(?<![\w.'/-])[A-Za-zéß]+(?![\w.'/-])", drift, text)
    if glued := [pair for pair in _GLUED if pair[0] in text]:
        text = text.replace(*rng.choice(glued))
    if not text.isascii() and rng.random() < 0.5:
        text = re.sub(r"(?<=[A-Za-z])[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
    return (
        text[:-1] if _POSTCODE.search(text) and text[-1].isdigit() and rng.random() < 0.2 else text
    )


def _omission_vague(text: str, rng: random.Random) -> str:
    parts = _parts(text)
    if len(parts) < 2:
        return f"{text}, {rng.choice(_VAGUE)}"
    choice = rng.random()
    if choice < 0.5 and _POSTCODE.search(text):
        parts = _parts(_POSTCODE.sub("", text)) or parts
    elif choice < 0.75 and len(parts[0].split()) > 2 and not parts[0][-1].isdigit():
        parts[0] = parts[0].rsplit(maxsplit=1)[0]
    else:
        del parts[rng.randrange(1, len(parts))]
    if rng.random() < 0.35:
        parts.insert(1, rng.choice(_VAGUE))
    return ", ".join(parts)


def _adversarial_injection(text: str, rng: random.Random) -> str:
    def disguise(word: re.Match[str]) -> str:
        return word[0][0] + "".join(
            rng.choice(_LOOK_ALIKES.get(letter.lower(), letter)) if rng.random() < 0.35 else letter
            for letter in word[0][1:]
        )

    words = _WORD.sub(disguise, text).split()
    for at in rng.sample(range(len(words)), min(len(words), 2)):
        words[at] = words[at].rstrip(",") + rng.choice(_CLUTTER)
    recase: Callable[[str], str] = rng.choice((str.upper, str.lower, str.swapcase, str))
    return recase(" ".join(words))


_MAKERS: dict[str, Callable[[str, random.Random], str]] = {
    "phonetic_typo": _phonetic_typo,
    "structural_shuffling": _structural_shuffling,
    "token_merging": _token_merging,
    "abbreviation_drift": _abbreviation_drift,
    "omission_vague": _omission_vague,
    "adversarial_injection": _adversarial_injection,
}
KINDS = tuple(_MAKERS)


def add_noise(text: str, rng: random.Random, kind: str | None = None) -> str:
    """The same address as a careless or evasive customer might type it. No kind means any."""
    return _MAKERS[kind or rng.choice(KINDS)](text, rng) or text
