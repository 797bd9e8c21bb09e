"""Puts an address that is split over columns back on one line."""
