"""Scores open orders again when what is known about them has changed."""
