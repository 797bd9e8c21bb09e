"""Backfills a range of event time into topics of its own."""
