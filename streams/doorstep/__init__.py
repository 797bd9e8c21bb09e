"""Address intelligence learned from a shop's own delivery history."""
