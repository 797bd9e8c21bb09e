"""What a history taught about one country, and its form on disk."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from doorstep.address.gazetteer import Name, Place
from doorstep.arrays import Ints
from doorstep.errors import DoorstepError

FORMAT = 1
DEFAULT_THRESHOLD = 6.0


class Tables(msgspec.Struct):
    threshold: float = DEFAULT_THRESHOLD  # how far a correction must beat the text as typed
    words: dict[str, float] = {}
    places: list[Place] = []
    names: list[Name] = []
    doors_with_units: list[str] = []


@dataclass
class Lexicon:
    tables: Tables = field(default_factory=Tables)
    pairs: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    pair_counts: Ints = field(default_factory=lambda: np.zeros(0, np.int32))


class _File(msgspec.Struct):
    format: int
    countries: dict[str, Tables]


def save_lexicons(lexicons: Mapping[str, Lexicon], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    file = _File(FORMAT, {code: lexicon.tables for code, lexicon in lexicons.items()})
    (folder / "lexicon.json").write_bytes(msgspec.json.encode(file))
    arrays = {f"{code}.pairs": lexicon.pairs for code, lexicon in lexicons.items()}
    arrays |= {f"{code}.counts": lexicon.pair_counts for code, lexicon in lexicons.items()}
    save_file(arrays, folder / "pairs.safetensors")


def load_lexicons(folder: Path) -> dict[str, Lexicon]:
    try:
        file = msgspec.json.decode((folder / "lexicon.json").read_bytes(), type=_File)
        arrays = load_file(folder / "pairs.safetensors")
    except (OSError, msgspec.DecodeError, SafetensorError) as error:
        raise DoorstepError(f"cannot read the lexicon in {folder}: {error}") from error
    if file.format != FORMAT:
        raise DoorstepError(f"the lexicon in {folder} has format {file.format}, not {FORMAT}")
    return {
        code: Lexicon(tables, arrays[f"{code}.pairs"], arrays[f"{code}.counts"])
        for code, tables in file.countries.items()
    }
