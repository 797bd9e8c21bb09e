"""Finds what added most to a score. `reasons.py` puts it in words."""

from collections.abc import Sequence
from math import expm1, log
from typing import NamedTuple

import numpy as np

from doorstep.common.arrays import Float64s, FloatBuffer, Floats, cells
from doorstep.risk.areas import Rates, RateTable
from doorstep.risk.attributes import Effect
from doorstep.risk.model import NETWORKS, PARTS, Blend
from doorstep.risk.scales import DOORS
from doorstep.risk.signals.keys import BLOCK, CUSTOMER, DOOR, SCOPES, TOWN
from doorstep.risk.signals.reader import FIRST_CLAIM, QUOTED_SPANS
from doorstep.risk.signals.terms import RUNS, Term

# In log-odds: something that raises a score by less than about a tenth isn't worth a sentence.
NOTABLE = 0.1
# The kinds of cause. The last three are the signals': a label's own claims, other claims, orders.
AREA, SIGN, ATTRIBUTE, TEXT, OWN_CLAIMS, OTHER_CLAIMS, MANY_ORDERS = range(7)
_SIGNAL_KINDS = 3
_KIND_OF_TERM = {"others": OTHER_CLAIMS, "quiet": OTHER_CLAIMS, "orders": MANY_ORDERS}
_NETWORKS = [PARTS.index(network) for network in NETWORKS]


class SignalEvidence(NamedTuple):
    """What the signals added to the scores of a batch."""

    counts: Floats  # `Recent.plain`
    effects: Floats  # (addresses, terms, labels), on the log-odds
    runs: Floats  # (addresses, RUNS, labels): what each multiplies the score by


class Evidence(NamedTuple):
    """What went into the scores of a batch."""

    rates: Rates
    area_effects: Floats  # (tables, addresses, labels)
    # For each address: its signs by code, and its attributes as "payment is cash".
    signs: Sequence[Sequence[tuple[str, Effect]]]
    attributes: Sequence[Sequence[tuple[str, Effect]]]
    signals: SignalEvidence | None
    added: Floats  # (parts, addresses, labels): to the log-odds
    scores: Floats


class Cause:
    def __init__(self, kind: int, which: int, label: int, effect: float, fall: float) -> None:
        """`which` numbers the table, the address's sign or attribute, or the signals' scope.

        `effect` is on the log-odds, and `fall` is how far the score would fall without it.
        """
        self.kind, self.which, self.label, self.effect, self.fall = kind, which, label, effect, fall


class Weights:
    """What finding causes needs of a model."""

    def __init__(
        self, blends: Sequence[Blend], tables: Sequence[RateTable], terms: Sequence[Term]
    ) -> None:
        self.of_parts: list[dict[str, float]] = [blend.weights for blend in blends]
        self.door_tables = [at for at, table in enumerate(tables) if table.scale.name in DOORS]
        self.area_tables = [at for at in range(len(tables)) if at not in self.door_tables]
        self.term_bins: list[int] = [_bin_of_term(term) for term in terms]
        self.run_bins: list[int] = [_bin_of_term(run) for run in RUNS]


def _bin(scope: int, kind: int) -> int:
    """The signals' effects are summed in one bin for each scope and kind of cause."""
    return scope * _SIGNAL_KINDS + kind - OWN_CLAIMS


def _bin_of_term(term: Term) -> int:
    return _bin(SCOPES.index(term.scope), _KIND_OF_TERM.get(term.kind, OWN_CLAIMS))


class Causes:
    """Finds the causes for any row of one batch."""

    def __init__(self, weights: Weights, evidence: Evidence) -> None:
        self._weights, self._evidence = weights, evidence
        self._rows: int = len(evidence.scores)
        self._labels: int = len(weights.of_parts)
        self._scores: Float64s = cells(evidence.scores)
        self._area_effects: Float64s = cells(evidence.area_effects)
        self._added: Float64s = cells(evidence.added)
        signals = evidence.signals or SignalEvidence(*np.empty((3, 0)))
        self._counts: Float64s = cells(signals.counts)
        self._term_effects: Float64s = cells(signals.effects)
        self._runs: Float64s = cells(signals.runs)
        self._by_bin: FloatBuffer = cells(np.empty(len(SCOPES) * _SIGNAL_KINDS))
        self._found: list[Cause] = []
        self._row = self._label = 0

    def of(self, row: int) -> list[Cause]:
        """The greatest first."""
        self._found, self._row = [], row
        for label in range(self._labels):
            self._label = label
            weights: dict[str, float] = self._weights.of_parts[label]
            self._weigh_tables(self._weights.door_tables, weights["doors"])
            self._weigh_tables(self._weights.area_tables, weights["areas"])
            if len(self._counts):
                self._weigh_signals()
            self._weigh_each(SIGN, self._evidence.signs[row], weights["signs"])
            self._weigh_each(ATTRIBUTE, self._evidence.attributes[row], weights["attributes"])
            by_networks: float = 0.0
            for part in _NETWORKS:
                by_networks += self._added[self._cell(part)]
            self._note(TEXT, 0, by_networks)
        return self._found

    def _cell(self, layer: int) -> int:
        """In an array of (layers, addresses, labels)."""
        return (layer * self._rows + self._row) * self._labels + self._label

    def _note(self, kind: int, which: int, effect: float) -> None:
        if effect >= NOTABLE:
            fall: float = -self._scores[self._cell(0)] * expm1(-effect)
            at: int = len(self._found)
            while at and self._found[at - 1].fall < fall:
                at -= 1
            self._found.insert(at, Cause(kind, which, self._label, effect, fall))

    def _weigh_tables(self, tables: list[int], weight: float) -> None:
        """One cause for them all, which quotes the strongest."""
        total: float = 0.0
        most: float = 0.0
        strongest: int = -1
        table: int
        for table in tables:
            effect: float = self._area_effects[self._cell(table)]
            total += effect
            if strongest < 0 or effect > most:
                strongest, most = table, effect
        self._note(AREA, strongest, total * weight)

    def _weigh_each(self, kind: int, found: Sequence[tuple[str, Effect]], weight: float) -> None:
        for at in range(len(found)):
            effect: float = found[at][1].effect[self._label]
            self._note(kind, at, effect * weight)

    def _weigh_signals(self) -> None:
        """One cause each for the door, the customer and the surroundings, at its strongest."""
        terms: list[int] = self._weights.term_bins
        runs: list[int] = self._weights.run_bins
        for at_bin in range(len(self._by_bin)):
            self._by_bin[at_bin] = 0.0
        for term in range(len(terms)):
            at_bin = terms[term]
            at: int = (self._row * len(terms) + term) * self._labels + self._label
            self._by_bin[at_bin] += self._term_effects[at]
        most: float = 0.0
        at_bin = runs[0]
        for run in range(len(runs)):
            at = (self._row * len(runs) + run) * self._labels + self._label
            if self._runs[at] > most:
                at_bin, most = runs[run], self._runs[at]
        self._by_bin[at_bin] += log(most)
        at_door: float = self._recent_claims(DOOR)
        for scope in range(BLOCK, TOWN + 1):
            # Where most of an area's claims are this door's, the reason names the door.
            if at_door > 1 and self._recent_claims(scope) < 1.5 * at_door:
                self._by_bin[_bin(DOOR, OWN_CLAIMS)] += self._by_bin[_bin(scope, OWN_CLAIMS)]
                self._by_bin[_bin(scope, OWN_CLAIMS)] = 0.0
        self._weigh_scopes(DOOR, DOOR)
        self._weigh_scopes(CUSTOMER, CUSTOMER)
        self._weigh_scopes(BLOCK, TOWN)

    def _recent_claims(self, scope: int) -> float:
        row: int = (self._row * len(SCOPES) + scope) * QUOTED_SPANS
        return self._counts[row * (FIRST_CLAIM + self._labels) + FIRST_CLAIM + self._label]

    def _weigh_scopes(self, first: int, last: int) -> None:
        total: float = 0.0
        strongest: int = _bin(first, OWN_CLAIMS)
        for at_bin in range(strongest, _bin(last + 1, OWN_CLAIMS)):
            total += self._by_bin[at_bin]
            if self._by_bin[at_bin] > self._by_bin[strongest]:
                strongest = at_bin
        self._note(OWN_CLAIMS + strongest % _SIGNAL_KINDS, strongest // _SIGNAL_KINDS, total)
