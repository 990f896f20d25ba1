"""Measuring images for the caller alone, with nothing stored."""

from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.attributes.family import Family
from imgattr_dist.errors import InputError
from imgattr_dist.extraction.assembling import with_derived
from imgattr_dist.extraction.goal import Compute
from imgattr_dist.extraction.listing import Listing
from imgattr_dist.extraction.plan import draw_witnesses, is_among, measure_tasks
from imgattr_dist.extraction.tasks import Failure, Recipe, describe
from imgattr_dist.extraction.worker import run_tasks
from imgattr_dist.progress import Progress
from imgattr_dist.storage.parts import NOT_AN_IMAGE, UNREADABLE, conform, schema_of


def measure_listing(
    source: str, listing: Listing, families: list[Family], compute: Compute, progress: Progress
) -> Iterator[pa.Table]:
    """Rows as a store would hold them, in no order."""
    if not len(listing.objects):
        raise InputError(f"there are no files in {source}")
    stored = [describe(family) for family in families]
    schema, measured = schema_of(stored), [family for family in families if family.measure]

    def without_values(failed: Mapping[str, Failure]) -> Iterator[pa.Table]:
        if failed:
            rows = [{"image": image} | failure._asdict() for image, failure in failed.items()]
            yield pa.Table.from_pylist(rows, schema=schema)

    yield from without_values({key: Failure(UNREADABLE, cause) for key, cause in listing.blocked.items()})
    objects = listing.objects.filter(~is_among(listing.objects["image"], listing.blocked))
    witnesses, done = draw_witnesses(objects["image"]), 0
    with compute.open(families) as engine:
        progress("measuring", 0, len(objects))
        tasks = measure_tasks(Recipe.of(families), measured, objects, source, None, engine.slots, witnesses)
        for result in run_tasks(engine, tasks):
            if result.rows:
                rows = conform(result.rows.filter(pc.not_equal(result.rows["status"], NOT_AN_IMAGE)), schema)
                yield with_derived(rows, families, stored)
            yield from without_values(dict.fromkeys(result.vanished, Failure("vanished", "")) | result.failed)
            done += len(result)
            progress("measuring", done, len(objects))
