"""Writes the files that docs/shopify.md uses, for a simulated shop.

python -m benchmarks.simulated.sample_shop OUT
"""

import random
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from benchmarks.accuracy.shop import OPENADDRESSES_HEADER, write_csv
from doorstep.times import format_time
from doorstep_training.sample import (
    HISTORY_DAYS,
    HISTORY_START,
    STATE,
    TOWN,
    SampleOrder,
    sample_doors,
    sample_orders,
)

EXPORT_HEADER = (
    "Name", "Created at", "Payment Method", "Total", "Lineitem name", "Shipping Address1",
    "Shipping City", "Shipping Zip", "Shipping Province", "Shipping Country",
)  # fmt: skip


def export_rows(orders: list[SampleOrder], first: int) -> Iterable[Sequence[str]]:
    rng = random.Random(first)
    for number, order in enumerate(orders, first):
        pays_cash = rng.random() < (0.5 if "fake_return" in order.defects else 0.2)
        payment = "Cash on Delivery (COD)" if pays_cash else "Shopify Payments"
        placed = f"#{number}", format_time(order.time)
        place = order.door.text.partition(",")[0], TOWN, f"'{order.door.text[-5:]}", STATE, "US"
        yield *placed, payment, f"{rng.lognormvariate(3.5, 0.6):.2f}", "Mug", *place
        if rng.random() < 0.3:
            yield *placed, "", "", "Tea", *[""] * len(place)


def point_rows() -> Iterable[Sequence[str]]:
    for door in sample_doors():
        number, street = door.text.partition(",")[0].upper().split(" ", 1)
        place = TOWN.upper(), "", STATE, door.text[-5:]
        yield str(door.lon), str(door.lat), number, street, "", *place, "", ""


@click.command(help=__doc__)
@click.argument("out", type=click.Path(path_type=Path, file_okay=False))
def main(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    past = sample_orders(5000)
    new = sample_orders(200, seed=1, start=HISTORY_START + HISTORY_DAYS * 86400, days=5)
    claims = [(str(n), label) for n, order in enumerate(past, 1001) for label in order.defects]
    write_csv(out / "orders_export.csv", EXPORT_HEADER, export_rows(past, 1001))
    write_csv(out / "new_orders.csv", EXPORT_HEADER, export_rows(new, 1001 + len(past)))
    write_csv(out / "claims.csv", ("order_id", "defect"), claims)
    write_csv(out / "points.csv", OPENADDRESSES_HEADER.split(","), point_rows())


if __name__ == "__main__":
    main()
