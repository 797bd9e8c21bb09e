"""Rolling totals by cell and window, and how many defects would be normal there."""
