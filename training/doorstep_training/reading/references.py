"""Public address points (OpenAddresses) and postcode centroids (GeoNames)."""

import re
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from doorstep.arrays import Floats
from doorstep.earth import to_xyz
from doorstep.errors import DoorstepError
from doorstep.files import FileSettings, Notes, notes_on, read_orders
from doorstep.files.columns import STREET_ROLES
from doorstep.files.rows import line_problem
from doorstep.files.tables import open_lines
from doorstep_training.history import History
from doorstep_training.reading.deliveries import BATCH_ROWS, finish, read_points, usable_rows

# A surveyed point is on the roof or the parcel. A street's point is anywhere along it.
DOOR_ACCURACY_M, STREET_ACCURACY_M = 10.0, 300.0
CENTROID_ACCURACY_M = (1_000.0, 25_000.0)
# Twelve columns and no header: country, postcode, place, three regions with their codes,
# latitude, longitude and a grade of accuracy.
_GEONAMES_LINE = re.compile(r"[A-Z]{2}(\t[^\t]*){8}(\t-?[0-9.]*){2}(\t[0-9]?)?\s*")
_FLAG_ADVICE = re.compile(r": [^:]*--(column|encoding) [^:]*$")
_REFERENCE_ADVICE = (
    ": a --reference is an OpenAddresses or GeoNames file as published, "
    "or UTF-8 with the headers address, lat and lon"
)


def read_reference(path: Path) -> History:
    """Both publishers write UTF-8 with fixed columns, so the history's flags don't apply."""
    notes = notes_on(path)
    history = _read_geonames(path, notes)
    if history is None:
        try:
            history = _read_points(path, notes)
        except DoorstepError as error:
            # The reader's advice names flags that would not help here.
            raise DoorstepError(_FLAG_ADVICE.sub(_REFERENCE_ADVICE, str(error))) from error
    finish(history, notes)
    accuracy = history.accuracy_m.copy()
    centroids = np.isnan(accuracy)
    accuracy[centroids] = _spacing(history.lat[centroids], history.lon[centroids])
    return replace(history, accuracy_m=accuracy, is_reference=np.ones(len(history), bool))


def _read_points(path: Path, notes: Notes) -> History:
    """Any file that `train` can read, if it has points. Centroids are left without an accuracy."""
    parts = []
    for orders in read_orders(path, FileSettings(), notes, BATCH_ROWS):
        if not orders.has("lat"):
            raise DoorstepError(f"{path} has no lat and lon columns, so it can't be a --reference")
        addresses = orders.addresses()
        lat, lon = read_points(orders, notes)
        has_street = np.any([np.array(orders.ids(role), bool) for role in STREET_ROLES], axis=0)
        # OpenAddresses gives the number 0 to a parcel that has none.
        numbers = np.array([number not in (None, "0") for number in orders.ids("number")], bool)
        accuracy = np.where(
            numbers | (not orders.has("number")), DOOR_ACCURACY_M, STREET_ACCURACY_M
        )
        accuracy = np.where(has_street, accuracy, np.nan)
        stated = np.array(orders.numbers("accuracy_m"), float)
        part = History.of(
            [text.removeprefix("0 ") for text in addresses],
            lat=lat,
            lon=lon,
            accuracy_m=np.where(stated >= 0, stated, accuracy),
        )
        # In a file of doors, a row with no street is a gap in the data, not a centroid.
        placed = part.has_point & (has_street | (not orders.has("street")))
        for row in np.flatnonzero(~placed):
            notes.count("skipped for having no point or no street", orders.rows.lines[row])
        parts.append(part.take(usable_rows(orders, addresses, notes) & placed))
    return History.concat(parts)


def _read_geonames(path: Path, notes: Notes) -> History | None:
    with open_lines(path, "utf-8", notes) as lines:
        first = next(lines, "")
        if not _GEONAMES_LINE.fullmatch(first):
            return None
        addresses, lats, lons = [], [], []
        for number, line in enumerate(chain([first], lines), 1):
            if place := _geonames_place(line):
                addresses.append(place[0])
                lats.append(place[1])
                lons.append(place[2])
            elif line.strip():
                notes.count("skipped for not being a GeoNames postcode with a point", number)
    return History.of(addresses, lat=lats, lon=lons)


def _geonames_place(line: str) -> tuple[str, float, float] | None:
    if line_problem(line, "utf-8") or not _GEONAMES_LINE.fullmatch(line):
        return None
    country, postcode, place, state, state_code, district, *_, lat, lon = line.split("\t")[:11]
    # A US place is the postal town. Elsewhere it is a village or a post office in a district.
    names = (place, state_code) if country == "US" else (place, district, state)
    try:
        point = float(lat), float(lon)
    except ValueError:
        return None
    if point == (0, 0) or abs(point[0]) > 90 or abs(point[1]) > 180:
        return None
    return f"{', '.join(dict.fromkeys(filter(None, names)))} {postcode}", *point


def _spacing(lat: Floats, lon: Floats) -> Floats:
    """A postcode reaches about as far as the next centroid: near in a city, far in the country."""
    from scipy.spatial import KDTree  # slow to load, and few runs have centroids

    if not len(lat):
        return lat
    places = to_xyz(lat, lon)
    distances, _ = KDTree(np.unique(places, axis=0)).query(places, k=2)
    spacing: Floats = np.clip(distances[:, 1], *CENTROID_ACCURACY_M).round(-2)
    return spacing
