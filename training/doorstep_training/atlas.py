"""Derives the postal atlas from GeoNames' postal codes and India Post's directory of offices.

    python -m doorstep_training.atlas FILE... [--out FOLDER]

Each FILE is a publisher's own download (GeoNames' `US.zip` or `allCountries.txt`, or India Post's
CSV), or a CSV with the columns `country, postcode, place, state, lat, lon, accuracy` or
`pincode, office, district, state, lat, lon`.
"""

import csv
import gzip
import io
import lzma
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import click
import numpy as np
from scipy.spatial import KDTree

from doorstep.address import Country, country_code, country_rules
from doorstep.address.countries import countries
from doorstep.address.text.tokens import tokenize
from doorstep.arrays import Floats
from doorstep.earth import distance, to_degrees, to_xyz
from doorstep.gazetteer import ATLAS, Layer
from doorstep.gazetteer.building.columns import Builder

# A postcode reaches about as far as its neighbours' centres, but thinly settled ones have most
# of their addresses near the middle. Fitted to hold nine in ten of 2,000 US addresses.
NEIGHBOURS = 4
RADIUS_FACTOR, RADIUS_POWER = 1.25, 0.7  # of kilometres
LEAST_SHARE_OF_SPACING = 0.6
SMALLEST_RADIUS_M = 1500
SAME_SPOT_M = 200
# An office this far from the middle of its district, or of its postcode, has a wrong point.
WILD_IN_DISTRICT_M, WILD_IN_POSTCODE_M = 120_000, 25_000
LARGEST_ARCHIVE = 950_000  # bytes, so that a refresh adds no large file to the repository
FEWEST_LARGER_OFFICES = 5
GRID = 1024  # steps in a degree, about 100 m, since fewer digits pack better
_GEONAMES = {
    0: "country",
    1: "postcode",
    2: "place",
    3: "state",
    9: "lat",
    10: "lon",
    11: "accuracy",
}
_INDIA_POST = {"officename": "office", "statename": "state", "latitude": "lat", "longitude": "lon"}
_LARGER_OFFICE = re.compile(r"\b[SH]\.? ?O\b", re.IGNORECASE)  # sub and head offices
_OFFICE_KIND = re.compile(r"\(.*|\b(?:[BSH]\.? ?O|G\.?P\.?O|P\.?O)\b\.?", re.IGNORECASE)


class Row(NamedTuple):
    postcode: str
    name: str
    state: str
    is_town: bool
    lat: float
    lon: float


def _opened(path: Path) -> IO[str]:
    if path.suffix == ".zip":
        archive = zipfile.ZipFile(path)
        name = next(name for name in archive.namelist() if name != "readme.txt")
        return io.TextIOWrapper(archive.open(name), "utf-8-sig", newline="")
    opener = gzip.open if path.suffix == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", newline="")


def read_records(path: Path) -> Iterator[dict[str, str]]:
    with _opened(path) as file:
        first = file.readline()
        if "\t" in first:
            for cells in (line.rstrip("\r\n").split("\t") for line in (first, *file)):
                yield {name: cells[at] for at, name in _GEONAMES.items()}
        else:
            header = [_INDIA_POST.get(name, name) for name in next(csv.reader([first.lower()]))]
            if not {"lat", "lon", "state"} <= {*header}:
                raise click.ClickException(
                    f"{path} is neither GeoNames' postal codes nor India Post's offices"
                )
            yield from csv.DictReader(file, header)


def _degrees(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _state(name: str, country: Country) -> str:
    found = country.states.at(tokenize(re.sub("(?i)^the ", "", name)), 0)
    return found[1] if found and "state" in country.order else ""


def from_geonames(records: Sequence[dict[str, str]], country: Country) -> Iterator[Row]:
    """Its `place` is often no town: a firm, a description of an area, a military post office."""
    rules = country.rules
    exact = {each["postcode"] for each in records if _degrees(each["accuracy"]) > 0}
    towns = {each["place"] for each in records if each["postcode"] in exact}
    for each in records:
        code, _, ending = each["postcode"].partition(" ")
        if not (parts := country.split_postcode(code)):
            continue
        is_territory = each["country"] != country.code
        state = _state(each["country"] if is_territory else each["state"], country)
        name = re.sub(rules.atlas_suffix or "$", "", each["place"])
        point = _degrees(each["lat"]), _degrees(each["lon"])
        if rules.atlas_unplaced and (unplaced := re.search(rules.atlas_unplaced, name)):
            yield Row(parts[0], unplaced[0], "", False, np.nan, np.nan)
        elif rules.atlas_firms and each["postcode"] not in exact and name not in towns:
            yield Row(parts[0], "", state, False, *point)
        elif rules.atlas_hints:
            hints = (found[1] for hint in rules.atlas_hints if (found := re.search(hint, name)))
            yield from (Row(parts[0], hint, state, False, *point) for hint in hints)
        else:
            yield Row(parts[0], name, state, not ending, *point)


def _groups(keys: Iterable[object]) -> Iterable[list[int]]:
    groups = defaultdict(list)
    for row, key in enumerate(keys):
        groups[key].append(row)
    return groups.values()


def from_india_post(records: Sequence[dict[str, str]], country: Country) -> Iterator[Row]:
    """Offices and districts, and no towns. Wild points are dropped, and not the offices."""
    points = np.array([(_degrees(each["lat"]), _degrees(each["lon"])) for each in records])
    xyz = to_xyz(*points.T)
    xyz[~(np.abs(points) <= (90, 180)).all(axis=1)] = np.nan
    is_larger = np.array([bool(_LARGER_OFFICE.search(each["office"])) for each in records])
    for column, limit_m in (("district", WILD_IN_DISTRICT_M), ("pincode", WILD_IN_POSTCODE_M)):
        for rows in _groups((each[column], each["state"]) for each in records):
            if len(placed := np.array([row for row in rows if np.isfinite(xyz[row, 0])])):
                # In some districts most branch offices are misplaced, and the larger ones are not.
                larger = placed[is_larger[placed]]
                is_enough = column == "district" and len(larger) >= FEWEST_LARGER_OFFICES
                middle = _most_central(xyz[larger if is_enough else placed])
                xyz[placed[distance(xyz[placed], middle) > limit_m]] = np.nan
    for each, (lat, lon) in zip(records, to_degrees(xyz).tolist(), strict=True):
        state = _state(each["state"], country)
        office = " ".join(_OFFICE_KIND.sub("", each["office"]).split())
        yield Row(each["pincode"], office.title(), state, False, lat, lon)
        if each["district"].strip() not in ("", "NA"):
            yield Row(each["pincode"], each["district"].title(), state, False, np.nan, np.nan)


def _most_central(xyz: Floats) -> Floats:
    central: Floats = xyz[distance(xyz, np.median(xyz, axis=0)).argmin()]
    return central


def radii(rows: Sequence[Row]) -> dict[str, float]:
    """For each postcode, the radius that should hold nine of its addresses in ten."""
    xyz = to_xyz(*np.array([(row.lat, row.lon) for row in rows]).T)
    members = {
        rows[group[0]].postcode: xyz[placed]
        for group in _groups(row.postcode for row in rows)
        if (placed := [row for row in group if np.isfinite(xyz[row, 0])])
    }
    centres = np.array([np.median(points, axis=0) for points in members.values()])
    # Box numbers and firms share a town's one point, and say nothing of its postcodes' size.
    spots = np.unique((centres / SAME_SPOT_M).round(), axis=0) * SAME_SPOT_M
    apart, _ = KDTree(spots).query(centres, [min(NEIGHBOURS, len(spots) - 1) + 1])
    by_spacing = 1000 * RADIUS_FACTOR * (apart[:, 0] / 1000) ** RADIUS_POWER
    by_spacing = np.maximum(by_spacing, LEAST_SHARE_OF_SPACING * apart[:, 0])
    # A town that is one point for many postcodes is larger than any of them.
    spot_of = [tuple(spot) for spot in (centres / SAME_SPOT_M).round().tolist()]
    sharing = Counter(spot_of)
    return {
        postcode: max(
            SMALLEST_RADIUS_M,
            spacing,
            min(10_000, 1500 * sharing[spot] ** 0.5) if sharing[spot] > 2 else 0,
            1.2 * float(np.quantile(distance(points, centre), 0.9)) + SMALLEST_RADIUS_M,
        )
        for (postcode, points), centre, spacing, spot in zip(
            members.items(), centres, by_spacing, spot_of, strict=True
        )
    }


def write(rows: Iterable[Row], country: Country, folder: Path) -> None:
    distinct: dict[tuple[str, str], Row] = {}
    for row in sorted(
        rows, key=lambda row: (row.postcode, row.name, np.isnan(row.lat), not row.is_town)
    ):
        distinct.setdefault(row[:2], row)
    kept = list(distinct.values())
    radius_m = radii(kept)
    builder = Builder(country)
    builder.add_towns(
        [(row.name, row.state, row.postcode) for row in kept],
        lat=np.round(np.array([row.lat for row in kept]) * GRID) / GRID,
        lon=np.round(np.array([row.lon for row in kept]) * GRID) / GRID,
        spread_m=np.ceil(np.array([radius_m.get(row.postcode, 0) for row in kept]) / 128) * 128,
        addresses=np.zeros(len(kept)),
    )
    builder.add("places", bool, is_town=[row.is_town for row in kept])
    builder.add("places", np.uint8, layer=np.full(len(kept), Layer.ATLAS))
    for stale in _archives(folder, country.code):
        stale.unlink()
    part = 1
    for name, column in builder.finish().columns.items():
        if not name.endswith(("city.starts", "state.starts", "postcode.starts")):
            np.save(packed := io.BytesIO(), column)
            path = folder / f"{country.code}-{part}.npz"
            size = len(lzma.compress(packed.getvalue()))
            part += path.exists() and path.stat().st_size + size > LARGEST_ARCHIVE
            with zipfile.ZipFile(folder / f"{country.code}-{part}.npz", "a") as archive:
                # With no date in it, the same input gives the same file.
                archive.writestr(
                    zipfile.ZipInfo(f"{name}.npy"), packed.getvalue(), zipfile.ZIP_LZMA
                )


def _archives(folder: Path, code: str) -> list[Path]:
    return sorted(folder.glob(f"{code}-*.npz"))


@click.command()
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default=ATLAS)
def main(files: tuple[Path, ...], out: Path) -> None:
    """Writes the archives of each country that has a file of rules and rows in FILES."""
    postal, offices = defaultdict(list), []
    for record in (record for path in files for record in read_records(path)):
        if "pincode" in record:
            offices.append(record)
        else:
            postal[country_code(record["country"])].append(record)
    out.mkdir(parents=True, exist_ok=True)
    rows = {
        each.code: from_geonames(postal[each.code], each)
        for each in countries()
        if postal[each.code]
    }
    if offices:
        rows["IN"] = from_india_post(offices, country_rules("IN"))
    for code, found in rows.items():
        write(found, country_rules(code), out)
        click.echo(f"{code}: {sum(path.stat().st_size for path in _archives(out, code)):,} bytes")


if __name__ == "__main__":
    main()
