"""The count agent: the ledger becomes hotspots, alerts and live signals."""
