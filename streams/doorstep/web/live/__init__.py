"""In-memory views of the Kafka topics that the server follows."""
