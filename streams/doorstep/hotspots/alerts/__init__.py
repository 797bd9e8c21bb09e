"""An alert from its opening to its clearing."""
