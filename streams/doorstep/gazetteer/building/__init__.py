"""What a gazetteer is built from, and the building of it."""
