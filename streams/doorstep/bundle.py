"""A bundle on disk: what `doorstep train` learned, and the manifest that vouches for it."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from doorstep.address import Cleaner
from doorstep.errors import DoorstepError
from doorstep.suppression import FILE_NAME, Suppression

FORMAT = 1
MANIFEST = "manifest.json"
MODEL_REPOSITORY = "triton"
HISTORY = "history.parquet"


class Manifest(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    id: str
    created: str
    doorstep_version: str
    contains_personal_data: bool = True
    notice: str = "This bundle holds customers' addresses. Protect it as you do your orders."
    roles: list[str]
    labels: list[str]
    attributes: list[str]
    settings: dict[str, Any]
    summary: dict[str, Any]
    checksums: dict[str, str]


class _Versioned(msgspec.Struct):
    format: int


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Bundle:
    def __init__(self, path: Path, manifest: Manifest, suppression: Suppression) -> None:
        self.path = path
        self.manifest = manifest
        self.suppression = suppression
        self.id = manifest.id
        self.roles = manifest.roles
        self.labels = manifest.labels
        self.attributes = manifest.attributes
        self.model_repository = path / MODEL_REPOSITORY

    @classmethod
    def open(cls, path: Path | str, suppression: Path | None = None) -> "Bundle":
        """Refuses a bundle whose files are not all the ones that were trained together.

        `suppression` names a list to obey besides the bundle's own.
        """
        path = Path(path)
        manifest = _read_manifest(path)
        for name, expected in manifest.checksums.items():
            if not (path / name).is_file():
                raise DoorstepError(f"the bundle {path} is incomplete: {name} is missing")
            if checksum(path / name) != expected:
                raise DoorstepError(
                    f"the bundle {path} is damaged or mixed with another: {name} fails its checksum"
                )
        return cls(path.resolve(), manifest, Suppression.load([path / FILE_NAME, suppression]))

    @cached_property
    def cleaner(self) -> Cleaner:
        return Cleaner.load(self.path / "address")

    def suppresses_order(self, order_id: str) -> bool:
        return self.suppression.covers_order(order_id)


def _read_manifest(path: Path) -> Manifest:
    if not (path / MANIFEST).is_file():
        problem = f"it has no {MANIFEST}" if path.exists() else "there is no such folder"
        raise DoorstepError(f"no bundle at {path}: {problem}. Make one with `doorstep train`")
    content = (path / MANIFEST).read_bytes()
    try:
        if (found := msgspec.json.decode(content, type=_Versioned).format) != FORMAT:
            raise DoorstepError(
                f"the bundle {path} has format {found}, and this release reads format {FORMAT}: "
                "upgrade Doorstep"
            )
        return msgspec.json.decode(content, type=Manifest)
    except msgspec.DecodeError as error:
        raise DoorstepError(f"the bundle {path} has a damaged {MANIFEST}: {error}") from error
