"""Starts Kafka and Triton on loopback, for `doorstep local`, the demo, tests and benchmarks."""

from doorstep.local.kafka import Kafka, start_cluster, start_kafka
from doorstep.local.process import CannotRunHereError, free_port
from doorstep.local.triton import Triton, start_triton

__all__ = [
    "CannotRunHereError",
    "Kafka",
    "Triton",
    "free_port",
    "start_cluster",
    "start_kafka",
    "start_triton",
]
