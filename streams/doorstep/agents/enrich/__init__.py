"""The enrich agent: input records become enriched records and ledger facts."""
