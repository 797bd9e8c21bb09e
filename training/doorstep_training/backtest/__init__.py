"""Plays a history in event time through the worker's own code, and measures the result."""

from doorstep_training.backtest.figures import measure
from doorstep_training.backtest.run import Backtest, caveats, run_backtest

__all__ = ["Backtest", "caveats", "measure", "run_backtest"]
