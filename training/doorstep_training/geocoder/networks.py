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
from doorstep.geocode.streets import NO_DOOR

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
    network = perceptron(features.shape[1], 96, 96, SLOTS + 1, start_at_zero=True)

    def loss_of(batch: Tensor) -> Tensor:
        outputs = network(features[batch])
        shift = torch.einsum("bs,bsx->bx", outputs[:, :SLOTS], offsets[batch])
        miss = ((shift - truth[batch]).square().sum(1) + 15.0**2).log() / 2
        # The scale is the miss's ninth decile, by the pinball loss.
        excess = miss.detach() - start_scale[batch].log() - outputs[:, SLOTS]
        loss: Tensor = (miss + torch.maximum(0.9 * excess, -0.1 * excess)).mean()
        return loss

    steps = math.ceil(effort * min(4000, 20 * len(rows) / 256))
    return fit(nn.ModuleDict({"interpolation": network}), loss_of, len(rows), 256, steps)
