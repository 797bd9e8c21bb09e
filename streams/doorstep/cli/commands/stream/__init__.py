"""Commands that work on Kafka."""
