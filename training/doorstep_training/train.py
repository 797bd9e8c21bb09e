"""Turns a history into a bundle, one stage after another."""

import hashlib
import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from doorstep.bundle import HISTORY, Bundle, checksum
from doorstep.bundle.suppression import FILE_NAME, Suppression
from doorstep.common.arrays import Floats, Ints, Mask
from doorstep.common.errors import DoorstepError, contained
from doorstep.countries import country_code
from doorstep.enrich.pipeline import as_columns
from doorstep.gazetteer import Gazetteer
from doorstep.gazetteer.building.door_tables import REFERENCE
from doorstep.gazetteer.files import (
    drop_cached_index,
    lasting,
    load_lexicons,
    read_table,
    write_index,
)
from doorstep.gazetteer.regions import Regions
from doorstep.geocode.geocoder import Geocoder, open_geocoder
from doorstep.inference.geoground import TextEncoder
from doorstep.inference.order import OrderNetwork
from doorstep.inference.points import embed_points
from doorstep.match import MAX_LENGTH, Address, Cleaner
from doorstep.match.address import unread
from doorstep.match.layers import LayeredCleaner
from doorstep.streets.editions import Editions
from doorstep.streets.manifest import MANIFEST
from doorstep_training.cleaning import CleaningSettings, learn_cleaner
from doorstep_training.completion import CompletionSettings, learn_completion
from doorstep_training.geocoder.learn import Tools, held_back_rows, learn_geocoder
from doorstep_training.geoground_settings import GeoGroundSettings
from doorstep_training.history import History
from doorstep_training.ledger.baselines import learn_baselines
from doorstep_training.reference import Reference, areas_of, listed_in, save_points
from doorstep_training.risk import RiskSettings, later_rows, learn_risk, mature
from doorstep_training.saving import roles_in
from doorstep_training.saving.staging import Staging, staged

BATCH = 4096


def choose_device(wanted: str | None = None) -> str:
    import torch

    has_cuda = wanted != "cpu" and torch.cuda.is_available()
    if wanted == "cuda" and not has_cuda:
        raise DoorstepError("--device cuda: torch finds no CUDA device")
    return "cuda" if has_cuda else "cpu"


@dataclass(frozen=True)
class TrainSettings:
    seed: int = 0
    effort: float = 1.0  # scales every network's steps
    device: str | None = None  # cuda, if there is one
    geoground: GeoGroundSettings = field(default_factory=GeoGroundSettings)
    cleaning: CleaningSettings = field(default_factory=CleaningSettings)
    risk: RiskSettings = field(default_factory=RiskSettings)
    completion: CompletionSettings = field(default_factory=CompletionSettings)
    # GeoGround, MTPOT, order and completion. None means yes, or in an update as the bundle has it.
    networks: bool | None = None
    streets: str | None = None  # a street folder, which places the rows as it will when serving


def train(
    history: History,
    out: Path,
    settings: TrainSettings | None = None,
    *,
    reuse: Bundle | None = None,
    suppression: Suppression | None = None,
    reference: Reference | None = None,
) -> dict[str, Any]:
    """Writes the bundle and gives its summary. With `reuse`, that bundle's networks are kept."""
    settings = settings or TrainSettings()
    if reference:
        history = History.concat([history, reference.rows_beyond(history)])
    if settings.networks is None:
        settings = replace(settings, networks=reuse is None or bool(reuse.roles))
    if reuse:
        settings = _inherited(settings, reuse)
    device = choose_device(settings.device) if settings.networks else "cpu"
    settings = replace(settings, device=device)
    with staged(out) as staging:
        # A bundle that is replaced or updated passes on what it was told to forget.
        inherited = Suppression.load([out / FILE_NAME, reuse.folder / FILE_NAME if reuse else None])
        run = _Run(staging, settings, reuse, inherited | (suppression or Suppression()))
        summary = run.learn(history, reference)
        manifest = staging.publish(
            labels=list(history.labels),
            attributes=list(history.attributes),
            settings=run.describe_settings(),
            summary=summary,
        )
    if reuse:
        drop_cached_index(reuse.id)  # It may hold an address that was just erased.
    return {"bundle": manifest.id, **summary}


def _inherited(settings: TrainSettings, bundle: Bundle) -> TrainSettings:
    """The kept networks' own settings, and policies that a rebuild must not loosen unasked."""
    old = bundle.manifest.settings
    completion = msgspec.convert(old["completion"], CompletionSettings)
    min_doors = max(completion.min_doors, settings.completion.min_doors)
    if not settings.streets and old.get("streets") and Path(old["streets"], MANIFEST).exists():
        settings = replace(settings, streets=old["streets"])
    if bundle.roles:
        settings = replace(
            settings,
            geoground=msgspec.convert(old["geoground"], GeoGroundSettings),
            cleaning=msgspec.convert(old["cleaning"], CleaningSettings),
            completion=completion,
        )
    return replace(
        settings,
        seed=old["seed"],  # It chose the rows that those networks never saw.
        completion=replace(settings.completion, min_doors=min_doors),
        risk=settings.risk.inherit(bundle.folder),
    )


class _Run:
    def __init__(
        self,
        staging: Staging,
        settings: TrainSettings,
        reuse: Bundle | None,
        suppression: Suppression,
    ) -> None:
        self._staging, self._out = staging, staging.bundle
        self._points = staging.root / "reference.parquet"
        self._settings, self._reuse, self._suppression = settings, reuse, suppression
        self._streets = Editions(Path(settings.streets)).newest() if settings.streets else None
        self._common: dict[str, Any] = {"seed": settings.seed, "effort": settings.effort}
        self._networks: dict[str, Any] = self._common | {"device": settings.device}
        # The bundle whose networks are kept.
        self._kept = reuse if reuse and reuse.roles and settings.networks else None
        self._reusable: dict[str, Any] = self._networks | {
            "networks": settings.networks,
            "reuse": self._kept and self._kept.path,
        }

    def describe_settings(self) -> dict[str, Any]:
        described = asdict(self._settings)
        del described["geoground"]["llm"]
        if self._kept:
            described["networks_from"] = self._kept.id
        if self._streets:
            described["streets_edition"] = self._streets.edition
        return described

    def learn(self, given: History, reference: Reference | None) -> dict[str, Any]:
        points_listed = self._save_points(reference)
        self._begin(given)
        history, distinct, which = self._learn_cleaner(self._usable(given))
        history.save(self._out / HISTORY)
        self._suppression.save(self._out / FILE_NAME)
        addresses = [distinct[index] for index in which]
        waits = self._settings.risk.label_maturity_days, self._settings.risk.delays
        labelled = mature(history, *waits)
        later = later_rows(labelled, self._settings.seed)
        held_back = held_back_rows(addresses)
        once = self._staging.once

        encode, tools = None, Tools(self._clean)
        if self._settings.networks:
            once("GeoGround", lambda: self._learn_geoground(labelled, later, held_back))
            encode, tools = self._load_geoground()
        summary = {
            "deliveries": int((~history.is_reference).sum()),
            "reference_points": max(int(history.is_reference.sum()), points_listed),
            "distinct_addresses": len({address.key for address in distinct}),
            "left_out": len(given) - len(history),
        }
        geocoding = once("places", lambda: self._learn_places(history, addresses, held_back, tools))
        once("the index", self._index)
        gazetteer = Gazetteer.open(self._out)

        # Only what is learned from labels needs to know where the rows lie.
        points, radius_m = as_columns([None] * len(distinct))
        if history.labels:
            points, radius_m = self._locate(distinct, gazetteer, tools)
        risk = once(
            "risk",
            lambda: learn_risk(
                history,
                addresses,
                points[which],
                radius_m[which],
                _defect_logits(encode, distinct, len(history.labels))[which],
                later,
                self._out,
                settings=self._settings.risk,
                **self._reusable,
            ),
        )
        alerts = once(
            "alert baselines",
            lambda: learn_baselines(history, addresses, points[which], radius_m[which], self._out),
        )
        completion = once(
            "completion",
            lambda: learn_completion(
                gazetteer,
                self._out,
                settings=self._settings.completion,
                **self._reusable,
            ),
        )
        return summary | {
            "geocoding": geocoding,
            "risk": risk,
            "alerts": alerts,
            "completion": completion,
        }

    def _usable(self, history: History) -> History:
        readable = [0 < len(text.strip()) <= MAX_LENGTH for text in history.address]
        kept = np.array(readable, bool) & ~history.is_forgotten(self._suppression)
        return history if kept.all() else history.take(kept)

    def _learn_cleaner(self, history: History) -> tuple[History, list[Address], Ints]:
        """The history without suppressed addresses, its distinct texts cleaned, and each row's."""
        if self._suppression.addresses:
            rows = self._staging.once("what to forget", lambda: self._suppressed_rows(history))
            history = history.take(np.delete(np.arange(len(history)), rows))
        self._staging.once("spelling and order", lambda: self._fit_cleaner(history))
        return history, *self._clean_history(history)

    def _suppressed_rows(self, history: History) -> list[int]:
        """It takes a lexicon to recognize their misspellings. That one is then replaced."""
        self._fit_cleaner(history)
        distinct, which = self._clean_history(history)
        covered = np.array([*map(self._suppression.covers_address, distinct)], bool)
        rows: list[int] = np.flatnonzero(covered[which]).tolist()
        for folder in self._out.iterdir():
            shutil.rmtree(folder)
        return rows

    def _fit_cleaner(self, history: History) -> None:
        if not len(history):
            raise DoorstepError("the history has no address left to learn from")
        # Only a delivery is proof that an address exists.
        counts = Counter(compress(_texts(history), history.is_delivered))
        settings, min_doors = self._settings.cleaning, self._settings.completion.min_doors
        listed = listed_in(pq.read_table(self._points)) if self._points.exists() else None
        learn_cleaner(
            counts,
            self._out,
            settings=settings,
            min_doors=min_doors,
            listed=listed,
            **self._reusable,
        )

    def _clean_history(self, history: History) -> tuple[list[Address], Ints]:
        gazetteer = Gazetteer.of_lexicons(load_lexicons(self._out))
        has_order_model = "order" in roles_in(self._out)
        self._order = OrderNetwork(self._out / "models" / "order") if has_order_model else None
        texts = _texts(history)
        position = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        distinct = self._clean(
            gazetteer, [text for text, _ in position], [code for _, code in position]
        )
        return distinct, np.array([position[text] for text in texts])

    def _save_points(self, reference: Reference | None) -> int:
        """A large reference's, with those that the bundle has already. Gives how many."""
        new = reference.points if reference else REFERENCE.empty_table()
        kept = read_table(self._reuse.folder, self._points.name) if self._reuse else None
        self._points.unlink(missing_ok=True)
        return save_points(new, kept, self._points) if new or kept else 0

    def _begin(self, history: History) -> None:
        draft = self._staging.root / HISTORY
        history.save(draft)
        suppression = msgspec.json.encode(self._suppression, order="deterministic")
        inputs = (
            checksum(draft),
            self._settings,
            self._reuse and self._reuse.id,
            suppression,
            self._streets and self._streets.edition,
            self._points.exists() and checksum(self._points),
        )
        draft.unlink()
        self._staging.begin(hashlib.sha256(repr(inputs).encode()).hexdigest())

    def _clean(
        self, gazetteer: Gazetteer, texts: Sequence[str], countries: Sequence[str | None]
    ) -> list[Address]:
        return [each for some in self._cleaned(gazetteer, texts, countries) for each in some]

    def _cleaned(
        self,
        gazetteer: Gazetteer,
        texts: Sequence[str],
        countries: Sequence[str | None],
        streets: Regions | None = None,
    ) -> Iterator[list[Address]]:
        """A batch at a time, since a million addresses take 3 GB."""
        home, rows = Cleaner(gazetteer), list(zip(texts, countries, strict=True))
        cleaner = LayeredCleaner(home, lambda: streets) if streets else home

        def clean(some: list[tuple[str, str | None]]) -> list[Address]:
            return cleaner.clean(
                [text for text, _ in some], self._order, False, [code for _, code in some]
            )

        for start in range(0, len(rows), BATCH):
            yield contained(clean, rows[start : start + BATCH], lambda row, _: unread(row[0]))

    def _learn_geoground(self, history: History, later: Mask, held_back: Mask) -> None:
        folder = self._out / "models" / "geoground"
        if self._kept:
            shutil.copytree(self._kept.folder / "models" / "geoground", folder, dirs_exist_ok=True)
            return
        from doorstep_training.geoground.learn import learn_geoground  # imports torch

        earlier = {name: np.where(later, np.nan, column) for name, column in history.labels.items()}
        learn_geoground(
            replace(history, labels=earlier),
            held_back,
            folder,
            self._staging.checkpoints,
            settings=self._settings.geoground,
            **self._networks,
        )

    def _load_geoground(self) -> tuple[TextEncoder, Tools]:
        from doorstep_training.eager import runner  # These import torch.
        from doorstep_training.geoground.model import load

        folder = self._out / "models" / "geoground"
        encode = TextEncoder.load(folder, runner(load(folder)))
        return encode, Tools(
            self._clean,
            lambda some: encode([address.raw for address in some])[0],
            lambda points: embed_points(folder, points),
        )

    def _learn_places(
        self, history: History, addresses: list[Address], held_back: Mask, tools: Tools
    ) -> dict[str, Any] | None:
        if not (history.has_point & history.is_delivered).any():
            layer = "street data" if self._streets else "atlas"
            print(f"No delivery has a point, so geocodes will be the {layer}'s", file=sys.stderr)
            return None
        lexicons = load_lexicons(self._out)
        listed = pq.read_table(self._points) if self._points.exists() else None
        learned = learn_geocoder(
            history, addresses, held_back, lexicons, tools, listed=listed, **self._common
        )
        for name, table in (("doors", learned.doors), ("areas", learned.areas)):
            pq.write_table(table, lasting(self._out, f"{name}.parquet"), compression="zstd")
        Geocoder(Gazetteer(), learned.search, learned.networks, learned.radii).save(
            self._out / "geocode"
        )
        return learned.validation

    def _index(self) -> None:
        if self._points.exists():
            shutil.copyfile(self._points, lasting(self._out, self._points.name))
            # A reference has all of an area's streets, so it knows the centre better.
            areas = areas_of(pq.read_table(self._points))
            if learned := read_table(self._out, "areas.parquet"):
                others = learned.filter(~pc.field("name").isin(areas["name"].to_pylist()))
                areas = pa.concat_tables([others, areas])
            pq.write_table(areas, lasting(self._out, "areas.parquet"), compression="zstd")
        write_index(self._out)

    def _locate(
        self, addresses: list[Address], gazetteer: Gazetteer, tools: Tools
    ) -> tuple[Floats, Floats]:
        """Where the finished geocoder puts each address, since serving will ask it the same."""
        geocoder = open_geocoder(gazetteer, self._out / "geocode")
        texts, countries = [each.raw for each in addresses], [each.country for each in addresses]
        batches = [
            as_columns([*map(geocoder.geocode, tools.estimate(geocoder, some))])
            for some in self._cleaned(gazetteer, texts, countries, self._streets)
        ]
        points, radius_m = (np.concatenate(part) for part in zip(*batches, strict=True))
        return points, radius_m


def _texts(history: History) -> list[tuple[str, str | None]]:
    return list(zip(history.address.tolist(), map(country_code, history.country), strict=True))


def _defect_logits(encode: TextEncoder | None, addresses: list[Address], labels: int) -> Floats:
    if not (encode and labels):
        return np.empty((len(addresses), 0))
    texts = [address.raw for address in addresses]
    starts = range(0, len(texts), BATCH)
    return np.concatenate([encode(texts[start : start + BATCH])[1] for start in starts])
