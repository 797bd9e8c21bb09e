"""Training time, memory and query time on generated histories.

python -m benchmarks.scale --addresses 100000 --addresses 1000000
python -m benchmarks.scale --addresses 1000000 --orders-each 3
"""

import os
import subprocess
import sys
import time

import click
import numpy as np

from benchmarks.accuracy.geocoding import measure
from benchmarks.common import data_file, print_table, read_rows, work_option
from doorstep import Enricher


def train(history, out):
    """Wall-clock and processor seconds, and peak bytes."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "doorstep", "train", history, "--out", out]
    with subprocess.Popen(command, stdout=sys.stderr) as training:
        _, status, used = os.wait4(training.pid, 0)
    if status:
        raise click.ClickException("training failed")
    return time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024


@click.command(help=__doc__)
@work_option
@click.option("--addresses", "sizes", type=int, multiple=True, required=True)
@click.option("--orders-each", type=int, help="Noisy, labelled orders for each address.")
def main(work, sizes, orders_each):
    table = []
    for addresses in sizes:
        name = f"generated-{addresses}-{orders_each or 0}"
        orders = [f"--orders={addresses * orders_each}"] if orders_each else []
        generate = [
            "benchmarks.simulated.generate",
            work / name,
            f"--addresses={addresses}",
            *orders,
        ]
        subprocess.run([sys.executable, "-m", *generate], check=True, stdout=sys.stderr)
        wall, processor, peak = train(data_file(work, name, "history"), work / name / "bundle")

        enricher, rows = Enricher(work / name / "bundle"), read_rows(data_file(work, name, "test"))
        measure(enricher, rows[:1000])
        started = time.process_time()
        _, errors, _ = measure(enricher, rows[1000:])
        query_us = 1e6 * (time.process_time() - started) / len(errors)
        sizes_shown = [f"{addresses:,}", f"{addresses * (orders_each or 1):,}"]
        training = [f"{wall:.0f} s", f"{processor:.0f} s", f"{peak / 1e9:.1f} GB"]
        table.append(
            [*sizes_shown, *training, f"{query_us:.0f} µs", f"{np.mean(errors <= 50):.1%}"]
        )
    header = ["addresses", "rows", "wall clock", "processor", "peak memory", "a query", "50 m"]
    print_table(header, table)


if __name__ == "__main__":
    main()
