"""Measuring images for the caller alone, with nothing stored."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.attributes.family import Family
from imgattr_dist.errors import InputError
from imgattr_dist.extraction.assembling import with_derived
from imgattr_dist.extraction.goal import Compute
from imgattr_dist.extraction.plan import measure_tasks
from imgattr_dist.extraction.tasks import Recipe, describe
from imgattr_dist.extraction.worker import run_tasks
from imgattr_dist.progress import Progress
from imgattr_dist.storage.parts import NOT_AN_IMAGE, conform, schema_of


def measure_listing(
    source: str, listing: pa.Table, families: list[Family], compute: Compute, progress: Progress
) -> Iterator[pa.Table]:
    """Rows as a store would hold them, in no order."""
    if not len(listing):
        raise InputError(f"there are no files in {source}")
    stored = [describe(family) for family in families]
    schema, measured = schema_of(stored), [family for family in families if family.measure]
    done = 0
    with compute.open(families) as engine:
        progress("measuring", 0, len(listing))
        for result in run_tasks(
            engine, measure_tasks(Recipe.of(families), measured, listing, source, None, engine.slots)
        ):
            rows = conform(result.rows.filter(pc.not_equal(result.rows["status"], NOT_AN_IMAGE)), schema)
            yield with_derived(rows, families, stored)
            unread = [{"image": image, "status": "vanished"} for image in result.vanished]
            unread += [{"image": image, "status": "refused", "error": why} for image, why in result.refused.items()]
            if unread:
                yield pa.Table.from_pylist(unread, schema=schema)
            done += len(result.rows) + len(unread)
            progress("measuring", done, len(listing))
