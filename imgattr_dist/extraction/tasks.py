"""What the driver sends to workers, and what comes back. Tasks hold keys only: never pixels or secrets."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from imgattr_dist.attributes.family import Family
from imgattr_dist.attributes.neural.supply import Supply
from imgattr_dist.attributes.registry import build_families
from imgattr_dist.errors import JobError
from imgattr_dist.storage.commit import StoredColumn, StoredFamily
from imgattr_dist.storage.objects import ObjectRefused, Source
from imgattr_dist.storage.parts import UNREADABLE
from imgattr_dist.version import __version__

INDEX_COLUMNS = ("image", "token", "status", "error", "families")
# How many other images a task is given, to tell one bad image from an outage or a broken worker.
WITNESSES = 4
# Never stored: the status of an object that was deleted after it was listed.
VANISHED = "vanished"


def describe(family: Family) -> StoredFamily:
    """What a commit records of a family."""
    columns = tuple(StoredColumn(**vars(column)) for column in family.columns)
    settings = dict(family.settings)
    return StoredFamily(
        name=family.name, version=family.version, settings=settings, reads=family.reads, columns=columns
    )


@dataclass(frozen=True)
class FamilyVersions:
    """The families that a run brings up to date, in a form from which a worker builds the same ones.

    `supplies` stand in for the models at some locations.
    """

    by_family: dict[str, str]
    settings: dict[str, dict[str, str]]
    package_version: str = field(default_factory=lambda: __version__)
    supplies: dict[str, Supply] = field(default_factory=dict)

    @classmethod
    def of(cls, families: Sequence[Family]) -> "FamilyVersions":
        return cls({f.name: f.version for f in families}, {f.name: dict(f.settings) for f in families})

    def families(self) -> list[Family]:
        """Build them here. Raises `JobError` unless they have the driver's versions."""
        if self.package_version != __version__:
            raise JobError(f"a worker runs imgattr {__version__} and the driver {self.package_version}: install one")
        folders = {}
        for location, supply in self.supplies.items():
            with suppress(ObjectRefused):  # A worker that may not read the store may have models of its own.
                folders[location] = supply.install()
        settings = {
            family: {name: folders.get(value, value) for name, value in own.items()}
            for family, own in self.settings.items()
        }
        families = build_families(self.by_family, settings)
        for family in families:
            if family.version != (expected := self.by_family.get(family.name)):
                raise JobError(f"family {family.name} is {family.version} on a worker and {expected} on the driver")
        return families


@dataclass(frozen=True)
class MeasureTask:
    """Read images and measure the named `families`.

    The rows go to a new piece in the folder `staging`, or, without one, back to the driver. `witnesses` are images
    that should be readable, which tell one bad image from an outage or a broken worker.
    """

    versions: FamilyVersions
    source: Source
    staging: str | None
    witnesses: Sequence[str]
    images: Sequence[str] = ()
    sizes: Sequence[int] = ()
    families: tuple[str, ...] = ()


class Failure(NamedTuple):
    """Why a task has no row for an image, as that image's `status` and `error`."""

    status: str
    error: str


@dataclass(frozen=True)
class Measured:
    """`rows` has only `INDEX_COLUMNS` if the whole of them went to a `piece`, and is None if there are none."""

    rows: pa.Table | None = None
    piece: str | None = None
    vanished: list[str] = field(default_factory=list)
    failed: dict[str, Failure] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows or ()) + len(self.vanished) + len(self.failed)


def failures_of(result: Measured, *, by_manifest: bool) -> list[dict[str, str]]:
    """The `image`, `status` and `error` of each image that has no row. Only a listing can be merely out of date."""
    missing = Failure(UNREADABLE, "it is in the manifest, but not in IMAGES") if by_manifest else Failure(VANISHED, "")
    failed = dict.fromkeys(result.vanished, missing) | result.failed
    return [{"image": image} | failure._asdict() for image, failure in failed.items()]


@dataclass(frozen=True)
class ReviewTask:
    """Say which of some stored images an earlier release misread. The `blank` ones need decoding in any case."""

    source: Source
    images: list[str]
    sizes: list[int]
    blank: set[str]
    witnesses: Sequence[str]


class FailedRow(NamedTuple):
    """What the table says of a failure. Without a `token`, the image's earlier row is kept, and gains the `error`."""

    status: str
    error: str
    token: str | None = None
    bytes: int | None = None


@dataclass(frozen=True)
class AssembleTask:
    """Write one part from earlier parts and staged pieces.

    `images` are its rows, or None for all those of `old_parts`, with nothing derived anew. `modified` has their
    times, `fresh` maps the measured ones to their piece, and `old_parts` maps keys to checksums. The old values of the
    `stale` families, and all those of the `misread` images, are out of date.
    """

    versions: FamilyVersions
    store: str
    folder: str
    file: str
    category: str
    families: tuple[StoredFamily, ...]
    stale: frozenset[str]
    old_parts: dict[str, str | None]
    mends: int
    images: list[str] | None = None
    modified: Sequence[int | None] = ()
    fresh: dict[str, str] = field(default_factory=dict)
    failed: dict[str, FailedRow] = field(default_factory=dict)
    misread: frozenset[str] = frozenset()
