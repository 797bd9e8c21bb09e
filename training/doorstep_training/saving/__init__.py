"""Writes a bundle and its models to disk."""
