"""Measures a bundle on a test file, through the same pipeline that serves it."""

from doorstep_training.evaluation.geocoding import geocoding_figures, headline
from doorstep_training.evaluation.run import evaluate

__all__ = ["evaluate", "geocoding_figures", "headline"]
