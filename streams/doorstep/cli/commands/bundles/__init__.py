"""Commands that make, measure or rebuild a bundle."""
