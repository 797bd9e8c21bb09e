"""The flags of `doorstep train` that shape the cleaner."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from doorstep.cli.options import option


def cleaning_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the flags, and passes them to the command as `cleaning_settings`."""

    @option(
        "--order-size",
        type=click.Choice(["small", "paper"]),
        default="small",
        help="The word-order model: small trains on a CPU; paper has 6 layers and 8 heads.",
    )
    @wraps(command)
    def with_settings(*arguments: Any, order_size: str, **others: Any) -> Any:
        from doorstep_training.cleaning import CleaningSettings

        return command(*arguments, cleaning_settings=CleaningSettings(order_size), **others)

    return with_settings
