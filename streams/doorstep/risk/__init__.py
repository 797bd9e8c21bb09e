"""Calibrated defect probabilities, review tiers, their reasons, and decisions in money."""

from doorstep.risk.scales import door_of
from doorstep.risk.scorer import RiskScorer

__all__ = ["RiskScorer", "door_of"]
