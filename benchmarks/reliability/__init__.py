"""Crashes, backlogs, overload and long runs."""
