"""Scores a batch: gather the parts, blend them, then give tiers, reasons and actions."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from doorstep.common.arrays import Floats, RunModel
from doorstep.match import Address
from doorstep.records import Attributes, Flag, Risk
from doorstep.risk.areas import Areas, RateTable
from doorstep.risk.attributes import Effect
from doorstep.risk.causes import Evidence, SignalEvidence
from doorstep.risk.model import (
    ELSEWHERE,
    NETWORKS,
    PARTS,
    SIGNALS_FILE,
    Blender,
    Budget,
    RiskModel,
    any_defect,
    load_tables,
    rounded,
)
from doorstep.risk.policy import SHIP, Costs, Lists, Policy
from doorstep.risk.reasons import MAX_REASONS, Explainer
from doorstep.risk.scales import Places
from doorstep.risk.signals import HORIZON_DAYS, Signals, SignalSnapshot, Sites
from doorstep.risk.signals.features import Features
from doorstep.risk.signals.reader import SignalReader
from doorstep.risk.signs import SIGNS
from doorstep.risk.words import Vocabulary, tokens_of

# No order is worth this much in any currency, and sums of such values stay finite.
_LARGEST_VALUE = 1e15
_SIGNS, _ATTRIBUTES = PARTS.index("signs"), PARTS.index("attributes")


class Order(NamedTuple):
    """What is known of an order besides its address."""

    attributes: Attributes | None = None
    customer_id: str | None = None
    value: float | None = None
    customer_key: str | None = None
    flags: Sequence[Flag] = ()


class RiskScorer:
    def __init__(
        self,
        model: RiskModel,
        tables: list[RateTable],
        vocabulary: Vocabulary,
        stored_signals: SignalSnapshot | None = None,
    ) -> None:
        self.model = model
        self.vocabulary = vocabulary
        self.labels = tuple(model.blends)
        self.attributes = tuple(model.attributes)
        self.base_rates = {label: blend.base_rate for label, blend in model.blends.items()}
        self._address_signs = [
            (SIGNS[entry[0]].shows, entry) for entry in model.signs.items() if entry[0] in SIGNS
        ]
        self._areas = Areas(tables, len(self.labels))
        self._live_model = live_model = model.signal_model()
        # Both are indexed by whether a stream keeps the signals current.
        self._blenders = [
            Blender(list(each.blends.values()), is_live=each is live_model)
            for each in (model, live_model)
        ]
        self._explainers = [
            Explainer(each.blends, self._areas.tables, live_model.terms)
            for each in (model, live_model)
        ]
        since = -math.inf if live_model.since is None else live_model.since
        self.signals = Signals(stored_signals, since)
        blends = (*model.blends.values(), *live_model.blends.values())
        # A network is called only where it has weight: for every address, for those with no
        # usable point, or not at all.
        self.networks = {name for name in NETWORKS if any(each.weights[name] for each in blends)}
        self._unplaced_networks = {name for each in blends for name in each.unplaced_weights}
        self.policy = Policy()
        self._costs = Costs(self.policy, self.labels)
        self.lists = Lists(self.policy, lambda _: [])

    @classmethod
    def load(cls, folder: Path | None) -> "RiskScorer":
        if folder is None or not folder.exists():
            no_labels = RiskModel(
                blends={},
                scales=[],
                signs={},
                attributes={},
                cutoffs={},
                budgets={},
                label_maturity_days=0,
            )
            return cls(no_labels, tables=[], vocabulary=Vocabulary())
        model = RiskModel.load(folder)
        tables, signals = load_tables(folder, model.scales), folder / SIGNALS_FILE
        return cls(model, tables, Vocabulary.load(folder), SignalSnapshot.load(signals))

    @property
    def tier_shares(self) -> dict[str, float]:
        """The share of orders that training meant each raised tier to get."""
        budget = self.model.budgets.get(ELSEWHERE, Budget())
        return {"high": budget.high, "medium": round(budget.medium - budget.high, 9)}

    def reported_share(self, label: str, age_days: float) -> float:
        """The share of a label's claims that have come this long after the delivery."""
        return self._live_model.reported[label][int(min(max(age_days, 0), HORIZON_DAYS - 1))]

    def follow(self, policy: Policy, clean: Callable[[Sequence[str]], list[Address]]) -> None:
        """Replaces the default policy. `clean` reads the addresses on its lists."""
        policy.check_names(self.labels, self.attributes)
        self.policy, self.lists = policy, Lists(policy, clean)
        self._costs = Costs(policy, self.labels)

    def score(
        self,
        places: Places,
        orders: Sequence[Order],
        defect_head: Callable[[list[int]], Floats] | None = None,
        mtpot: RunModel | None = None,
    ) -> list[tuple[Risk | None, tuple[str, ...]]]:
        """Each address's risk (None without labels), and its words for a hotspot alert.

        `defect_head` gives GeoGround's logits for the rows that it is asked about.
        """
        addresses = places.addresses
        words = [*map(self.vocabulary.written_words, addresses)]
        if not self.labels or not addresses:
            return [(None, place_words) for place_words in words]
        logits = np.full((len(NETWORKS), len(addresses), len(self.labels)), np.nan)
        if mtpot and (rows := self._rows_for("mtpot", places)):
            sentences = [tokens_of(addresses[row]) for row in rows]
            logits[0, rows], attention = mtpot(self.vocabulary.encode(sentences))
            attended = self.vocabulary.attended_words(sentences, attention)
            for row, place_words in zip(rows, attended, strict=True):
                words[row] = place_words
        if defect_head and (rows := self._rows_for("geoground", places)):
            logits[1, rows] = defect_head(rows)
        return list(zip(self._risks(places, orders, logits), words, strict=True))

    def _rows_for(self, network: str, places: Places) -> list[int]:
        if network in self.networks:
            return list(range(len(places.addresses)))
        if network in self._unplaced_networks:
            return places.is_unplaced.nonzero()[0].tolist()
        return []

    def _risks(self, places: Places, orders: Sequence[Order], logits: Floats) -> list[Risk]:
        is_live, name = self.signals.is_live, self.signals.name
        model = self._live_model if is_live else self.model
        evidence = self._gather_evidence(places, orders, logits, is_live)
        risks: list[Risk] = []
        raised, explainer = [], self._explainers[is_live]
        scored = evidence.scores.tolist(), any_defect(evidence.scores).tolist(), places.addresses
        for row, (scores, chance, address) in enumerate(zip(*scored, strict=True)):
            cutoffs = model.cutoffs.get(address.country) or model.cutoffs[ELSEWHERE]
            by_label = dict(zip(self.labels, scores, strict=True))
            tier, tiers = cutoffs.tier(chance), cutoffs.tiers(by_label)
            risks.append({"scores": by_label, "tier": tier, "reasons": [], "tiers": tiers})
            if tier != "low" or "high" in tiers.values():
                raised.append(row)
        for row, reasons in zip(raised, explainer.reasons(evidence, raised), strict=True):
            risks[row]["reasons"] = reasons
        self._add_losses_and_actions(risks, evidence.scores, orders)
        if self.lists:
            self._apply_lists(self.lists, risks, places.addresses, orders, explainer)
        if evidence.signals:
            for risk in risks:
                risk["signals"] = name
        return risks

    def _gather_evidence(
        self, places: Places, orders: Sequence[Order], logits: Floats, is_live: bool
    ) -> Evidence:
        blender = self._blenders[is_live]
        rates, area_effects = self._areas.look_up(places)
        signs = [*map(self._sign_effects, places.addresses, orders)]
        attributes = [self._attribute_effects(order.attributes or {}) for order in orders]
        # In the order of `PARTS`: areas and doors, signs, attributes, the networks, the signals.
        parts = np.zeros((len(PARTS), len(orders), len(self.labels)))
        parts[:_SIGNS] = self._areas.parts(area_effects)
        _add_effects(parts[_SIGNS], signs)
        _add_effects(parts[_ATTRIBUTES], attributes)
        parts[_ATTRIBUTES + 1 : -1] = logits
        recent = None
        if is_live or self.signals.day is not None:
            sites = Sites.at(places, [order.customer_key or order.customer_id for order in orders])
            recent = self._reader.read(*sites.keys())
            values, runs = self._features.read(recent)
            effects = values * blender.signal_weights
            parts[-1] = effects.sum(axis=1)
        added = blender.contributions(parts, places.is_unplaced)
        scores, signals = blender.chances(added), None
        if recent:
            raised = blender.with_runs(scores, added, runs)
            lifts = raised / scores[:, None]
            signals = SignalEvidence(recent.plain, effects, lifts)
            scores = raised.max(axis=1)
        return Evidence(rates, area_effects, signs, attributes, signals, added, rounded(scores))

    @cached_property
    def _features(self) -> Features:
        reported = np.array([self._live_model.reported[label] for label in self.labels])
        return Features(self._live_model.terms, np.array([*self.base_rates.values()]), reported)

    @cached_property
    def _reader(self) -> SignalReader:
        return self._features.reader(self.signals, self.labels)

    def _add_losses_and_actions(
        self, risks: list[Risk], scores: Floats, orders: Sequence[Order]
    ) -> None:
        rows = [
            row
            for row, order in enumerate(orders)
            if order.value is not None and 0 <= order.value < _LARGEST_VALUE
        ]
        if rows:
            attributes = [orders[row].attributes for row in rows]
            values = np.array([orders[row].value for row in rows], np.float64)
            decided = self._costs.decide(scores.take(rows, axis=0), values, attributes)
            for row, loss, action in zip(rows, *decided, strict=True):
                risks[row]["expected_loss"], risks[row]["action"] = loss, action

    def _apply_lists(
        self,
        lists: Lists,
        risks: list[Risk],
        addresses: Sequence[Address],
        orders: Sequence[Order],
        explainer: Explainer,
    ) -> None:
        """A list decides the tier and the action. The scores stay what the evidence says."""
        for row, risk in enumerate(risks):
            if listing := lists.find(
                addresses[row], orders[row].customer_id, orders[row].customer_key
            ):
                others = risk["reasons"][: MAX_REASONS - 1] if listing.is_blocked else []
                risk["reasons"] = [explainer.list_reason(risk["scores"], listing), *others]
                risk["tier"] = "high" if listing.is_blocked else "low"
                risk["action"] = self.policy.block.action if listing.is_blocked else SHIP

    def _sign_effects(self, address: Address, order: Order) -> list[tuple[str, Effect]]:
        found = [entry for shows, entry in self._address_signs if shows(address)]
        for flag in order.flags:
            if flag["code"] in self.model.signs and flag["code"] not in SIGNS:
                found.append((flag["code"], self.model.signs[flag["code"]]))
        return found

    def _attribute_effects(self, given: Attributes) -> list[tuple[str, Effect]]:
        found = []
        for name, attribute in self.model.attributes.items():
            level = attribute.level_name(given.get(name))
            if level is not None and level in attribute.levels:
                found.append((f"{name} is {level}", attribute.levels[level]))
        return found


def _add_effects(log_odds: Floats, by_order: Sequence[Sequence[tuple[str, Effect]]]) -> None:
    for row, effects in enumerate(by_order):
        for _, found in effects:
            log_odds[row] += found.effect
