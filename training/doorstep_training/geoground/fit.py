"""GeoGround's training loop: seeded, stopped early, and resumable after any round."""

import copy
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from doorstep.inference.geoground import Tokenize
from doorstep_training.geoground.backbones import Compact
from doorstep_training.geoground.losses import UncertaintyWeights
from doorstep_training.geoground.model import GeoGround
from doorstep_training.geoground.objective import Examples, Objective
from doorstep_training.geoground_settings import GeoGroundSettings

ROUNDS = 12
# The held-back ROC-AUC is noisy, and one lucky round can stay the best for three or four more.
PATIENCE = 6
HEAD_RATE = 3e-3
TABLE_RATE = 6e-3
TRANSFORMER_RATE = 1.5e-4
VARIANCE_RATE = 1e-2


@dataclass(frozen=True)
class Schedule:
    batch: int
    steps: int
    seed: int
    checkpoints: Path


def fit(
    model: GeoGround,
    tokenize: Tokenize,
    examples: Examples,
    held_back: Examples,
    settings: GeoGroundSettings,
    schedule: Schedule,
    variants: Mapping[str, Sequence[str]],
) -> None:
    objective = Objective(model, tokenize, examples, settings, variants)
    tasks = []
    if np.isfinite(examples.lat).any() and "geolocation" not in settings.without:
        tasks.append("geo")
    if np.isfinite(examples.labels).any():
        tasks.append("defect")
    # The paper's E2E fine-tunes a grounded encoder on the defects alone.
    phases = [{task} for task in tasks] if settings.variant == "e2e" else [set(tasks)]
    for phase in filter(None, phases):
        _Phase(model, objective, phase, settings, schedule).run(len(examples), held_back)


class _Phase:
    def __init__(
        self,
        model: GeoGround,
        objective: Objective,
        tasks: set[str],
        settings: GeoGroundSettings,
        schedule: Schedule,
    ) -> None:
        self._model, self._objective, self._tasks = model, objective, tasks
        self._schedule = schedule
        self._checkpoint = schedule.checkpoints / f"geoground-{'-'.join(sorted(tasks))}.pt"
        self._weights = UncertaintyWeights().to(next(model.parameters()).device)
        self._weights.requires_grad_("uncertainty" not in settings.without)
        self._optimizers = self._make_optimizers()
        self._parts: list[Any] = [model, self._weights, *self._optimizers]

    def _make_optimizers(self) -> list[torch.optim.Optimizer]:
        model, backbone = self._model, self._model.backbone
        heads = [model.geo_head, model.defect_head, model.location]
        groups: list[dict[str, Any]] = [
            {"params": [weight for head in heads for weight in head.parameters()], "lr": HEAD_RATE},
            {"params": self._weights.parameters(), "lr": VARIANCE_RATE, "weight_decay": 0},
        ]
        if isinstance(backbone, Compact):
            groups.append({"params": backbone.norm.parameters(), "lr": HEAD_RATE})
            return [torch.optim.AdamW(groups), torch.optim.SparseAdam([backbone.table], TABLE_RATE)]
        groups.append({"params": backbone.parameters(), "lr": TRANSFORMER_RATE})
        return [torch.optim.AdamW(groups, fused=True)]

    def run(self, rows: int, held_back: Examples) -> None:
        steps = math.ceil(self._schedule.steps / ROUNDS)
        progress: dict[str, Any] = {"round": 0, "best_round": 0, "best": math.inf, "weights": None}
        if self._checkpoint.exists():
            progress, states = torch.load(self._checkpoint, weights_only=True)
            for part, state in zip(self._parts, states, strict=True):
                part.load_state_dict(state)
        with tqdm(
            desc="GeoGround", total=steps * ROUNDS, initial=steps * progress["round"], disable=None
        ) as bar:
            while progress["round"] < min(ROUNDS, progress["best_round"] + PATIENCE):
                self._train_round(progress["round"], steps, rows, bar)
                progress["round"] += 1
                self._model.eval()
                score = self._objective.validate(held_back, self._tasks)
                # A tie goes to the later round, so that nothing to validate on means a full run.
                if score <= progress["best"]:
                    weights = copy.deepcopy(self._model.state_dict())
                    progress |= {"best": score, "best_round": progress["round"], "weights": weights}
                bar.set_postfix(validation=f"{score:.3f}")
                self._save(progress)
        self._model.load_state_dict(progress["weights"])

    def _train_round(self, number: int, steps: int, rows: int, bar: Any) -> None:
        # Seeded by the round, so that a resumed run ends where an unbroken one would.
        rng = random.Random(f"{self._schedule.seed}/{number}")
        self._model.train()
        for step in range(number * steps, (number + 1) * steps):
            self._set_rates(step / (steps * ROUNDS))
            batch = np.array(rng.sample(range(rows), min(rows, self._schedule.batch)))
            if losses := self._objective.losses(batch, self._tasks, rng):
                self._weights(losses).backward()
                for optimizer in self._optimizers:
                    optimizer.step()
                    optimizer.zero_grad()
            bar.update()

    def _set_rates(self, done: float) -> None:
        share = min(0.1 + 20 * done, 1.05 - done)
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group.setdefault("peak_lr", group["lr"]) * share

    def _save(self, progress: dict[str, Any]) -> None:
        draft = self._checkpoint.with_suffix(".draft")
        torch.save((progress, [part.state_dict() for part in self._parts]), draft)
        draft.replace(self._checkpoint)
