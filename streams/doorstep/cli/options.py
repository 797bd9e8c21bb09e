"""Options that several commands share, and the `DOORSTEP_*` variable behind each option."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def option(flag: str, *names: str, **attributes: Any) -> Callable[[Command], Command]:
    """`click.option` that also reads the variable named after the flag."""
    variable = "DOORSTEP_" + flag.split("/")[0].removeprefix("--").replace("-", "_").upper()
    attributes.setdefault("show_default", True)
    return click.option(flag, *names, envvar=variable, **attributes)


bundle_option = option(
    "--bundle",
    type=click.Path(path_type=Path),
    required=True,
    metavar="DIR",
    help="A folder written by `doorstep train`.",
)
triton_option = option(
    "--triton",
    metavar="HOST:PORT",
    help="Triton's gRPC address. Without it, the models run in this process.",
)
