"""Writes a reading out: its standard form, its key and its list of changes."""
