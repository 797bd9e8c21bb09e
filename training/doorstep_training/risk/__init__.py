"""Learns risk: area rates, signs and attributes, MTPOT, their blend, and the tiers' cutoffs."""

from doorstep_training.risk.learn import learn_risk
from doorstep_training.risk.periods import later_rows, mature
from doorstep_training.risk.settings import RiskSettings

__all__ = ["RiskSettings", "later_rows", "learn_risk", "mature"]
