"""A shop's Kafka as it is: how to connect, what the topics are called, and how to read them."""

from doorstep.events import BadEvent
from doorstep.sources.connection import KafkaConnection
from doorstep.sources.dead_letters import dead_letter_headers
from doorstep.sources.decoder import Decoder
from doorstep.sources.topics import Topics

__all__ = ["BadEvent", "Decoder", "KafkaConnection", "Topics", "dead_letter_headers"]
