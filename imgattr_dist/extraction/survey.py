"""Listing: what the store holds and what lies below IMAGES, as one attempt finds them."""

import logging
from dataclasses import dataclass

import pyarrow as pa

from imgattr_dist.errors import InputError
from imgattr_dist.extraction import guards
from imgattr_dist.extraction.goal import Goal
from imgattr_dist.extraction.listing import UNCATEGORISED, guess_depth, list_images
from imgattr_dist.extraction.stored import Stored
from imgattr_dist.options import ExtractOptions
from imgattr_dist.storage.commit import Commit
from imgattr_dist.storage.health import Effort
from imgattr_dist.storage.objects import Objects
from imgattr_dist.storage.store import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Survey:
    """`objects` are those listed, and the stored ones that are `out_of_reach`, which maps them to the cause.

    `depth` is how many folders make a category.
    """

    source: Objects
    store: Store
    options: ExtractOptions
    goal: Goal
    stored: Stored
    objects: pa.Table
    out_of_reach: dict[str, str]
    depth: int


def take_survey(source: Objects, store: Store, options: ExtractOptions, base: Commit | None, effort: Effort) -> Survey:
    """Read the snapshot `base`, list the source, and refuse what would harm the table."""
    goal = Goal.of(options, base)
    guards.check_request(options, goal, source.url, store.url, base)
    depth = base.category_depth if base and options.category_depth is None else options.category_depth
    if depth == 0 and set(options.categories) - {UNCATEGORISED}:
        raise InputError("this store has no categories (its --category-depth is 0): run without --category")
    stored = Stored.read(store, base, options.categories, effort)
    listing = list_images(source, store.url, stored.categories, 1 if depth is None else depth)
    if depth is None:
        depth = 1 if options.categories else guess_depth(listing.objects["image"])
        if depth == 0:
            log.info("the top folders look like products, so no categories are made; --category-depth 1 makes them")
    guards.check_listing(options, listing.objects, stored.in_scope + stored.damaged, source.url, depth)
    return Survey(source, store, options, goal, stored, *listing.with_hidden(stored.index), depth)
