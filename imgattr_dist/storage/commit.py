"""The commit file: everything that makes a folder of Parquet parts a snapshot."""

import json
from typing import Any

from pydantic import Field, ValidationError

from imgattr_dist.errors import InputError
from imgattr_dist.records import Record
from imgattr_dist.storage.objects import USUAL, Access, Source

FORMAT = 1


class StoredColumn(Record):
    """A family's `Column`, field for field."""

    name: str
    label: str
    description: str
    unit: str
    length: int | None = None


class StoredFamily(Record):
    """A family as it was when measured, so that a table explains itself without the code that made it."""

    name: str
    version: str
    settings: dict[str, str] = Field(default_factory=dict)
    reads: tuple[str, ...] = ()
    columns: tuple[StoredColumn, ...]


class Part(Record):
    """`file` is relative to the snapshot's folder. `skipped` counts the files beside its images that are not images.

    `kept` counts the rows that keep earlier values because their image could not be measured again. `checksum` is
    of the file's bytes, and `token` is the storage's when it was committed. `mends` says which of the decoder's
    mends its rows have had. The defaults describe a part of the first release.
    """

    file: str
    category: str
    rows: int
    failed: int
    skipped: int
    kept: int = 0
    checksum: str | None = None
    page_checksums: bool = False
    token: str | None = None
    mends: int = 0


class Commit(Record):
    """`parent` is the snapshot that `rollback` returns to. `summary` is that of the run that made this one.

    That run reached the `source` with `access`, and may have had a `manifest`. With `has_given_categories`, some
    image's category is a manifest's, and not its folder.
    """

    format: int = FORMAT
    number: int
    parent: int | None
    created: str
    writer: str
    source: str
    access: Access = USUAL
    manifest: str | None = None
    manifest_columns: dict[str, str] = Field(default_factory=dict)
    has_given_categories: bool = False
    folder: str
    category_depth: int
    recipe: int
    families: tuple[StoredFamily, ...]
    parts: tuple[Part, ...]
    summary: dict[str, Any] = Field(default_factory=dict)

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    @property
    def images(self) -> Source:
        return Source(self.source, self.access)

    def access_to(self, url: str) -> Access:
        """A file below the table's source is reached as its images are, and any other in the usual way."""
        return self.access if url.startswith(f"{self.source}/") else USUAL

    def key_of(self, part: Part) -> str:
        return f"{self.folder}/{part.file}"

    def family(self, name: str) -> StoredFamily | None:
        return next((family for family in self.families if family.name == name), None)

    @classmethod
    def parse(cls, data: bytes, url: str) -> "Commit":
        """Raises `InputError` if the file at `url` is damaged, or of a newer format."""
        try:
            fields = json.loads(data)
            if fields["format"] > FORMAT:
                raise InputError(f"{url} has table format {fields['format']}, newer than {FORMAT}: upgrade imgattr")
            return cls.model_validate(fields)
        except (json.JSONDecodeError, KeyError, TypeError, UnicodeDecodeError, ValidationError):
            raise InputError(f"{url} is damaged; remove that file to return to the snapshot before it") from None
