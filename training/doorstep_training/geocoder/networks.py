"""Trains the interpolator on the history's own places, each left out in turn."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import trange

from doorstep.arrays import Array
from doorstep.geocode.geocoder import Geocoder
from doorstep.geocode.interpolation import SLOTS, lay_out

MIN_EXAMPLES = 300
MAX_DOORS = 100_000
# New addresses are often built in the gaps of a street, so some examples are given a gap too.
HIDDEN_NUMBERS = np.array([1, 1, 1, 1, 1, 10, 30, 100])


def perceptron(*widths: int, start_at_zero: bool) -> nn.Sequential:
    layers = [nn.Linear(*pair) for pair in pairwise(widths)]
    if start_at_zero:
        nn.init.zeros_(layers[-1].weight)
        nn.init.zeros_(layers[-1].bias)
    return nn.Sequential(*[part for layer in layers for part in (layer, nn.ReLU())][:-1])


def fit(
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


def _examples(
    geocoder: Geocoder, code: str, most: int, rng: np.random.Generator
) -> tuple[Array, ...]:
    """For doors that have neighbours: features, neighbours, the true shift and the scale."""
    gazetteer, neighbours = geocoder.gazetteer[code], geocoder.neighbours[code]
    store = gazetteer.store
    starts = store.columns["streets.doors"]
    placed = np.flatnonzero(np.isfinite(store.columns["doors.lat"][: starts[-1]]))
    rows, doors = [], []
    for row in rng.permutation(placed)[:most].tolist():
        own = store.street[int(starts.searchsorted(row, "right")) - 1]
        area = gazetteer.towns.area[own.place.town]
        streets = gazetteer.named(gazetteer.words[own.name], area.places | area.in_city) or [own]
        number, hidden = store.values["doors.number"][row], int(rng.choice(HIDDEN_NUMBERS))
        if around := neighbours.around(streets, number, area.places, hidden):
            rows.append(row)
            doors.append(around)
    if not rows:
        return ()
    layout = lay_out(doors, neighbours)
    return layout.features, layout.offsets, neighbours.xyz(rows) - layout.start, layout.scale_m


def train_interpolator(geocoder: Geocoder, effort: float, seed: int) -> dict[str, Array]:
    rng = np.random.default_rng(seed)
    share = MAX_DOORS // max(1, len(geocoder.gazetteer.learned))
    examples = [_examples(geocoder, code, share, rng) for code in geocoder.gazetteer.learned]
    columns = zip(*filter(None, examples), strict=True)
    tensors = [torch.tensor(np.concatenate(parts)).float() for parts in columns]
    if not tensors or (count := len(tensors[0])) < MIN_EXAMPLES:
        return {}
    features, offsets, truth, start_scale = tensors
    network = perceptron(features.shape[1], 96, 96, SLOTS + 1, start_at_zero=True)

    def loss_of(batch: Tensor) -> Tensor:
        outputs = network(features[batch])
        shift = torch.einsum("bs,bsx->bx", outputs[:, :SLOTS], offsets[batch])
        miss = ((shift - truth[batch]).square().sum(1) + 15.0**2).log() / 2
        # The scale is the miss's ninth decile, by the pinball loss.
        excess = miss.detach() - start_scale[batch].log() - outputs[:, SLOTS]
        loss: Tensor = (miss + torch.maximum(0.9 * excess, -0.1 * excess)).mean()
        return loss

    # It takes seconds, so a quick look gets the whole of it too.
    steps = math.ceil(max(effort, 1) * min(4000, 20 * count / 256))
    return fit(nn.ModuleDict({"interpolation": network}), loss_of, count, 256, steps)
