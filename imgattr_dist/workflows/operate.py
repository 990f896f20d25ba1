"""Looking after a store: `status`, `errors`, `rollback` and `gc`."""

from collections import Counter
from typing import Any

import pyarrow.compute as pc

from imgattr_dist.storage.health import Effort, check_parts
from imgattr_dist.storage.objects import Location
from imgattr_dist.storage.parts import KEPT, OK, is_kept
from imgattr_dist.storage.store import STAGING, Store
from imgattr_dist.storage.upkeep import Collected, collect_garbage, roll_back

KEPT_SNAPSHOTS = 3


def status(store: Location) -> dict[str, Any]:
    """The current snapshot, from its commit file and a listing. `damaged` has a sentence for each bad part."""
    opened = Store(store)
    snapshot = opened.current()
    commit, categories = snapshot.commit, Counter[str]()
    for part in commit.parts:
        categories[part.category] += part.rows
    damaged = list(check_parts(opened.objects, commit, Effort.QUICK).damaged.values())
    return {
        "path": snapshot.path,
        "snapshot": commit.number,
        "created": commit.created,
        "format": commit.format,
        "source": commit.source,
        "images": commit.rows,
        "failed": sum(part.failed + part.kept for part in commit.parts),
        "skipped": sum(part.skipped for part in commit.parts),
        "parts": len(commit.parts),
        "categories": dict(sorted((+categories).items())),
        "families": {family.name: family.version for family in commit.families},
        "snapshots": opened.numbers(),
        "staged_pieces": sum(1 for _ in opened.objects.list(STAGING)),
        "last_run": commit.summary,
        "damaged": damaged,
        "remedy": snapshot.remedy if damaged else None,
    }


def errors(store: Location) -> list[dict[str, str]]:
    """The rows of images that could not be read: `image`, `status` and `error`."""
    snapshot = Store(store).current()
    parts, rows = [part for part in snapshot.commit.parts if part.failed or part.kept], []
    for table in snapshot.scan(["image", "status", "error"], parts):
        rows += table.filter(pc.not_equal(table["status"], OK)).to_pylist()
        for row in table.filter(is_kept(table)).to_pylist():
            status, _, cause = row["error"].removeprefix(KEPT).partition(": ")
            rows.append(row | {"status": status, "error": f"{cause}; its earlier values are kept"})
    return sorted(rows, key=lambda row: row["image"])


def rollback(store: Location, to: int | None = None) -> dict[str, Any]:
    """Make an earlier snapshot current again: the one before this, unless `to` names another."""
    opened = Store(store)
    commit = roll_back(opened, to)
    return {"restored": commit.summary["restored"], "snapshot": commit.number, "path": f"{opened.url}/{commit.folder}"}


def gc(store: Location, keep: int = KEPT_SNAPSHOTS, *, dry_run: bool = False) -> Collected:
    """Remove all but the newest snapshots, and what killed runs left behind. Safe during a run."""
    return collect_garbage(Store(store), keep, dry_run=dry_run)
