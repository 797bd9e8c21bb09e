"""Calibrated defect probabilities, review tiers, their reasons, and decisions in money."""

from doorstep.risk.policy import Policy
from doorstep.risk.scales import Places, door_of
from doorstep.risk.scorer import Order, RiskScorer

__all__ = ["Order", "Places", "Policy", "RiskScorer", "door_of"]
