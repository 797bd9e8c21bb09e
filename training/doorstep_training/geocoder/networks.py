"""Trains the ranker and the interpolator on the history's own places, each left out in turn."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import trange

from doorstep.arrays import Array, Ints
from doorstep.geocode.earth import distance
from doorstep.geocode.features import (
    CANDIDATE_FEATURES,
    MAX_PHRASES,
    PHRASE_FEATURES,
    describe,
)
from doorstep.geocode.geocoder import Geocoder
from doorstep.geocode.interpolation import SLOTS, lay_out
from doorstep.geocode.retrieval import (
    COSINE_WEIGHT,
    LEXICAL_CANDIDATES,
    SEARCH_BATCH,
    Retrieval,
    usefulness,
)
from doorstep.geocode.streets import NO_DOOR

MIN_EXAMPLES = 300
MAX_QUERIES = 10_000
# Doors on numbered streets seldom come to the ranker, so they get a smaller say in it.
MAX_DOOR_QUERIES = 1000
MAX_DOORS = 100_000
POOLED = 8
# New addresses are often built in the gaps of a street, so some examples are given a gap too.
HIDDEN_NUMBERS = np.array([1, 1, 1, 1, 1, 10, 30, 100])


def _perceptron(*widths: int, start_at_zero: bool) -> nn.Sequential:
    layers = [nn.Linear(*pair) for pair in pairwise(widths)]
    if start_at_zero:
        nn.init.zeros_(layers[-1].weight)
        nn.init.zeros_(layers[-1].bias)
    return nn.Sequential(*[part for layer in layers for part in (layer, nn.ReLU())][:-1])


def _fit(
    modules: nn.ModuleDict, loss_of: Callable[[Tensor], Tensor], count: int, batch: int, steps: int
) -> dict[str, Array]:
    optimizer = torch.optim.AdamW(modules.parameters(), weight_decay=0.05, fused=True)
    for step in trange(steps, desc=next(iter(modules)).title(), disable=None):
        optimizer.param_groups[0]["lr"] = 5e-3 * min(0.1 + 20 * step / steps, 1 - step / steps)
        loss_of(torch.randint(count, (batch,))).backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(modules.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    return {name: weight.numpy() for name, weight in modules.state_dict().items()}


def train_interpolator(geocoder: Geocoder, effort: float, seed: int) -> dict[str, Array]:
    streets, places = geocoder.streets, geocoder.places
    rows, doors = [], []
    rng = np.random.default_rng(seed)
    for row in rng.permutation(len(places.keys))[:MAX_DOORS].tolist():
        if own := streets.holding(row):
            stretches = streets.find(own.name, own.state, own.city, own.postcode) or [own]
            around = streets.doors_around(
                stretches, streets.numbers[row], own.postcode, int(rng.choice(HIDDEN_NUMBERS))
            )
            if max(around.rows) != NO_DOOR:
                rows.append(row)
                doors.append(around)
    if len(rows) < MIN_EXAMPLES:
        return {}
    layout = lay_out(doors, places, streets.numbers)
    features, offsets = torch.tensor(layout.features), torch.tensor(layout.offsets)
    truth = torch.tensor(places.xyz[rows] - layout.start).float()
    start_scale = torch.tensor(layout.scale_m).float()
    network = _perceptron(features.shape[1], 96, 96, SLOTS + 1, start_at_zero=True)

    def loss_of(batch: Tensor) -> Tensor:
        outputs = network(features[batch])
        shift = torch.einsum("bs,bsx->bx", outputs[:, :SLOTS], offsets[batch])
        miss = ((shift - truth[batch]).square().sum(1) + 15.0**2).log() / 2
        # The scale is the miss's ninth decile, by the pinball loss.
        excess = miss.detach() - start_scale[batch].log() - outputs[:, SLOTS]
        loss: Tensor = (miss + torch.maximum(0.9 * excess, -0.1 * excess)).mean()
        return loss

    steps = math.ceil(effort * min(4000, 20 * len(rows) / 256))
    return _fit(nn.ModuleDict({"interpolation": network}), loss_of, len(rows), 256, steps)


def _ranker_examples(retrieval: Retrieval, texts: list[str], entries: Ints) -> list[Tensor]:
    shape = (len(entries), LEXICAL_CANDIDATES)
    candidates = np.zeros((*shape, CANDIDATE_FEATURES), np.float32)
    phrases = np.zeros((*shape, MAX_PHRASES, PHRASE_FEATURES), np.float16)
    has_phrase = np.zeros((len(entries), 1, MAX_PHRASES, 1), np.float32)
    prior, worth = np.full(shape, -1e4, np.float32), np.zeros(shape, np.float32)
    lexical, xyz = retrieval.lexical, retrieval.xyz
    for start in range(0, len(entries), SEARCH_BATCH):
        batch = entries[start : start + SEARCH_BATCH]
        queries = [lexical.query(texts[row], is_entry=True) for row in retrieval.rows[batch]]
        searches = zip(batch, queries, lexical.search(queries, LEXICAL_CANDIDATES + 1), strict=True)
        for example, (entry, query, found) in enumerate(searches, start):
            found = found[found != entry][:LEXICAL_CANDIDATES]
            if len(found):
                described = describe(lexical, xyz, query, found, without=entry)
                count, phrase_count, _ = described.phrases.shape
                candidates[example, :count] = described.candidates
                phrases[example, :count, :phrase_count] = described.phrases
                has_phrase[example, :, :phrase_count] = 1
                prior[example, :count] = COSINE_WEIGHT * described.cosine
                worth[example, :count] = usefulness(distance(xyz[found], xyz[entry]) ** 2)
    return [torch.from_numpy(array) for array in (candidates, phrases, has_phrase, prior, worth)]


def train_ranker(geocoder: Geocoder, texts: dict[str, str], effort: float) -> dict[str, Array]:
    """Sees no embeddings: GeoGround has memorized these places, and would look infallible."""
    retrieval = geocoder.retrieval
    if retrieval is None:
        return {}
    is_door = geocoder.places.table["number"].is_valid().to_numpy(False)[retrieval.rows]
    entries = np.concatenate(
        (np.flatnonzero(~is_door)[:MAX_QUERIES], np.flatnonzero(is_door)[:MAX_DOOR_QUERIES])
    )
    if len(entries) < MIN_EXAMPLES:
        return {}
    entries = entries[: max(MIN_EXAMPLES, math.ceil(effort * MAX_QUERIES))]
    candidates, phrases, has_phrase, prior, worth = _ranker_examples(
        retrieval, [texts[key] for key in geocoder.places.keys], entries
    )
    phrase = _perceptron(PHRASE_FEATURES, 24, POOLED, start_at_zero=False)
    ranker = _perceptron(CANDIDATE_FEATURES + POOLED, 32, 1, start_at_zero=True)

    def loss_of(batch: Tensor) -> Tensor:
        pooled = (phrase(phrases[batch].float()) * has_phrase[batch]).sum(2)
        scores = prior[batch] + ranker(torch.cat((candidates[batch], pooled), 2))[..., 0]
        loss: Tensor = -((scores.softmax(1) * worth[batch]).sum(1) + 0.01).log().mean()
        return loss

    steps = math.ceil(min(effort, 2) * min(1500, 12 * len(entries) / 48))
    modules = nn.ModuleDict({"ranker": ranker, "phrase": phrase})
    return _fit(modules, loss_of, len(entries), 48, steps)
