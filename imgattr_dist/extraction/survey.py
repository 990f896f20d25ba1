"""Listing: what the store holds and what lies below IMAGES, as one attempt finds them."""

import logging
from dataclasses import dataclass

from imgattr_dist.errors import InputError
from imgattr_dist.extraction import guards
from imgattr_dist.extraction.goal import Goal
from imgattr_dist.extraction.listing import folder_category, guess_depth, list_hidden, list_images
from imgattr_dist.extraction.manifest import check_some_exist, read_manifest
from imgattr_dist.extraction.scratch import Scratch
from imgattr_dist.extraction.stored import ELSEWHERE, Stored
from imgattr_dist.options import ExtractOptions
from imgattr_dist.storage.objects import Objects, Source
from imgattr_dist.storage.parts import NOT_AN_IMAGE, UNCATEGORISED

log = logging.getLogger(__name__)

# A folder that could not be listed, or an object that was never found, has an empty token.
_IS_IMAGE = f"stored.status <> '{NOT_AN_IMAGE}' AND stored.token <> ''"
# A manifest may give whole seconds only.
_SAME_TIME = "listed.modified IN (stored.modified, stored.modified // 1000 * 1000)"
# A manifest is believed where it says that nothing has changed. Otherwise the storage is asked.
_TOKEN_BY_MANIFEST = f"""
CASE WHEN part IS NULL OR listed.token = stored.token THEN listed.token
     WHEN listed.token IS NULL AND listed.bytes = coalesce(stored.bytes, listed.bytes) AND {_SAME_TIME}
     THEN stored.token END
"""
_RETIMED = f"listed.token IS NULL AND listed.modified IS NOT NULL AND ({_SAME_TIME}) IS NOT TRUE"

_JOIN = """
CREATE TABLE objects AS
SELECT image, {token} AS token, listed.bytes, listed.modified, problem,
       coalesce(listed.category, {folder}) AS wanted_category,
       if({may_move}, wanted_category, parts.category) AS category,
       part, stored.token AS stored_token, stored.status AS before, was_kept, held,
       {is_image} AS was_image,
       part IS NOT NULL AND ({retimed} OR ({may_move} AND wanted_category <> parts.category)) AS is_refiled,
       false AS misread
FROM listed LEFT JOIN stored USING (image) LEFT JOIN parts USING (part)
WHERE {in_scope}
"""


@dataclass(frozen=True)
class Survey:
    """The table `objects` of the `scratch` has each listed object, with what the store says of it.

    There, `token` is null if it is not known, `before` is the stored status, and a row that `is_refiled` keeps its
    values but changes its category or time. `depth` is how many folders make a category, and `stored_images` counts
    the images in the parts that the run looks at.
    """

    scratch: Scratch
    source: Source
    options: ExtractOptions
    goal: Goal
    stored: Stored
    depth: int
    stored_images: int
    has_given_categories: bool


def take_survey(scratch: Scratch, images: Objects, options: ExtractOptions, goal: Goal, stored: Stored) -> Survey:
    """Read the snapshot and the listing or manifest, and refuse what would harm the table."""
    base, store = stored.commit, stored.store.url
    depth = base.category_depth if base and options.category_depth is None else options.category_depth
    if depth == 0 and set(options.categories) - {UNCATEGORISED} and not options.manifest:
        raise InputError("this store has no categories (its --category-depth is 0): run without --category")
    if options.manifest:
        read_manifest(scratch, options.manifest, options.images, options.access, store)
        blocked = {}
    else:
        blocked = list_images(scratch, images, store, stored.categories, 1 if depth is None else depth)
    if depth is None:
        depth = 1 if options.categories else guess_depth(scratch)
        if depth == 0 and scratch.count("listed WHERE category IS NULL"):
            log.info("the top folders look like products, so no categories are made; --category-depth 1 makes them")
    # With a manifest, an image's folder does not tell which category has its row.
    stored.load(scratch, goal, also_elsewhere=bool(options.manifest))
    list_hidden(scratch, blocked)

    stored_images = scratch.count(f"stored WHERE part <> {ELSEWHERE} AND {_IS_IMAGE}")
    has_given = scratch.count(f"listed WHERE category IS NOT NULL AND category <> {folder_category(depth)}") > 0
    has_given |= bool(base and base.has_given_categories and stored.out_of_scope)
    _join(scratch, options, stored, depth)
    listed = dict(scratch.run("SELECT category, count(*) FROM objects GROUP BY ALL"))
    guards.check_listing(options, listed, stored.in_scope + stored.damaged, images.url)
    if options.manifest and not scratch.count("objects WHERE part IS NOT NULL"):
        check_some_exist(scratch, "objects", images, options.manifest)
    source = Source(images.url, options.access)
    return Survey(scratch, source, options, goal, stored, depth, stored_images, has_given)


def _join(scratch: Scratch, options: ExtractOptions, stored: Stored, depth: int) -> None:
    """A run of some categories moves no image into or out of them, as that would touch the others."""
    is_scoped = bool(options.manifest and stored.categories)
    is_wanted = "list_contains($categories, wanted_category)" if is_scoped else "true"
    query = _JOIN.format(
        token=_TOKEN_BY_MANIFEST if options.manifest else "listed.token",
        retimed=_RETIMED if options.manifest else "false",
        folder=folder_category(depth),
        is_image=_IS_IMAGE,
        may_move=is_wanted,
        in_scope=f"coalesce(part <> {ELSEWHERE}, {is_wanted})",
    )
    scratch.run(query, **({"categories": list(stored.categories)} if is_scoped else {}))
    scratch.run("DROP TABLE listed; DROP TABLE stored; ALTER TABLE objects DROP wanted_category")
