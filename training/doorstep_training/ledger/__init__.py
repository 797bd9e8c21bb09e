"""A history as the ledger would have held it."""
