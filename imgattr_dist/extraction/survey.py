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
# The size of a file that is no image is not stored.
_SAME_SIZE = "listed.bytes = coalesce(stored.bytes, listed.bytes)"
# A manifest may give whole seconds only.
_SAME_TIME = "listed.modified IN (stored.modified, stored.modified // 1000 * 1000)"
# A manifest is believed where it says that nothing has changed. Otherwise the storage is asked.
_TOKEN_BY_MANIFEST = f"""
CASE WHEN part IS NULL OR listed.token = stored.token THEN listed.token
     WHEN listed.token IS NULL AND {_SAME_SIZE} AND {_SAME_TIME} THEN stored.token END
"""
# The time is all that keeps the manifest from vouching for it.
_RETIMED = f"listed.token IS NULL AND {_SAME_SIZE} AND listed.modified IS NOT NULL AND ({_SAME_TIME}) IS NOT TRUE"

_JOIN = """
CREATE TABLE objects AS
SELECT image, {token} AS token, listed.bytes, listed.modified, problem,
       coalesce({given}, {folder}) AS wanted_category,
       if({may_move}, wanted_category, parts.category) AS category,
       part, stored.token AS stored_token, stored.status AS before, was_kept, held,
       {is_image} AS was_image,
       (({may_move}) AND wanted_category <> parts.category) IS TRUE AS is_moved,
       (part IS NOT NULL AND {retimed}) IS TRUE AS is_retimed,
       false AS misread
FROM listed LEFT JOIN stored USING (image) LEFT JOIN parts USING (part)
WHERE {in_scope}
"""


@dataclass(frozen=True)
class Survey:
    """The table `objects` of the `scratch` has each listed object, with what the store says of it.

    There, `token` is null if it is not known, and `before` is the stored status. A row that `is_moved` has another
    category than its part, and one that `is_retimed` another time. `depth` is how many folders make a category, and
    `stored_images` counts the images in the parts that the run looks at.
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
        read_manifest(scratch, options, options.images, options.access, store)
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
    left = _left_where_they_are(scratch, stored, depth) if options.manifest and stored.categories else 0
    _join(scratch, options, stored, depth)
    has_given = _has_given_categories(scratch, options, stored, depth)
    listed = scratch.column("SELECT DISTINCT category FROM objects")
    guards.check_listing(options, set(listed), stored.in_scope + stored.damaged, images.url, left)
    if options.manifest and not scratch.count("objects WHERE part IS NOT NULL"):
        check_some_exist(scratch, "objects", images, options.manifest)
    source = Source(images.url, options.access)
    return Survey(scratch, source, options, goal, stored, depth, stored_images, has_given)


def _has_given_categories(scratch: Scratch, options: ExtractOptions, stored: Stored, depth: int) -> bool:
    """Whether some row of the new snapshot will have another category than its folder."""
    had = bool(stored.commit and stored.commit.has_given_categories)
    if had and stored.out_of_scope:
        return True
    return bool((had or options.manifest) and scratch.count(f"objects WHERE category <> {folder_category(depth)}"))


def _left_where_they_are(scratch: Scratch, stored: Stored, depth: int) -> int:
    """How many images a manifest would move into or out of the run's categories."""
    is_wanted = f"list_contains($categories, coalesce(listed.category, {folder_category(depth)}))"
    crossing = f"listed JOIN stored USING (image) WHERE {is_wanted} = (part = {ELSEWHERE})"
    if count := scratch.count(crossing, categories=list(stored.categories)):
        log.warning(
            "images that move into or out of these categories, and wait for a run without --category: %d",
            count,
        )
    return count


def _join(scratch: Scratch, options: ExtractOptions, stored: Stored, depth: int) -> None:
    """A run of some categories moves no image into or out of them, as that would touch the others."""
    is_scoped = bool(options.manifest and stored.categories)
    is_wanted = "list_contains($categories, wanted_category)" if is_scoped else "true"
    # A listing knows nothing of the categories that a manifest gave, and must not wipe them out unasked.
    keeps_given = stored.commit and stored.commit.has_given_categories and options.category_depth is None
    query = _JOIN.format(
        given="parts.category" if keeps_given and not options.manifest else "listed.category",
        token=_TOKEN_BY_MANIFEST if options.manifest else "listed.token",
        retimed=_RETIMED if options.manifest else "false",
        folder=folder_category(depth),
        is_image=_IS_IMAGE,
        may_move=is_wanted,
        in_scope=f"coalesce(part <> {ELSEWHERE}, {is_wanted})",
    )
    scratch.run(query, **({"categories": list(stored.categories)} if is_scoped else {}))
    scratch.run("DROP TABLE listed; DROP TABLE stored; ALTER TABLE objects DROP wanted_category")
