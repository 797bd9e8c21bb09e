"""`doorstep topics`: what a deployment needs of Kafka, for whoever administers it."""

import json
import shlex
from collections.abc import Iterator

import click

from doorstep.cli.options import option
from doorstep.cli.options.kafka import optional_kafka_options, topic_settings_options
from doorstep.kafka import KafkaConnection, Topics
from doorstep.kafka.acls import PROGRAMS, Acl, least_acls
from doorstep.kafka.plan import (
    REDRIVEN,
    SAFE_REPLICAS,
    Plan,
    PlannedTopic,
    TopicSettings,
    plan_worker,
)
from doorstep.sources import Decoder


@click.command("topics")
@click.option(
    "--for",
    "programs",
    type=click.Choice(PROGRAMS),
    multiple=True,
    default=["worker"],
    show_default=True,
    help="Whose ACLs to print. Repeat it for programs that share a login.",
)
@option("--principal", default="User:doorstep", help="The login that the ACLs are for.")
@click.option("--script", is_flag=True, help="Print commands for Kafka's own tools.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--create", is_flag=True, help="Also create the missing topics on --broker.")
@topic_settings_options
@optional_kafka_options
def command(
    programs: tuple[str, ...],
    principal: str,
    script: bool,
    as_json: bool,
    create: bool,
    topic_settings: TopicSettings,
    connection: KafkaConnection | None,
    topics: Topics,
) -> None:
    """Print the topics that these settings need, and the least ACLs. It needs no broker."""
    if script and as_json:
        raise click.UsageError("give either --script or --json")
    roles = Decoder.from_settings(topics).roles
    plan = plan_worker(topics, roles, topic_settings)
    acls = least_acls(programs, topics, roles, plan)
    planned = plan.topics
    if "dead-letters" in programs:
        planned = [*planned, topic_settings.plan(topics.redriven, REDRIVEN)]
    if create:
        if connection is None:
            raise click.UsageError("--create needs --broker")
        import asyncio

        from doorstep.kafka.admin import prepare_topics

        unchecked = [topic._replace(operations=()) for topic in planned]
        asyncio.run(prepare_topics(connection, Plan(unchecked)))
    planned = [_spelled_out(topic) for topic in planned]
    if as_json:
        lines = _json(planned, acls, principal)
    else:
        lines = (_script if script else _tables)(planned, acls, principal)
    click.echo("\n".join(lines))


def _spelled_out(topic: PlannedTopic) -> PlannedTopic:
    replicas = topic.replicas or SAFE_REPLICAS
    return topic._replace(replicas=replicas, config=topic.config_for(replicas))


def _json(planned: list[PlannedTopic], acls: list[Acl], principal: str) -> Iterator[str]:
    topics = [
        {"name": name, "partitions": count, "replication_factor": replicas, "config": config}
        for name, count, replicas, config, *_ in planned
    ]
    rights = [{"principal": principal, **acl._asdict()} for acl in acls]
    yield json.dumps({"topics": topics, "acls": rights}, indent=2)


def _script(planned: list[PlannedTopic], acls: list[Acl], principal: str) -> Iterator[str]:
    yield "#!/bin/sh"
    yield "# Run as: sh THIS_FILE --bootstrap-server HOST:PORT [--command-config FILE]"
    yield "set -e"
    for name, count, replicas, config, *_ in planned:
        words = ["--topic", name, "--partitions", str(count), "--replication-factor", str(replicas)]
        words += [word for key, value in config.items() for word in ("--config", f"{key}={value}")]
        yield f'kafka-topics.sh "$@" --create --if-not-exists {shlex.join(words)}'
    for resource, name, operations in acls:
        words = ["--allow-principal", principal, f"--{resource}", name]
        words += [word for operation in operations for word in ("--operation", operation)]
        yield f'kafka-acls.sh "$@" --add {shlex.join(words)}'


def _tables(planned: list[PlannedTopic], acls: list[Acl], principal: str) -> Iterator[str]:
    width = max(len(name) for name in [*(t.name for t in planned), *(acl.name for acl in acls)])
    yield f"{'TOPIC':{width}}  PARTITIONS  REPLICAS  CONFIG"
    for name, count, replicas, config, *_ in planned:
        settings = " ".join(f"{key}={value}" for key, value in config.items())
        yield f"{name:{width}}  {count:<10}  {replicas:<8}  {settings}".rstrip()
    yield ""
    yield f"{'NAME':{width}}  {'RESOURCE':16}  ALLOW {principal}"
    for resource, name, operations in acls:
        yield f"{name:{width}}  {resource:16}  {', '.join(operations)}"
