"""Addresses as text: tokens, spelling, components, standard order and country rules."""

from doorstep.address.cleaner import MAX_LENGTH, Cleaner
from doorstep.address.findings import FINDINGS, Finding
from doorstep.address.result import Address, Candidate, Step

__all__ = ["FINDINGS", "MAX_LENGTH", "Address", "Candidate", "Cleaner", "Finding", "Step"]
