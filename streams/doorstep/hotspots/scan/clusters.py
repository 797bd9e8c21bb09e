"""A prospective space-time scan: of all zones, those whose recent claims chance won't explain."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from doorstep.cells import size_of
from doorstep.hotspots.counts.tables import Table
from doorstep.hotspots.scan.evidence import EXPECTED, OBSERVED, Evidence
from doorstep.hotspots.scan.significance import cut_off, p_value
from doorstep.hotspots.scan.zones import FEWEST_CLAIMS, touches, zones_with_claims
from doorstep.hotspots.settings import HotspotSettings

# Significance alone would report a rise of a few percent in a very busy zone.
OPENING_RATIO = 1.5
# A wide zone has to be much more significant than a small one, or two waves would become one.
_SIZE_PENALTY = 2


class Cluster(NamedTuple):
    label: int
    area: tuple[int, ...]


def find_clusters(evidence: Evidence, settings: HotspotSettings) -> Iterator[Cluster]:
    """For each label, the most significant zone, then the next that doesn't touch it, and so on."""
    labels, places, _ = evidence.measures.shape
    limit = cut_off(evidence.window, places * labels, settings)
    for label in range(labels):
        taken: list[tuple[int, ...]] = []
        for _, _, area in sorted(_significant(evidence, label, limit, settings)):
            if not any(touches(area, other) for other in taken):
                taken.append(area)
                yield Cluster(label, area)


def _significant(
    evidence: Evidence, label: int, limit: float, settings: HotspotSettings
) -> Iterator[tuple[float, int, tuple[int, ...]]]:
    """Each zone's p-value, and then what settles a tie: fewer cells, and finer ones, first."""
    places = Table(evidence.places, evidence.unexplained[label])
    if evidence.shop[label, OBSERVED] < FEWEST_CLAIMS:
        return
    for zones in zones_with_claims(places, settings.resolutions):
        fewest = np.maximum(FEWEST_CLAIMS, OPENING_RATIO * zones.sums[:, EXPECTED])
        raised = np.flatnonzero(zones.sums[:, OBSERVED] >= fewest)
        sums = zones.sums[raised]
        expected, dispersion = evidence.normal_for(sums, label, sums)
        chances = p_value(sums[:, OBSERVED], expected, dispersion)
        passing = (chances <= limit) & (sums[:, OBSERVED] >= OPENING_RATIO * expected)
        for zone, chance in zip(raised[passing].tolist(), chances[passing].tolist(), strict=True):
            area = zones.area_of(zone)
            # Rounded, since the same cells summed in another order differ in the last digits.
            yield float(f"{chance * size_of(area) ** _SIZE_PENALTY:.6g}"), size_of(area), area
