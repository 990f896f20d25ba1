"""Looking after a store: `status`, `errors`, `rollback` and `gc`."""

from collections import Counter
from typing import Any

import pyarrow.compute as pc

from imgattr_dist.storage.objects import Location
from imgattr_dist.storage.parts import OK
from imgattr_dist.storage.store import STAGING, Store
from imgattr_dist.storage.upkeep import Collected, collect_garbage, roll_back

KEPT_SNAPSHOTS = 3


def status(store: Location) -> dict[str, Any]:
    """The current snapshot, from its commit file alone."""
    opened = Store(store)
    snapshot = opened.current()
    commit, categories = snapshot.commit, Counter[str]()
    for part in commit.parts:
        categories[part.category] += part.rows
    return {
        "path": snapshot.path,
        "snapshot": commit.number,
        "created": commit.created,
        "format": commit.format,
        "source": commit.source,
        "images": commit.rows,
        "failed": sum(part.failed for part in commit.parts),
        "skipped": sum(part.skipped for part in commit.parts),
        "parts": len(commit.parts),
        "categories": dict(sorted((+categories).items())),
        "families": {family.name: family.version for family in commit.families},
        "snapshots": opened.numbers(),
        "staged_pieces": sum(1 for _ in opened.objects.list(STAGING)),
        "last_run": commit.summary,
    }


def errors(store: Location) -> list[dict[str, str]]:
    """The rows of images that could not be read: `image`, `status` and `error`."""
    snapshot = Store(store).current()
    tables = snapshot.scan(["image", "status", "error"], [part for part in snapshot.commit.parts if part.failed])
    rows = [row for table in tables for row in table.filter(pc.not_equal(table["status"], OK)).to_pylist()]
    return sorted(rows, key=lambda row: row["image"])


def rollback(store: Location, to: int | None = None) -> dict[str, Any]:
    """Make an earlier snapshot current again: the one before this, unless `to` names another."""
    opened = Store(store)
    commit = roll_back(opened, to)
    return {"restored": commit.summary["restored"], "snapshot": commit.number, "path": f"{opened.url}/{commit.folder}"}


def gc(store: Location, keep: int = KEPT_SNAPSHOTS, *, dry_run: bool = False) -> Collected:
    """Remove all but the newest snapshots, and what killed runs left behind. Safe during a run."""
    return collect_garbage(Store(store), keep, dry_run=dry_run)
