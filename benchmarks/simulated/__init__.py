"""Writes simulated files."""
