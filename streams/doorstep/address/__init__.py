"""Addresses as text: tokens, spelling, components, standard order and country rules."""

from doorstep.address.cleaner import MAX_LENGTH, Cleaner
from doorstep.address.countries import (
    Country,
    country_code,
    country_rules,
    numbers_follow_streets,
)
from doorstep.address.format.layout import form_fields, format_address
from doorstep.address.result import Address, Candidate, Step
from doorstep.address.text.tokens import words_of

__all__ = [
    "MAX_LENGTH", "Address", "Candidate", "Cleaner", "Country", "Step", "country_code",
    "country_rules", "form_fields", "format_address", "numbers_follow_streets", "words_of",
]  # fmt: skip
