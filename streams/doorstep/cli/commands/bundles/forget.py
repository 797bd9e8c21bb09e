"""`doorstep forget`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from doorstep.cli.options import FILE, option, suppression_option
from doorstep.cli.options.files import file_options
from doorstep.cli.options.kafka import optional_kafka_options
from doorstep.cli.terminal import printable
from doorstep.errors import DoorstepError
from doorstep.kafka import KafkaConnection, Topics

if TYPE_CHECKING:
    from doorstep.agents.erasure import Erased

FOLDER = click.Path(path_type=Path)


@click.command("forget")
@click.argument("files", metavar="[FILE]...", nargs=-1, type=FILE)
@option("--bundle", type=FOLDER, metavar="DIR", help="The bundle to rebuild, if there is one.")
@option("--out", type=FOLDER, metavar="DIR", help="Where to write it. It may be the bundle itself.")
# These three are never settings: a leftover one would erase something unasked.
@click.option("--address", "addresses", multiple=True, metavar="TEXT", help="An address to forget.")
@click.option("--order", "orders", multiple=True, metavar="ID", help="An order to forget.")
@click.option(
    "--customer", "customers", multiple=True, metavar="ID", help="A customer_id to forget."
)
@suppression_option
@file_options
@optional_kafka_options
def command(
    files: tuple[Path, ...],
    bundle: Path | None,
    out: Path | None,
    addresses: tuple[str, ...],
    orders: tuple[str, ...],
    customers: tuple[str, ...],
    suppression: Path,
    connection: KafkaConnection | None,
    topics: Topics,
    **file_flags: Any,
) -> None:
    """Erase addresses, orders or customers from a bundle and, with --broker, from the topics.

    --address, --order and --customer can be repeated. A FILE lists addresses as a history does.
    They are kept out of later bundles too.
    """
    from doorstep.address import MAX_LENGTH
    from doorstep.bundle import Bundle
    from doorstep.enrich import Pipeline
    from doorstep.suppression import Suppression, order_mark, spelling_marks

    addresses += _addresses_in(files, file_flags)
    if not (addresses or orders or customers):
        raise click.UsageError(
            "say what to forget, with --address, --order, --customer or a file of addresses"
        )
    if any(not 0 < len(text.strip()) <= MAX_LENGTH for text in addresses):
        raise DoorstepError(f"an address to forget must have 1 to {MAX_LENGTH:,} characters")
    if bool(bundle) != bool(out) or not (bundle or connection):
        raise click.UsageError("give --bundle with --out, or --broker, or all three")
    pipeline = Pipeline.open(Bundle.open(bundle, suppression) if bundle else None)
    if out:
        from doorstep_training.forget import find, rebuild
        from doorstep_training.saving.staging import check_destination

        check_destination(out)
        found = find(pipeline, addresses, orders, customers)
        asked = found.asked
    else:
        marks = spelling_marks(pipeline.clean(addresses))
        asked = Suppression(marks, frozenset(map(order_mark, orders)))
    listed = pipeline.bundle.suppression | Suppression.load([suppression]) | asked
    listed.save(suppression)

    if connection:
        import asyncio

        from doorstep.agents.erasure import Subject, erase
        from doorstep.sources import Decoder

        if out:  # Their deliveries and their later edits may name no address at all.
            theirs = filter(None, found.history.order_id[~found.kept])
            asked = replace(asked, orders=asked.orders.union(map(order_mark, theirs)))
        decoder = Decoder.from_settings(topics, registry=connection.registry)
        subject = Subject(asked, customers, pipeline)
        erased = asyncio.run(erase(connection, topics, decoder, subject))
        # The sources still hold these orders, and `replay` and `train --broker` read them.
        listed |= Suppression(orders=frozenset(map(order_mark, erased.orders)))
        listed.save(suppression)
        _report(erased)
    if out:
        bundle_id, rows = rebuild(pipeline.bundle, found, out, listed)
        for note in found.notes:
            click.echo(printable(f"Suppressed from now on, but {note}"), err=True)
        click.echo(f"Wrote bundle {bundle_id} to {out}, without {_counted(rows, 'row')}")
    click.echo(f"The suppression list is in {suppression}" + ", and in the new bundle" * bool(out))
    if connection and erased.unreadable.keys() & {topics.order_risk, topics.addresses_enriched}:
        raise DoorstepError(
            "some outputs could not be read, and may still be theirs: "
            "if they are Avro or Protobuf, run this again with --schema-registry"
        )


def _addresses_in(files: tuple[Path, ...], flags: dict[str, Any]) -> tuple[str, ...]:
    if not files:
        return ()
    from doorstep.files import FileSettings
    from doorstep_training.reading.addresses import read_addresses

    return tuple(text for file in files for text in read_addresses(file, FileSettings(**flags)))


def _report(erased: "Erased") -> None:
    for topic, count in erased.tombstones.items():
        click.echo(f"Wrote {_counted(count, 'tombstone')} to {topic}")
    if erased.orders:
        click.echo(f"Took {_counted(len(erased.orders), 'order')} out of the totals and signals")
    if not erased.remaining:
        click.echo("Found nothing of theirs in Kafka")
    for topic, (count, until) in erased.remaining.items():
        click.echo(f"{topic} keeps {_counted(count, 'record')} of theirs {until}")
    if erased.unprocessed:
        click.echo(
            f"The workers have yet to read {_counted(erased.unprocessed, 'record')} of theirs, "
            "and will publish them: run this again once they have caught up",
            err=True,
        )
    for topic, count in erased.unreadable.items():
        click.echo(f"Could not read {_counted(count, 'record')} of {topic}", err=True)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
