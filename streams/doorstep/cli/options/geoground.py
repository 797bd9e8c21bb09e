"""The flags of `doorstep train` that shape GeoGround."""

import os
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from doorstep.cli.options import option
from doorstep_training import geoground_settings as choices
from doorstep_training.geoground_settings import GeoGroundSettings, LanguageModel

DEFAULTS = GeoGroundSettings()


def geoground_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the flags, and passes them to the command as `geoground_settings`."""

    @option(
        "--backbone",
        type=click.Choice(choices.BACKBONES),
        help="GeoGround's text encoder.  [default: minilm on a GPU, compact on a CPU]",
    )
    @option("--minilm", default=DEFAULTS.minilm, help="MiniLM's name on the hub, or its folder.")
    @option(
        "--variant",
        type=click.Choice(choices.VARIANTS),
        default=DEFAULTS.variant,
        help="How location and defects share the encoder.",
    )
    @option(
        "--without",
        type=click.Choice(choices.ABLATIONS),
        multiple=True,
        help="Leave out a part of GeoGround's training. Can be repeated.",
    )
    @option(
        "--noise-share",
        type=click.FloatRange(0, 1),
        default=DEFAULTS.noise_share,
        help="The share of training texts that get typing noise.",
    )
    @option(
        "--hard-negatives",
        type=click.IntRange(0, 16),
        default=DEFAULTS.hard_negatives,
        help="Points from neighbouring H3 cells, for each text.",
    )
    @option(
        "--random-negatives",
        type=click.IntRange(0, 16),
        default=DEFAULTS.random_negatives,
        help="Points from anywhere, for each text.",
    )
    @option(
        "--llm-url",
        metavar="URL",
        help="An OpenAI-compatible service to write noise. Addresses are sent to it. "
        "Its key is read from DOORSTEP_LLM_API_KEY.",
    )
    @option("--llm-model", metavar="NAME", help="The model to ask there.")
    @option("--llm-addresses", type=click.IntRange(1), default=500, help="How many to send.")
    @wraps(command)
    def with_settings(
        llm_url: str | None, llm_model: str | None, llm_addresses: int, **given: Any
    ) -> Any:
        given["llm"] = None
        if llm_url:
            if not llm_model:
                raise click.UsageError("--llm-url needs --llm-model")
            key = os.environ.get("DOORSTEP_LLM_API_KEY")
            given["llm"] = LanguageModel(llm_url, llm_model, llm_addresses, key)
        chosen = {field.name: given.pop(field.name) for field in fields(GeoGroundSettings)}
        return command(geoground_settings=GeoGroundSettings(**chosen), **given)

    return with_settings
