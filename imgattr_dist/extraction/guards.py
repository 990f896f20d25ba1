"""The reasons to stop a run with the table intact."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.errors import InputError, JobError
from imgattr_dist.extraction.goal import ExtractOptions, Goal
from imgattr_dist.extraction.listing import categories_of
from imgattr_dist.storage.commit import Commit, Part

# So that a few broken files never stop a small run.
TOLERATED_FAILURES = 10
_INTACT = "The table is unchanged; if this is meant, pass --allow-removals"


def check_request(options: ExtractOptions, goal: Goal, source: str, store: str, base: Commit | None) -> None:
    if source == store:
        raise InputError("IMAGES and STORE are the same place: give the table a folder of its own")
    if base is None:
        return
    if base.source != source and not options.allow_removals:
        raise InputError(f"this store describes {base.source}, not {source}. {_INTACT}")
    if options.categories and any(part.category not in options.categories for part in base.parts):
        if goal.stale:
            changed = f"the version of {', '.join(sorted(goal.stale))}"
        elif base.source != source or options.category_depth not in (None, base.category_depth):
            changed = "IMAGES or the category depth"
        else:
            return
        raise InputError(f"{changed} has changed, which concerns every category: run once without --category")


def check_listing(options: ExtractOptions, listing: pa.Table, parts: Sequence[Part], source: str, depth: int) -> None:
    """A mistyped or unmounted location lists as empty, which must never read as "all were deleted"."""
    stored = {part.category for part in parts}
    listed = set(pc.unique(categories_of(listing["image"], depth)).to_pylist()) if options.categories else set()
    empty = [(f"category {name!r} of {source}", name in stored) for name in options.categories if name not in listed]
    for where, is_stored in empty or ([] if len(listing) else [(source, bool(stored))]):
        if not (is_stored and options.allow_removals):
            raise InputError(f"there are no files in {where}" + (f". {_INTACT}" if is_stored else ""))


def check_removals(options: ExtractOptions, removed: int, stored: int) -> None:
    if removed > stored / 2 and not options.allow_removals:
        raise InputError(f"{removed:,} of {stored:,} stored images are no longer there. {_INTACT}")


def check_failures(options: ExtractOptions, failures: int, attempts: int, usable: int, examples: Sequence[str]) -> None:
    """`usable` counts the good rows that the new snapshot would have."""
    budget = max(TOLERATED_FAILURES, options.max_failures * attempts) if options.max_failures else 0
    if failures > budget or (failures and not usable):
        raise JobError(
            f"{failures:,} of {attempts:,} images could not be read, which is more than --max-failures allows, "
            f"so nothing was committed. For example: {'; '.join(examples)}"
        )
