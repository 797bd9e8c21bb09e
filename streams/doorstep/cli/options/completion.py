"""The flags of `doorstep train` that shape completion."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from doorstep.cli.options import option


def completion_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the flags, and passes them to the command as `completion_settings`."""

    @option(
        "--completion/--no-completion",
        default=True,
        help="Train the completion network. Without it, completion uses the lookup alone.",
    )
    @option(
        "--completion-size",
        type=click.Choice(["small", "paper"]),
        default="small",
        help="The completion network: small trains on a CPU; paper has 6 layers and 8 heads.",
    )
    @option(
        "--completion-seconds",
        type=click.FloatRange(min=0, min_open=True),
        default=300,
        help="The longest that the completion network may train.",
    )
    @option(
        "--completion-min-doors",
        type=click.IntRange(min=1),
        default=1,
        help="Offer only places where the history has at least this many addresses.",
    )
    @wraps(command)
    def with_settings(
        *arguments: Any,
        completion: bool,
        completion_size: str,
        completion_seconds: float,
        completion_min_doors: int,
        **others: Any,
    ) -> Any:
        from doorstep_training.completion import CompletionSettings

        settings = CompletionSettings(
            completion, completion_size, completion_seconds, completion_min_doors
        )
        return command(*arguments, completion_settings=settings, **others)

    return with_settings
