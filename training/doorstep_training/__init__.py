"""Builds and evaluates bundles. Needs the `train` extra."""
