"""The reasons to stop a run with the table intact."""

import logging
from collections.abc import Collection, Sequence

from imgattr_dist.errors import InputError, JobError
from imgattr_dist.extraction.goal import Goal
from imgattr_dist.extraction.summary import Failures
from imgattr_dist.options import ExtractOptions
from imgattr_dist.storage.commit import Commit, Part

log = logging.getLogger(__name__)

# So that a few broken files never stop a small run.
TOLERATED_FAILURES = 10
_INTACT = "The table is unchanged; if this is meant, pass --allow-removals"


def check_request(options: ExtractOptions, goal: Goal, source: str, store: str, base: Commit | None) -> None:
    """Refuse, before anything is listed, options that do not fit the `base` snapshot."""
    if source == store:
        raise InputError("IMAGES and STORE are the same place: give the table a folder of its own")
    if base is None:
        return
    if base.source != source and not options.allow_removals:
        raise InputError(f"this store describes {base.source}, not {source}. {_INTACT}")
    if base.manifest and not options.manifest:
        if options.categories and base.has_given_categories:
            raise InputError(f"this store's categories come from {base.manifest}: with --category, give --manifest too")
        log.warning("this table was made from a manifest, but without --manifest it takes every file below IMAGES")
    if options.categories and any(part.category not in options.categories for part in base.parts):
        if goal.stale:
            changed = f"the version of {', '.join(sorted(goal.stale))}"
        elif base.source != source or options.category_depth not in (None, base.category_depth):
            changed = "IMAGES or the category depth"
        else:
            return
        raise InputError(f"{changed} has changed, which concerns every category: run once without --category")


def check_listing(
    options: ExtractOptions, listed: Collection[str], parts: Sequence[Part], source: str, unmoved: int
) -> None:
    """`listed` are categories. A mistyped or unmounted location has none, which must never read as "all deleted".

    A manifest puts `unmoved` images into other categories, where this run may not move them.
    """
    stored = {part.category for part in parts}
    if options.manifest:
        source = f"{options.manifest} below {source}"
    empty = [(f"category {name!r} of {source}", name in stored) for name in options.categories if name not in listed]
    if not empty and not listed:
        empty = [(source, bool(stored))]
    for where, is_stored in empty:
        if unmoved:
            raise InputError(f"{where} has no images that this run may touch: run without --category")
        if not (is_stored and options.allow_removals):
            raise InputError(f"there are no files in {where}" + (f". {_INTACT}" if is_stored else ""))


def check_removals(options: ExtractOptions, removed: int, stored: int) -> None:
    """Losing over half of the stored images is more likely a mistake than meant."""
    if removed > stored / 2 and not options.allow_removals:
        where = f"not in {options.manifest}" if options.manifest else "no longer there"
        raise InputError(f"{removed:,} of {stored:,} stored images are {where}. {_INTACT}")


def check_failures(options: ExtractOptions, failures: Failures, read: int, images: int, usable: int) -> None:
    """`read` counts the images of this run, `images` those of the new snapshot, and `usable` its good rows."""

    def budget(count: int) -> float:
        return max(TOLERATED_FAILURES, options.max_failures * count) if options.max_failures else 0

    if failures.examples and not usable:
        problem = "no image could be read"
    elif failures.new > budget(images):
        problem = f"{failures.new:,} of the table's {images:,} images could not be read"
    elif failures.spoiled > budget(read):
        problem = f"{failures.spoiled:,} of the {read:,} images read have not changed, and fail where they did not"
    else:
        return
    message = f"{problem}, so nothing was committed. For example: {'; '.join(failures.examples)}"
    way_on = "If the files are at fault, run once with --max-failures 1, and `imgattr errors` will list them"
    raise JobError(f"{message}. {way_on}" if usable else message)
