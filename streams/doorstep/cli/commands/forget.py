"""`doorstep forget`"""

from pathlib import Path

import click

from doorstep.cli.options import FILE, bundle_option, out_option, suppression_option
from doorstep.cli.options.files import file_options
from doorstep.cli.terminal import printable


@click.command("forget")
@click.argument("files", metavar="[FILE]...", nargs=-1, type=FILE)
@bundle_option
@out_option
# These two are never settings: a leftover one would erase something unasked.
@click.option("--address", "addresses", multiple=True, metavar="TEXT", help="An address to forget.")
@click.option("--order", "orders", multiple=True, metavar="ID", help="An order to forget.")
@suppression_option
@file_options
def command(
    files: tuple[Path, ...],
    bundle: Path,
    out: Path,
    addresses: tuple[str, ...],
    orders: tuple[str, ...],
    suppression: Path,
    encoding: str,
    columns: dict[str, str],
    date_order: str | None,
) -> None:
    """Write a bundle without some addresses or orders, and keep them out of later ones.

    --address and --order can be repeated. A FILE lists addresses as a history does.
    --out may be the bundle itself.
    """
    from doorstep.bundle import Bundle
    from doorstep.files import FileSettings
    from doorstep_training.forget import forget
    from doorstep_training.reading.addresses import read_addresses

    for file in files:
        addresses += tuple(read_addresses(file, FileSettings(encoding, columns, date_order)))
    if not addresses and not orders:
        raise click.UsageError("say what to forget, with --address, --order or a file of addresses")
    outcome = forget(Bundle.open(bundle, suppression), out, addresses, orders, suppression)
    for note in outcome.notes:
        click.echo(printable(f"Suppressed from now on, but {note}"), err=True)
    rows = f"{outcome.rows:,} row{'s' * (outcome.rows != 1)}"
    click.echo(f"Wrote bundle {outcome.bundle} to {out}, without {rows}")
    click.echo(f"The suppression list is in {suppression}, and in the new bundle")
