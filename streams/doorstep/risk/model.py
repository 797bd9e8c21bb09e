"""Everything that training learned about risk, and its stored form."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import numpy as np
from safetensors.numpy import load_file, save_file

from doorstep.common.arrays import Floats, Mask
from doorstep.common.errors import DoorstepError
from doorstep.migrations.blends import give_doors_a_weight
from doorstep.records import Tier
from doorstep.risk.areas import RateTable
from doorstep.risk.attributes import Attribute, Effect
from doorstep.risk.scales import Scale
from doorstep.risk.signals.terms import (
    USUAL_WEIGHTS,
    Runs,
    Term,
    calm_weight,
    run_shares,
    usual_reported,
)

FORMAT = 1
# The kinds of evidence that a score blends. All but the last, the live signals, are the bundle's.
PARTS = ("areas", "doors", "signs", "attributes", "mtpot", "geoground", "signals")
NETWORKS = ("mtpot", "geoground")
SIGNALS_FILE = "signals.safetensors"
# In `budgets` and `cutoffs`: the key for every country that has no entry of its own.
ELSEWHERE = "*"
_TABLE_ARRAYS = ("keys", "counts", "usual", "own_weight", "shared_weight")


@dataclass(frozen=True)
class Blend:
    """One label's log-odds: an intercept plus each part's weighted distance from its mean."""

    base_rate: float
    intercept: float
    weights: dict[str, float]
    means: dict[str, float]
    signal_weights: tuple[float, ...] = ()  # one for each of `SignalModel.terms`
    # A run of recent claims in an area can lift a score toward the run's rate, times this.
    area_runs: float = 1.0
    # Added to the networks' weights for an address with no usable point, and so no area rates.
    unplaced_weights: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Budget:
    """The shares of orders to mark `high`, and `medium` or `high`."""

    high: float = 0.02
    medium: float = 0.10


@dataclass(frozen=True)
class Cutoffs:
    """The chances of any defect that an order must exceed to reach each tier.

    `labels` has cutoffs for each label's own score. A label that has none uses these.
    """

    high: float
    medium: float
    labels: dict[str, "Cutoffs"] = field(default_factory=dict)

    def tier(self, chance: float) -> Tier:
        return "low" if chance <= self.medium else "high" if chance > self.high else "medium"

    def tiers(self, scores: dict[str, float]) -> dict[str, Tier]:
        return {label: self.labels.get(label, self).tier(score) for label, score in scores.items()}


@dataclass(frozen=True)
class SignalModel:
    """How to read the signals, and how to blend them while a stream keeps them current."""

    terms: list[Term]
    reported: dict[str, list[float]]  # each label's share of claims that have come, by age in days
    blends: dict[str, Blend]
    cutoffs: dict[str, Cutoffs]
    since: float | None = None  # the time of the history's last event
    # The delays to delivery and to a claim that training assumed, for rows that gave no times.
    assumed_delays: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class RiskModel:
    """The content of risk.json. Its own blends and cutoffs are for scoring with no stream."""

    blends: dict[str, Blend]
    scales: list[Scale]
    signs: dict[str, Effect]
    attributes: dict[str, Attribute]
    cutoffs: dict[str, Cutoffs]
    budgets: dict[str, Budget]
    label_maturity_days: float
    networks_until: float | None = None  # the time of the newest label that the networks saw
    signals: SignalModel | None = None
    format: int = FORMAT

    @classmethod
    def load(cls, folder: Path) -> "RiskModel":
        try:
            model = msgspec.json.decode((folder / "risk.json").read_bytes(), type=cls)
        except msgspec.DecodeError as error:
            raise DoorstepError(f"cannot read {folder / 'risk.json'}: {error}") from error
        if model.format > FORMAT:
            raise DoorstepError(f"{folder} was written by a newer release of Doorstep")
        for blend in model.blends.values():
            give_doors_a_weight(blend.weights)
        return model

    def signal_model(self) -> SignalModel:
        """A bundle with no weights for the signals gets those of a history with no waves."""
        if self.signals:
            return self.signals
        blends = {
            label: replace(
                blend,
                weights=blend.weights | {"signals": 1.0},
                signal_weights=tuple(map(calm_weight, USUAL_WEIGHTS)),
            )
            for label, blend in self.blends.items()
        }
        reported = dict.fromkeys(self.blends, usual_reported())
        return SignalModel(list(USUAL_WEIGHTS), reported, blends, self.cutoffs)

    def save(self, folder: Path) -> None:
        (folder / "risk.json").write_bytes(msgspec.json.format(msgspec.json.encode(self)))


def save_tables(folder: Path, tables: list[RateTable]) -> None:
    arrays = {
        f"{number}.{name}": np.ascontiguousarray(getattr(table, name))
        for number, table in enumerate(tables)
        for name in _TABLE_ARRAYS
    }
    save_file(arrays, folder / "areas.safetensors")


def load_tables(folder: Path, scales: list[Scale]) -> list[RateTable]:
    arrays = load_file(folder / "areas.safetensors")
    return [
        RateTable(scale, **{name: arrays[f"{number}.{name}"] for name in _TABLE_ARRAYS})
        for number, scale in enumerate(scales)
    ]


class Blender:
    """Every label's blend as arrays, to score a batch with."""

    def __init__(self, blends: Sequence[Blend], is_live: bool) -> None:
        self._weights, self._unplaced_weights, self._means = (
            np.array([[[getattr(blend, name).get(part, 0) for blend in blends]] for part in PARTS])
            for name in ("weights", "unplaced_weights", "means")
        )
        self._intercepts = np.array([blend.intercept for blend in blends])
        self._run_shares = run_shares(is_live, np.array([blend.area_runs for blend in blends]))
        self.signal_weights = np.array([blend.signal_weights for blend in blends]).T

    def contributions(self, parts: Floats, is_unplaced: Mask) -> Floats:
        """What each part adds to the log-odds. Both arrays are (parts, addresses, labels)."""
        weights = self._weights + self._unplaced_weights * is_unplaced[:, None]
        # A network that gave no number adds nothing, and the other parts still score the order.
        added: Floats = weights * np.where(np.isfinite(parts), parts - self._means, 0)
        return added

    def chances(self, added: Floats) -> Floats:
        log_odds = self._intercepts + added.sum(axis=0)
        chance: Floats = 1 / (1 + np.exp(-np.minimum(np.maximum(log_odds, -14), 9)))
        return chance

    def with_runs(self, chances: Floats, added: Floats, runs: Runs) -> Floats:
        """(addresses, RUNS, labels): the chances, as each run of recent claims would raise them.

        A run is compared with the chance that the other parts give, without the signals.
        """
        raised = runs.rates(self.chances(added[:-1]), self._run_shares)
        highest: Floats = np.maximum(chances[:, None], raised)
        return highest


def rounded(chance: Floats) -> Floats:
    """To four significant digits, which also hides a network's rounding noise."""
    unit = 10 ** (3 - np.floor(np.log10(chance)))
    scores: Floats = np.rint(chance * unit) / unit
    return scores


def any_defect(scores: Floats) -> Floats:
    """The chance of at least one defect, which decides an order's tier."""
    chance: Floats = 1 - (1 - scores).prod(axis=1)
    return chance
