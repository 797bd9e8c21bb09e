"""Talks to Kafka: connections and their security, the topics, one reader and one publisher."""

from doorstep.kafka.connection import KafkaConnection
from doorstep.kafka.topics import Topics

__all__ = ["KafkaConnection", "Topics"]
