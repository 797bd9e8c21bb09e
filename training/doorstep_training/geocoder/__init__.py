"""Builds the geocoder's tables and indexes, trains its ranker, and calibrates its radius."""
