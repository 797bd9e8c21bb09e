"""What holds for any text at all."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doorstep.address import MAX_LENGTH, words_of
from doorstep.verdict import REASONS
from doorstep_training.noise import KINDS, add_noise

BITS = (
    "Apt 4B", "#12", "3rd Floor", "c/o Jo Lee", "PO Box 7", "call 410-555-0142", "9000000001",
    "near the park", "USA", "India", "&", "½", "५", "İ", "ß", "\u200b", "St", "N", "12", "\n", ",",
    "jo@example.com", "नगर", "Salem", "OR 97301", "Delhi", "560041", "M@IN",
)  # fmt: skip
ANY_TEXT = st.text(st.characters(exclude_categories=()), max_size=60)
JUMBLE = st.lists(st.sampled_from(BITS) | st.text(max_size=4), max_size=8).map(" ".join)


@pytest.fixture(scope="module", params=["us", "india"])
def case(request):
    """A cleaner, and the texts that customers of its history might type."""
    history = request.getfixturevalue(
        {"us": "us_history", "india": "indian_history"}[request.param]
    )

    @st.composite
    def typed(draw):
        text, rng = draw(st.sampled_from(history)), random.Random(draw(st.integers(0, 10**6)))
        for kind in draw(st.lists(st.sampled_from(KINDS), max_size=2)):
            text = add_noise(text, rng, kind)
        words = text.split(" ")
        for bit in draw(st.lists(st.sampled_from(BITS), max_size=2)):
            words.insert(rng.randint(0, len(words)), bit)
        return " ".join(words)

    return request.getfixturevalue(request.param), st.one_of(typed(), JUMBLE, ANY_TEXT)


@settings(max_examples=250)
@given(data=st.data())
def test_cleaning_twice_equals_cleaning_once(case, data):
    clean, texts = case
    once = clean(data.draw(texts))
    assert clean(once.standardized, once.country).standardized == once.standardized


@settings(max_examples=250)
@given(data=st.data())
def test_every_token_is_in_the_output_or_in_a_correction(case, data):
    clean, texts = case
    address = clean(data.draw(texts))
    changed = [change["from"] for change in address.corrections if change["kind"] != "order"]
    accounted_for = words_of(" ".join([*address.components.values(), *changed]))
    assert set(words_of(address.raw)) <= set(accounted_for)


@settings(max_examples=250)
@given(text=ANY_TEXT | JUMBLE)
def test_no_unicode_string_raises(us, india, text):
    for clean in (us, india):
        address = clean(text, trace=True)
        assert address.raw == text
        assert set(address.findings) <= REASONS.keys()
        assert all(map(str, address.steps))


@pytest.mark.parametrize(
    "piece", ["a", "1", "1 ", "Rd ", "N ", "a,", "#1 ", "1a", "@", "Nagar ", "1 a, "]
)
def test_the_longest_text_is_cleaned(us, india, piece):
    text = (piece * MAX_LENGTH)[:MAX_LENGTH]
    assert us(text).raw == india(text).raw == text


def test_the_shortcut_gives_what_the_full_steps_do(us, us_history):
    for text in us_history[::7]:
        spelled_out = text.replace(" Rd,", " Road.,").replace(" E ", " East ")
        for written in (text, text.upper(), text.replace(",", "").lower(), spelled_out):
            traced = us(written, trace=True)
            traced.steps = ()
            assert us(written) == traced
