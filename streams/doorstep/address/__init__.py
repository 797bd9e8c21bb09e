"""Addresses as text: tokens, spelling, components, standard order and country rules."""

from doorstep.address.cleaner import MAX_LENGTH, Cleaner
from doorstep.address.country import Country, countries, country_rules, numbers_follow_streets
from doorstep.address.findings import FINDINGS, Finding
from doorstep.address.layout import format_address
from doorstep.address.result import Address, Candidate, Step
from doorstep.address.tokens import words_of

__all__ = [
    "FINDINGS", "MAX_LENGTH", "Address", "Candidate", "Cleaner", "Country", "Finding", "Step",
    "countries", "country_rules", "format_address", "numbers_follow_streets", "words_of",
]  # fmt: skip
