"""Scores a batch: gather the parts, blend them, then give tiers and reasons."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from doorstep.address import Address
from doorstep.arrays import Floats, RunModel
from doorstep.records import Attributes, Risk, Tier
from doorstep.risk.areas import RateTable, look_up
from doorstep.risk.attributes import Level
from doorstep.risk.model import (
    ELSEWHERE,
    RiskModel,
    any_defect,
    contributions,
    load_tables,
    probabilities,
)
from doorstep.risk.reasons import Evidence
from doorstep.risk.scales import Places
from doorstep.risk.signals import Signals
from doorstep.risk.signs import SIGNS
from doorstep.risk.words import LENGTH, Vocabulary, tokens_of


class RiskScorer:
    def __init__(self, model: RiskModel, tables: list[RateTable], vocabulary: Vocabulary) -> None:
        self.model = model
        self.tables = tables
        self.vocabulary = vocabulary
        self.signals = Signals()
        self.labels = tuple(model.blends)
        self.attributes = tuple(model.attributes)

    @classmethod
    def load(cls, folder: Path) -> "RiskScorer":
        if not folder.exists():
            return cls(RiskModel({}, [], {}, {}, {}, {}, 0), [], Vocabulary())
        model = RiskModel.load(folder)
        return cls(model, load_tables(folder, model.scales), Vocabulary.load(folder))

    def score(
        self,
        addresses: Sequence[Address],
        points: Floats,
        radius_m: Floats,
        defect_logits: Floats,
        attributes: Sequence[Attributes | None],
        mtpot: RunModel | None,
    ) -> list[tuple[Risk | None, tuple[str, ...]]]:
        """Each address's risk (None without labels), and its words for a hotspot alert."""
        if not addresses:
            return []
        sentences = [tokens_of(address) for address in addresses]
        if mtpot is None:
            mtpot_logits, attention = np.empty((0, 0)), np.zeros((len(addresses), LENGTH))
        else:
            mtpot_logits, attention = mtpot(self.vocabulary.encode(sentences))
        words = self.vocabulary.attended_words(sentences, attention)
        if not self.labels:
            return [(None, spoken) for spoken in words]
        places = Places(addresses, points, radius_m)
        evidence = self._weigh(places, attributes, mtpot_logits, defect_logits)
        risks = []
        scored = zip(evidence.scores.tolist(), any_defect(evidence.scores).tolist(), strict=True)
        for row, (scores, chance) in enumerate(scored):
            tier = self._tier(chance, addresses[row].country)
            risks.append(
                Risk(
                    scores=dict(zip(self.labels, scores, strict=True)),
                    tier=tier,
                    reasons=[] if tier == "low" else evidence.reasons(row),
                )
            )
        return list(zip(risks, words, strict=True))

    def _weigh(
        self,
        places: Places,
        attributes: Sequence[Attributes | None],
        mtpot_logits: Floats,
        defect_logits: Floats,
    ) -> Evidence:
        shape = len(places.addresses), len(self.labels)
        rates = look_up(self.tables, places)
        area_effects = np.reshape(
            [table.effect(found) for table, found in zip(self.tables, rates, strict=True)],
            (len(self.tables), *shape),
        )
        signs = [self._signs(address) for address in places.addresses]
        levels = [self._levels(given or {}) for given in attributes]
        blends = list(self.model.blends.values())
        parts = [
            area_effects.sum(axis=0),
            _summed(signs, shape),
            _summed(levels, shape),
            *(
                logits if logits.size else np.full(shape, np.nan)
                for logits in (mtpot_logits, defect_logits)
            ),
        ]
        added = contributions(blends, np.array(parts))
        scores = probabilities(blends, added)
        return Evidence(self.model, self.tables, rates, area_effects, signs, levels, added, scores)

    def _signs(self, address: Address) -> list[tuple[str, Level]]:
        return [entry for entry in self.model.signs.items() if SIGNS[entry[0]].shows(address)]

    def _levels(self, given: Attributes) -> list[tuple[str, Level]]:
        found = []
        for name, attribute in self.model.attributes.items():
            level = attribute.level_name(given.get(name))
            if level is not None and level in attribute.levels:
                found.append((f"{name} is {level}", attribute.levels[level]))
        return found

    def _tier(self, chance: float, country: str) -> Tier:
        cutoffs = self.model.cutoffs.get(country) or self.model.cutoffs[ELSEWHERE]
        return "high" if chance > cutoffs.high else "medium" if chance > cutoffs.medium else "low"


def _summed(found: Sequence[Sequence[tuple[str, Level]]], shape: tuple[int, int]) -> Floats:
    effects = np.zeros(shape)
    for row, levels in enumerate(found):
        for _, level in levels:
            effects[row] += level.effect
    return effects
