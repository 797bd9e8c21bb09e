"""Characters and tokens, before any country is known."""
