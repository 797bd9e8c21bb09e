"""`doorstep enrich`: one enriched record for each row of a file."""

import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from doorstep.cli.options import option, pipeline_options
from doorstep.cli.options.files import file_options

if TYPE_CHECKING:
    from doorstep.enrich import Pipeline


@click.command("enrich")
@click.argument("file", type=click.Path(path_type=Path, allow_dash=True))
@pipeline_options
@option(
    "--format",
    "output_format",
    type=click.Choice(["jsonl", "csv"]),
    default="jsonl",
    help="csv keeps the input's columns, and is safe to open in a spreadsheet.",
)
@option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    show_default="one per core, up to 4",
    help="Processes to use on a large file. The output does not depend on it.",
)
@file_options
def command(
    file: Path,
    open_pipeline: Callable[[], "Pipeline"],
    output_format: str,
    jobs: int | None,
    encoding: str,
    columns: dict[str, str],
    date_order: str | None,
) -> None:
    """Enrich each row of a file, in order. FILE can be - for standard input."""
    # Set before the numeric libraries load. Processes fill the cores better than their threads
    # would, and one thread each gives the same digits whatever --jobs is.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")

    from doorstep.bulk import enrich_file
    from doorstep.files import FileSettings

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")
    settings = FileSettings(encoding, columns, date_order)
    enrich_file(file, settings, open_pipeline, sys.stdout, output_format, jobs)
