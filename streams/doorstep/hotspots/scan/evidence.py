"""What one window saw at each place, beside what would have been normal there."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from doorstep.arrays import Array, Mask
from doorstep.cells import within
from doorstep.hotspots.counts.expected import Episode
from doorstep.hotspots.counts.tables import DELIVERIES, OUTCOMES, find
from doorstep.hotspots.scan.claims import CELL, LABEL, TIME, first_of_each_household
from doorstep.hotspots.scan.outcomes import Outcomes
from doorstep.hotspots.scan.significance import p_value
from doorstep.hotspots.settings import Window

# The measures of a place, all of which add up over a zone. The last two are the variance and
# the standard deviation of `EXPECTED`, which is itself an estimate.
OBSERVED, EXPECTED, VARIANCE, DEVIATION = range(4)
# Neighbouring cells learn their levels partly from the same surroundings, so they err together.
_CORRELATION = 0.25
# Claims in this many places, of a label that no one reported before, are the shop's new normal.
_WIDESPREAD_PLACES = 5


class Figures(NamedTuple):
    observed: int
    expected: float
    p_value: float


class Evidence(NamedTuple):
    """Arrays of labels by places by measures. A place is the finest cell that an outcome fits.

    `unexplained` leaves out the cells of open alerts, and what cleared alerts accounted for.
    """

    window: Window
    end: int
    places: Array
    measures: Array
    unexplained: Array
    # `unexplained`, summed over the places.
    shop: Array
    new_labels: Mask

    def figures(self, area: Sequence[int], label: int) -> Figures:
        inside = within(self.places, area)
        sums, own = (each[label, inside].sum(axis=0) for each in (self.measures, self.unexplained))
        expected, dispersion = self.normal_for(sums, label, own)
        chance = p_value(sums[OBSERVED], expected, dispersion)
        return Figures(int(sums[OBSERVED]), float(expected), float(chance))

    def normal_for(self, zones: Array, label: int, own: Array) -> tuple[Array, Array]:
        """The expected count of zones, and its dispersion. `own` is their part of `unexplained`.

        When claims rise all over the shop, as in a storm, no one place is to blame. A zone is
        therefore held to the rise that the rest of the shop certainly shows.
        """
        shop = self.shop[label]
        others = np.maximum(shop - own, 0)
        surely_seen = others[..., OBSERVED] - 2 * np.sqrt(others[..., OBSERVED])
        rise = surely_seen / (others[..., EXPECTED] + 0.05 * shop[EXPECTED] + 1e-9)
        if self.new_labels[label]:
            rise = np.maximum(rise, shop[OBSERVED] / (shop[EXPECTED] + 1e-9))
        expected = np.maximum(zones[..., EXPECTED], 1e-9)
        together, apart = zones[..., DEVIATION] ** 2, zones[..., VARIANCE]
        variance = _CORRELATION * together + (1 - _CORRELATION) * apart
        return expected * np.maximum(rise, 1), np.maximum(variance / expected**2, 1e-4)


def gather(outcomes: Outcomes, window: Window, end: int, episodes: Sequence[Episode]) -> Evidence:
    start, labels, model = end - window.length, outcomes.labels, outcomes.model(end)
    recent = outcomes.buckets(window.step, end).total(start, end).without_zeros(OUTCOMES)
    claims = first_of_each_household(outcomes.claim_array(start, end))
    delayed = model.delayed_claims(start, end)
    others = np.concatenate([recent.cells, claims[:, CELL]])
    new = np.unique(others[~find(delayed.cells, others)[1]])
    positions = delayed.cells.searchsorted(new)
    places = np.insert(delayed.cells, positions, new)
    typical = np.insert(delayed.values, positions, 0, axis=0)
    typical[places.searchsorted(recent.cells)] += (
        recent.values[:, [DELIVERIES]] * model.prompt_rates
    )
    baseline = model.baseline(window, episodes)
    mean, dispersion = (
        np.insert(known, positions, of_new, axis=0).T
        for known, of_new in zip(baseline.of_places, baseline.levels.at(new), strict=True)
    )
    expected = typical.T * mean
    deviation = expected * np.sqrt(dispersion)
    measures = np.stack([np.zeros_like(expected), expected, deviation**2, deviation], axis=2)

    explained_until = np.full(expected.shape, float(start))
    for episode in episodes:
        if episode.cleared is None or episode.cleared > start:
            at = labels.index(episode.label), within(places, episode.area)
            explained_until[at] = np.maximum(explained_until[at], episode.cleared or end)
    unexplained, partly = measures.copy(), explained_until > start
    share = np.maximum(end - explained_until[partly], 0) / window.length
    unexplained[partly] *= np.column_stack([share, share, share**2, share])

    of_claims = claims[:, LABEL], places.searchsorted(claims[:, CELL])
    np.add.at(measures[..., OBSERVED], of_claims, 1)
    np.add.at(unexplained[..., OBSERVED], of_claims, claims[:, TIME] >= explained_until[of_claims])
    widespread = np.count_nonzero(measures[..., OBSERVED], axis=1) >= _WIDESPREAD_PLACES
    shop, new_labels = np.ones(len(places)) @ unexplained, widespread & baseline.new_labels
    return Evidence(window, end, places, measures, unexplained, shop, new_labels)
