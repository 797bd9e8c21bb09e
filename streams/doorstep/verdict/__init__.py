"""The checks on each part of an address, its verdict, and what to tell the customer."""

from doorstep.verdict.judge import Judgement, judge
from doorstep.verdict.reasons import REASONS

__all__ = ["REASONS", "Judgement", "judge"]
