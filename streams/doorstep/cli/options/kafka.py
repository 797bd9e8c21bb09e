"""The flags of every command that talks to Kafka."""

import functools
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from doorstep.cli.options import FILE, option
from doorstep.errors import DoorstepError
from doorstep.kafka.connection import MECHANISMS, PROTOCOLS, KafkaConnection
from doorstep.kafka.topics import Topics

Callback = Callable[..., Any]

TOPIC_FIELDS = [field for field in fields(Topics) if field.name != "namespace"]
# Secrets hide their default, or --help would print the one in doorstep.toml.
SECURITY_OPTIONS = (
    option(
        "--security-protocol",
        type=click.Choice(PROTOCOLS, case_sensitive=False),
        metavar="NAME",
        help=f"One of {', '.join(PROTOCOLS)}. By default, a user name or a TLS file turns TLS on.",
    ),
    option("--kafka-ca", type=FILE, help="CA certificates (PEM), instead of the system's."),
    option("--kafka-cert", type=FILE, help="A client certificate (PEM), for mutual TLS."),
    option("--kafka-key", type=FILE, help="Its private key (PEM), unless it is in the same file."),
    option(
        "--kafka-key-password",
        show_default=False,
        help="The key's password. Safer as DOORSTEP_KAFKA_KEY_PASSWORD.",
    ),
    option(
        "--sasl-mechanism",
        type=click.Choice(MECHANISMS, case_sensitive=False),
        default="PLAIN",
        metavar="NAME",
        help=f"One of {', '.join(MECHANISMS)}.",
    ),
    option("--sasl-username", help="The SASL user."),
    option("--sasl-password", show_default=False, help="Safer as DOORSTEP_SASL_PASSWORD."),
    option("--sasl-password-file", type=FILE, help="A file that holds the SASL password."),
)


def _decorated(callback: Callback, options: list[Callable[[Callback], Callback]]) -> Callback:
    for add in reversed(options):
        callback = add(callback)
    return callback


def topic_options(callback: Callback) -> Callback:
    """Adds --namespace and a flag for each topic's name, and passes `topics`."""

    @functools.wraps(callback)
    def with_topics(*arguments: Any, namespace: str, **flags: Any) -> Any:
        names = {field.name: flags.pop(f"{field.name}_topic") for field in TOPIC_FIELDS}
        return callback(*arguments, topics=Topics(namespace, **names), **flags)

    namespace = option(
        "--namespace",
        default=Topics.namespace,
        help="Prefixes the consumer group, the internal topics and the state folder.",
    )
    names = [
        option(f"--{field.default}-topic", default=field.default, metavar="NAME")
        for field in TOPIC_FIELDS
    ]
    return _decorated(with_topics, [namespace, *names])


def _connection(flags: dict[str, Any]) -> KafkaConnection | None:
    """Takes the connection's flags out of `flags`."""
    tls = {name: flags.pop(f"kafka_{name}") for name in ("ca", "cert", "key", "key_password")}
    names = ("security_protocol", "sasl_mechanism", "sasl_username", "sasl_password")
    security = {name: flags.pop(name) for name in names}
    brokers, password_file = flags.pop("broker"), flags.pop("sasl_password_file")
    if brokers is None:
        return None
    if password_file and security["sasl_password"]:
        raise DoorstepError("give either --sasl-password or --sasl-password-file, not both")
    if password_file:
        try:
            security["sasl_password"] = password_file.read_text("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise DoorstepError(f"{password_file} is not UTF-8 text") from None
    return KafkaConnection(brokers, **tls, **security)


def _with_connection(callback: Callback, required: bool) -> Callback:
    callback = topic_options(callback)

    @functools.wraps(callback)
    def with_connection(*arguments: Any, **flags: Any) -> Any:
        connection = _connection(flags)
        return callback(*arguments, connection=connection, **flags)

    broker = option(
        "--broker",
        type=_Brokers(),
        required=required,
        metavar="HOST:PORT",
        help="Kafka's address, or several with commas between.",
    )
    return _decorated(with_connection, [broker, *SECURITY_OPTIONS])


class _Brokers(click.ParamType):
    """Text, or the list that people naturally write in doorstep.toml."""

    name = "brokers"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def kafka_options(callback: Callback) -> Callback:
    """Adds the broker, security and topic flags, and passes `connection` and `topics`."""
    return _with_connection(callback, required=True)


def optional_kafka_options(callback: Callback) -> Callback:
    """The same, but `connection` is None when no broker is given."""
    return _with_connection(callback, required=False)
