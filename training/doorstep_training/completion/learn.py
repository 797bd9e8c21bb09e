"""Writes a bundle's `completion` folder and, unless it is left out, the decoder."""

import math
import random
import shutil
import zlib
from collections import Counter, defaultdict
from itertools import islice
from pathlib import Path
from typing import Any

import orjson
import torch

from doorstep.completion.beam import FIRST_PIECE, WordPieces
from doorstep.completion.completer import LOOKUP, PIECES, RANKINGS, Completer, Ranking
from doorstep.completion.places import NO_BLOCK, Known, Place
from doorstep.gazetteer import Gazetteer
from doorstep.gazetteer.rows import BLOCK_SIZE
from doorstep_training import eager
from doorstep_training.completion.evaluation import Query, compare
from doorstep_training.completion.fit import BATCH, GEOGRAPHIC, MAX_EPOCHS, REGIONS, Examples, fit
from doorstep_training.completion.model import Decoder, load
from doorstep_training.completion.pieces import learn_pieces
from doorstep_training.completion.settings import SIZES, CompletionSettings
from doorstep_training.saving.weights import save_weights

MODEL = Path("models/completion")
# The decoder learns from this many places at most, which bounds its cost for a whole state.
MOST_PLACES = 100_000
VALIDATION_ONE_IN = 20
VALIDATION_QUERIES = 1000
FEWEST_QUERIES = 100
BLEND_WEIGHT = 0.3


def learn_completion(
    gazetteer: Gazetteer,
    out: Path,
    *,
    seed: int = 0,
    effort: float = 1.0,
    device: str = "cpu",
    reuse: Path | None = None,
    settings: CompletionSettings | None = None,
) -> dict[str, Any]:
    """Learns from what the gazetteer shows to strangers, and from nothing else."""
    settings = settings or CompletionSettings()
    (out / "completion").mkdir(parents=True, exist_ok=True)
    countries = Completer(gazetteer).countries.values()
    known = [each for places in countries for each in islice(places, MOST_PLACES)]
    taught, queries = _split(known)
    random.Random(seed).shuffle(queries)
    del queries[math.ceil(min(effort, 1) * VALIDATION_QUERIES) :]

    model, summary = None, {"places": len(known)}
    if reuse and (reuse / MODEL).exists():
        shutil.copytree(reuse / MODEL, out / MODEL)
        model = load(out / MODEL)
        pieces = orjson.loads((reuse / PIECES).read_bytes())
        encode = WordPieces(pieces).encode
        # A whole word can be an erased customer's street. Blanks keep the others' numbers.
        used = {token - FIRST_PIECE for each in known for token in encode(each.place.text)}
        kept = [
            piece if at in used or len(piece.removeprefix("##")) == 1 else ""
            for at, piece in enumerate(pieces)
        ]
        (out / PIECES).write_bytes(orjson.dumps(kept))
    elif settings.network and taught and not reuse:
        pieces = learn_pieces(taught, SIZES[settings.size].pieces)
        (out / PIECES).write_bytes(orjson.dumps(pieces))
        encode = WordPieces(pieces).encode
        examples = Examples(taught, {place: encode(place.text) for place in taught})
        model, summary["steps"] = _train(examples, len(pieces), out, settings, seed, effort, device)

    rankings, scores = [LOOKUP], {}
    if model:
        rankings += _network_rankings(model)
        run_model = eager.runner(model)
        completers = {
            each["name"]: Completer(gazetteer, each, run_model, out / PIECES) for each in rankings
        }
        scores = compare(completers, queries)
    served = best_ranking(rankings, scores, len(queries))
    (out / RANKINGS).write_bytes(
        orjson.dumps({"served": served, "all": rankings}, option=orjson.OPT_INDENT_2)
    )
    return summary | {"served": served["name"], "validation": scores}


def _split(known: list[Known]) -> tuple[dict[Place, Counter[int]], list[Query]]:
    """Each place's doors by block, less those that are held out as queries.

    They are chosen by hash, so that a network reused by a later update has not seen them either.
    """
    taught, queries = defaultdict[Place, Counter[int]](Counter), []
    for place, _, doors, blocks, _ in known:
        for block, count in (blocks or {NO_BLOCK: math.ceil(doors)}).items():
            start = zlib.crc32(f"{place.text} {block}".encode()) % VALIDATION_ONE_IN
            held_out = len(range(start, count, VALIDATION_ONE_IN))
            lead = "" if block == NO_BLOCK else f"{block * BLOCK_SIZE + 1} "
            queries += [Query(lead, place, is_counted=True)] * held_out
            if count > held_out:
                taught[place][block] += count - held_out
    return taught, queries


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


def best_ranking(
    rankings: list[Ranking], scores: dict[str, dict[str, float]], queries: int
) -> Ranking:
    """The first is the cheapest, so it wins a tie, and any contest too small to tell."""
    if not scores or queries < FEWEST_QUERIES:
        return rankings[0]
    merit = {name: each["top_one"] + each["top_three"] for name, each in scores.items()}
    return max(rankings, key=lambda ranking: merit[ranking["name"]])
