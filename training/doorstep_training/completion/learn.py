"""Writes a bundle's `completion` folder and, unless it is left out, the decoder."""

import math
import random
import shutil
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson
import pyarrow.parquet as pq
import torch

from doorstep.address import Address
from doorstep.arrays import Floats, Ints
from doorstep.completion.beam import FIRST_PIECE
from doorstep.completion.completer import LOOKUP, Completer, Ranking
from doorstep.completion.places import Places
from doorstep_training import eager
from doorstep_training.completion.doors import Door, distinct_doors
from doorstep_training.completion.evaluation import Query, compare
from doorstep_training.completion.fit import BATCH, GEOGRAPHIC, MAX_EPOCHS, REGIONS, Examples, fit
from doorstep_training.completion.model import Decoder, load
from doorstep_training.completion.pieces import encode, learn_pieces
from doorstep_training.completion.public import public_doors
from doorstep_training.completion.settings import SIZES, CompletionSettings
from doorstep_training.completion.table import place_table, tally_places
from doorstep_training.weights import save_weights

MODEL = Path("models/completion")
PIECES = Path("completion/pieces.json")
VALIDATION_ONE_IN = 20
VALIDATION_QUERIES = 1000
FEWEST_QUERIES = 100
BLEND_WEIGHT = 0.3


def learn_completion(
    addresses: Sequence[Address],
    counts: Ints,
    points: Floats,
    out: Path,
    *,
    seed: int = 0,
    effort: float = 1.0,
    device: str = "cpu",
    reuse: Path | None = None,
    settings: CompletionSettings | None = None,
) -> dict[str, Any]:
    """Learns from distinct addresses, how often each came, and their points (NaN if unknown)."""
    settings = settings or CompletionSettings()
    (out / "completion").mkdir(parents=True, exist_ok=True)
    doors = public_doors(distinct_doors(addresses, counts, points))
    tallies = tally_places(doors, settings.min_doors)
    taught = tally_places([door for door in doors if not _is_held_out(door)], settings.min_doors)

    model, tokens, summary = None, {}, {"places": len(tallies)}
    if reuse and (reuse / MODEL).exists():
        shutil.copytree(reuse / MODEL, out / MODEL)
        model = load(out / MODEL)
        pieces = orjson.loads((reuse / PIECES).read_bytes())
        tokens = encode(tallies, pieces)
        # A whole word can be an erased customer's street. Blanks keep the others' numbers.
        used = {token - FIRST_PIECE for place in tokens.values() for token in place}
        kept = [
            piece if at in used or len(piece.removeprefix("##")) == 1 else ""
            for at, piece in enumerate(pieces)
        ]
        (out / PIECES).write_bytes(orjson.dumps(kept))
    elif settings.network and taught and not reuse:
        pieces = learn_pieces(taught, SIZES[settings.size].pieces)
        (out / PIECES).write_bytes(orjson.dumps(pieces))
        tokens = encode(tallies, pieces)
        model, summary["steps"] = _train(
            Examples(taught, tokens), len(pieces), out, settings, seed, effort, device
        )

    rankings, scores = [LOOKUP], {}
    queries = _validation_queries(doors, seed, effort)
    if model:
        rankings += _network_rankings(model)
        places, run_model = Places(place_table(taught, tokens)), eager.runner(model)
        completers = {each["name"]: Completer(places, each, run_model) for each in rankings}
        scores = compare(completers, queries)
    served = best_ranking(rankings, scores, len(queries))
    pq.write_table(place_table(tallies, tokens), out / "completion/places.parquet")
    (out / "completion/ranking.json").write_bytes(
        orjson.dumps({"served": served, "all": rankings}, option=orjson.OPT_INDENT_2)
    )
    return summary | {"served": served["name"], "validation": scores}


def _is_held_out(door: Door) -> bool:
    """By hash, so that a network reused by a later update has not seen these doors either."""
    return zlib.crc32(door.key.encode(errors="replace")) % VALIDATION_ONE_IN == 0


def _train(
    examples: Examples,
    pieces: int,
    out: Path,
    settings: CompletionSettings,
    seed: int,
    effort: float,
    device: str,
) -> tuple[Decoder, int]:
    size = SIZES[settings.size]
    shape = {"layers": size.layers, "heads": size.heads, "width": size.width}
    arguments = {"vocabulary": FIRST_PIECE + pieces, "regions": REGIONS, **shape}
    torch.manual_seed(seed)
    model = Decoder(**arguments)
    steps = fit(
        model,
        examples,
        steps=math.ceil(effort * min(size.steps, MAX_EPOCHS * len(examples.doors) / BATCH)),
        learning_rate=size.learning_rate,
        max_seconds=settings.max_seconds,
        seed=seed,
        device=device,
    )
    save_weights(out / MODEL, model, arguments)
    return model, steps


def _network_rankings(model: Decoder) -> list[Ranking]:
    return [
        Ranking(
            name=name + suffix,
            network_weight=weight,
            geographic=geographic,
            cache_width=model.cache_width,
        )
        for name, weight in (("network", 1.0), ("blend", BLEND_WEIGHT))
        for suffix, geographic in (("", 0.0), ("_geo", GEOGRAPHIC))
    ]


def _validation_queries(doors: list[Door], seed: int, effort: float) -> list[Query]:
    """Doors that neither the network nor the lookup under test was given."""
    queries = [Query(door.number, door.place) for door in doors if _is_held_out(door)]
    random.Random(seed).shuffle(queries)
    return queries[: math.ceil(min(effort, 1) * VALIDATION_QUERIES)]


def best_ranking(
    rankings: list[Ranking], scores: dict[str, dict[str, float]], queries: int
) -> Ranking:
    """The first is the cheapest, so it wins a tie, and any contest too small to tell."""
    if not scores or queries < FEWEST_QUERIES:
        return rankings[0]
    merit = {name: each["top_one"] + each["top_three"] for name, each in scores.items()}
    return max(rankings, key=lambda ranking: merit[ranking["name"]])
