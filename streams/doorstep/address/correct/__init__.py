"""Repairs and respells an address, and holds it against the gazetteer."""
