"""`extract`, and `measure` for one image."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from imgattr_dist.attributes.family import Family
from imgattr_dist.attributes.registry import Settings, build_families
from imgattr_dist.errors import InputError
from imgattr_dist.extraction.goal import Compute, ExtractOptions
from imgattr_dist.extraction.run import run_extraction
from imgattr_dist.extraction.summary import Summary
from imgattr_dist.imaging.formats import MAX_BYTES, UnreadableImage
from imgattr_dist.imaging.picture import Picture
from imgattr_dist.imaging.sandbox import decode_safely
from imgattr_dist.names import name_list
from imgattr_dist.progress import Progress, no_progress
from imgattr_dist.storage.locations import connect, read_file
from imgattr_dist.storage.objects import Location
from imgattr_dist.storage.store import Store
from imgattr_dist.threads import one_thread

Image = Location | bytes


def extract(
    images: Location,
    store: Location,
    *,
    families: str | Sequence[str] | None = None,
    settings: Settings | None = None,
    categories: str | Sequence[str] = (),
    category_depth: int | None = None,
    rebuild: bool = False,
    dry_run: bool = False,
    allow_removals: bool = False,
    max_failures: float = 0.1,
    engine: str | None = None,
    workers: int | None = None,
    address: str | None = None,
    progress: Progress = no_progress,
) -> Summary:
    """Bring the attribute table in `store` up to date with the images in a folder or under an S3 prefix."""
    names = [categories] if isinstance(categories, str) else categories
    options = ExtractOptions(
        families=name_list(families),
        settings=settings or {},
        categories=list(dict.fromkeys(name.rstrip("/") for name in names)),
        category_depth=category_depth,
        rebuild=rebuild,
        dry_run=dry_run,
        allow_removals=allow_removals,
        max_failures=max_failures,
    )
    compute = Compute(engine, workers, address)
    return run_extraction(connect(images), Store(store), options, compute, progress)


def measure(
    image: Image, families: str | Sequence[str] = "default", settings: Settings | None = None
) -> dict[str, Any]:
    """The attributes of one image: a location or a file's bytes. They equal a store's; null is NaN."""
    return measure_picture(load_picture(image), build_families(name_list(families), settings))


def load_picture(image: Image) -> Picture:
    try:
        return decode_safely(image if isinstance(image, bytes) else read_file(image, MAX_BYTES))
    except UnreadableImage as error:
        raise InputError(f"cannot read {'the image' if isinstance(image, bytes) else image}: {error}") from None


def measure_picture(picture: Picture, families: Sequence[Family]) -> dict[str, Any]:
    values: dict[str, np.ndarray] = {}
    for family in families:
        if family.prepare:
            family.prepare()
        with one_thread():
            found = family.measure([picture]) if family.measure else family.derive(values) if family.derive else {}
        for column in family.columns:
            as_stored = np.asarray(found[column.name], np.float16 if column.length else np.float32)
            values[column.name] = as_stored.astype(np.float32)
    return {name: value[0] if value.ndim > 1 else float(value[0]) for name, value in values.items()}
