"""`doorstep local`: Kafka and Triton on loopback, until stopped."""

import json
import time
from contextlib import ExitStack
from pathlib import Path

import click

from doorstep.cli.options import bundle_option, option
from doorstep.cli.options.kafka import topic_options
from doorstep.kafka.topics import Topics

PORT = click.IntRange(0, 65535)

docker_option = option(
    "--docker",
    type=click.Choice(["auto", "never"]),
    default="auto",
    help="With auto, the servers run in Docker where an engine answers.",
)


@click.command("local")
@bundle_option
@option("--broker-port", type=PORT, default=0, metavar="PORT", help="0 takes any free port.")
@option("--triton-port", type=PORT, default=0, metavar="PORT", help="0 takes any free port.")
@docker_option
@topic_options
def command(bundle: Path, broker_port: int, triton_port: int, docker: str, topics: Topics) -> None:
    """Run Kafka and Triton on this machine until stopped.

    When both are ready and the topics exist, prints their addresses as one line of JSON.
    Nothing is kept afterwards.
    """
    from doorstep.bundle import Bundle
    from doorstep.local.choice import best_kafka, best_triton
    from doorstep.local.signals import until_stopped
    from doorstep.sources import Decoder

    repository = Bundle.open(bundle).model_repository
    inputs = Decoder.from_settings(topics).topics
    use_docker = docker == "auto"
    with until_stopped(), ExitStack() as stack:
        triton = stack.enter_context(best_triton(repository, docker=use_docker, port=triton_port))
        kafka = stack.enter_context(best_kafka(topics, inputs, docker=use_docker, port=broker_port))
        for obstacle in (*triton.obstacles, *kafka.obstacles):
            click.echo(obstacle, err=True)
        click.echo(f"Running {kafka.description} and {triton.description}. Ctrl-C stops.", err=True)
        click.echo(json.dumps({"broker": kafka.server.address, "triton": triton.server.address}))
        while True:
            kafka.server.check()
            triton.server.check()
            time.sleep(1)
