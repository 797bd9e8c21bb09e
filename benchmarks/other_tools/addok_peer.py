"""Loads a history into Addok and times its answers. `benchmarks.speed` runs it, in Addok's Python.

Arguments: the history as JSON Lines, and a file of queries. ADDOK_CONFIG_MODULE names the Redis.
"""

import json
import sys
import time
from collections import defaultdict
from pathlib import Path

from addok.batch import process_documents
from addok.config import config
from addok.core import search

config.load()
history, queries = (Path(name).read_text().splitlines() for name in sys.argv[1:])

streets = defaultdict(dict)
for row in map(json.loads, history):
    point = {"lat": float(row["lat"]), "lon": float(row["lon"])}
    streets[row["street"], row["city"], row["state"], row["postcode"]][row["number"]] = point
documents = [
    {"type": "street", "name": name, "city": city, "context": state, "postcode": postcode}
    | {"id": str(number), "housenumbers": doors, **next(iter(doors.values()))}
    for number, ((name, city, state, postcode), doors) in enumerate(streets.items())
]
process_documents(*map(json.dumps, documents))

started = time.perf_counter()
answered = sum(bool(search(query, limit=1, autocomplete=False)) for query in queries)
print(
    json.dumps({"per_second": len(queries) / (time.perf_counter() - started), "answered": answered})
)
