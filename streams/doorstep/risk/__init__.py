"""Calibrated defect probabilities, review tiers and their reasons."""

from doorstep.risk.scorer import RiskScorer

__all__ = ["RiskScorer"]
