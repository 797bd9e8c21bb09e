"""Runs uk_address_matcher with its default stages. `benchmarks.peers` runs it, in its own Python.

Arguments: `prepare FOLDER HISTORY`, or `default FOLDER QUERIES ANSWERS`.
"""

import sys

import duckdb
from uk_address_matcher import AddressMatcher, prepare_canonical_folder

mode, folder, source, *answers = sys.argv[1:]
connection = duckdb.connect()
rows = connection.read_csv(source, all_varchar=True, header=True)
if mode == "prepare":
    # Its manual recommends a column for the postcode, which a history's clean rows can give.
    canonical = rows.select(
        "id as unique_id, regexp_replace(address, ', [^,]*$', '') as address_concat, "
        "regexp_extract(address, ', ([^,]*)$', 1) as postcode"
    )
    prepare_canonical_folder(canonical, folder, con=connection, overwrite=True, show_progress="off")
else:
    messy = rows.select("id as unique_id, address as address_concat")
    matches = AddressMatcher(folder, messy, con=connection, show_progress="off").match().matches()
    matches.select("unique_id as id, resolved_canonical_id as door").write_csv(*answers)
