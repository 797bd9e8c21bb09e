"""Finishes a half-typed address with a place from the history, and nothing else from it."""

from doorstep.completion.completer import MAX_PREFIX, MAX_SUGGESTIONS, Completer, Suggestion

__all__ = ["MAX_PREFIX", "MAX_SUGGESTIONS", "Completer", "Suggestion"]
