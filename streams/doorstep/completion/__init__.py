"""Finishes a half-typed address with a place from the gazetteer, and nothing else from it."""

from doorstep.completion.completer import MAX_PREFIX, MAX_SUGGESTIONS, Completer
from doorstep.completion.matching import Suggestion

__all__ = ["MAX_PREFIX", "MAX_SUGGESTIONS", "Completer", "Suggestion"]
