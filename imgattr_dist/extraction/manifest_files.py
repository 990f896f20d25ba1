"""The files that make up a manifest: one, a folder of them, or an S3 Inventory."""

import os
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple
from urllib.parse import unquote

from pydantic import BaseModel, Field, ValidationError

from imgattr_dist.errors import InputError
from imgattr_dist.storage.locations import connect, is_file, read_file
from imgattr_dist.storage.objects import Access

_INVENTORY = "manifest.json"
_DATED_INVENTORY = re.compile(rf"(.*/)?\d{{4}}-\d\d-\d\dT\d\d-\d\dZ/{_INVENTORY}|{_INVENTORY}")
# Spark's _SUCCESS, or Athena's notes on a result.
_HOLDS_NO_ROWS = re.compile(r"(^|/)[._]|\.metadata$")
_REFUSED_FOLDERS = {
    "_temporary": "is still being written: run again when that job has finished",
    "_delta_log": "is a Delta table, whose folder holds deleted rows too: export it as plain Parquet",
}


class _InventoryFile(BaseModel):
    key: str


class Inventory(BaseModel):
    """An S3 Inventory's manifest.json."""

    bucket: str = Field(alias="sourceBucket")
    format: Literal["CSV", "Parquet", "ORC"] = Field(alias="fileFormat")
    columns: str = Field(alias="fileSchema")
    files: list[_InventoryFile]

    @property
    def csv_header(self) -> list[str] | None:
        return [name.strip() for name in self.columns.split(",")] if self.format == "CSV" else None


class ManifestFile(NamedTuple):
    """`category` is that of a Hive folder on the way to it, such as `category=shoes`."""

    url: str
    category: str | None = None
    inventory: Inventory | None = None


def files_of(url: str, access: Access) -> list[ManifestFile]:
    """In a folder of dated inventories, the newest is the manifest."""
    if is_file(url, access):
        return list(_inventory_files(url, access)) if url.endswith(".json") else [ManifestFile(url)]
    keys = sorted({entry.key for entry in connect(url, access).list()})
    if inventories := list(filter(_DATED_INVENTORY.fullmatch, keys)):
        folders = sorted({key.rsplit("/", 2)[0] if key.count("/") > 1 else "" for key in inventories})
        if len(folders) > 1:
            raise InputError(f"{url} holds several inventories: name one, such as {url}/{folders[-1]}")
        return list(_inventory_files(f"{url}/{inventories[-1]}", access))
    for folder, problem in _REFUSED_FOLDERS.items():
        if any(key.startswith(f"{folder}/") for key in keys):
            raise InputError(f"the manifest {url} {problem}")
    files = [ManifestFile(f"{url}/{key}", _hive_category(key)) for key in keys if not _HOLDS_NO_ROWS.search(key)]
    if not files:
        raise InputError(f"there is no manifest at {url}: name a file or a folder, with no wildcards")
    return files


def _hive_category(key: str) -> str | None:
    match = re.search("(?:^|/)category=([^/]+)/", key)
    return unquote(match[1]) if match and match[1] != "__HIVE_DEFAULT_PARTITION__" else None


def _inventory_files(url: str, access: Access) -> Iterator[ManifestFile]:
    try:
        inventory = Inventory.model_validate_json(read_file(url, 2**26, access))
    except ValidationError:
        raise InputError(
            f"{url} is not the {_INVENTORY} of an S3 Inventory; other manifests are CSV or Parquet"
        ) from None
    for file in inventory.files:
        if url.startswith("s3://"):
            yield ManifestFile(f"s3://{url.split('/')[2]}/{file.key}", inventory=inventory)
        else:  # A copy of the inventory's folder, with `data` beside the dated folders.
            data = os.path.join(os.path.dirname(os.path.dirname(url)), "data", os.path.basename(file.key))
            yield ManifestFile(data, inventory=inventory)
