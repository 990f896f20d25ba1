"""Looking after a store: `status`, `errors`, `rollback` and `gc`."""

from collections import Counter
from typing import Any

import pyarrow.compute as pc

from imgattr_dist.options import ErrorsOptions, GcOptions, RollbackOptions, StatusOptions
from imgattr_dist.options.fields import command
from imgattr_dist.storage.health import Effort, check_parts
from imgattr_dist.storage.parts import KEPT, OK, is_kept
from imgattr_dist.storage.store import STAGING, Store
from imgattr_dist.storage.upkeep import Collected, collect_garbage, roll_back


@command(StatusOptions)
def status(options: StatusOptions) -> dict[str, Any]:
    """The current snapshot, from its commit file and a listing. `damaged` has a sentence for each bad part."""
    opened = Store(options.store)
    snapshot = opened.current()
    commit = snapshot.commit
    categories = Counter[str]()
    for part in commit.parts:
        categories[part.category] += part.rows
    damaged = list(check_parts(opened.objects, commit, Effort.QUICK).damaged.values())
    return {
        "path": snapshot.path,
        "snapshot": commit.number,
        "created": commit.created,
        "format": commit.format,
        "source": commit.source,
        "manifest": commit.manifest,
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


@command(ErrorsOptions)
def errors(options: ErrorsOptions) -> list[dict[str, str]]:
    """The rows of images that could not be read: `image`, `status` and `error`."""
    snapshot = Store(options.store).current()
    parts = [part for part in snapshot.commit.parts if part.failed or part.kept]
    rows = []
    for table in snapshot.scan(["image", "status", "error"], parts):
        rows += table.filter(pc.not_equal(table["status"], OK)).to_pylist()
        for row in table.filter(is_kept(table)).to_pylist():
            status, _, cause = row["error"].removeprefix(KEPT).partition(": ")
            rows.append(row | {"status": status, "error": f"{cause}; its earlier values are kept"})
    return sorted(rows, key=lambda row: row["image"])


@command(RollbackOptions)
def rollback(options: RollbackOptions) -> dict[str, Any]:
    """Make an earlier snapshot current again: the one before this, unless `to` names another."""
    opened = Store(options.store)
    commit = roll_back(opened, options.to)
    return {"restored": commit.summary["restored"], "snapshot": commit.number, "path": f"{opened.url}/{commit.folder}"}


@command(GcOptions)
def gc(options: GcOptions) -> Collected:
    """Remove all but the newest snapshots, and what killed runs left behind. Safe during a run."""
    return collect_garbage(Store(options.store), options.keep, dry_run=options.dry_run)
