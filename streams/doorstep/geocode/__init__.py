"""From a cleaned address to a point, its precision and its radius."""
