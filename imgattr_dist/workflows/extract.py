"""`extract`, and `measure` for one image."""

from collections.abc import Sequence
from typing import Any

from imgattr_dist.attributes.registry import Settings, build_families
from imgattr_dist.extraction.run import run_extraction
from imgattr_dist.extraction.summary import Summary
from imgattr_dist.extraction.unstored import values_of_file
from imgattr_dist.names import name_list
from imgattr_dist.options import ExtractOptions
from imgattr_dist.options.fields import command
from imgattr_dist.options.types import Image
from imgattr_dist.storage.locations import connect, open_objects
from imgattr_dist.storage.store import Store


@command(ExtractOptions)
def extract(options: ExtractOptions) -> Summary:
    """Bring the attribute table in `store` up to date with `images`, a folder or an S3 prefix, and count what changed.

    >>> extract("photos", "store", families="pixel").measured
    637
    """
    # With a manifest, nobody need be allowed to list the images.
    open_images = open_objects if options.manifest else connect
    images = open_images(options.images, options.access)
    return run_extraction(images, Store(options.store), options)


def measure(
    image: Image, families: str | Sequence[str] = "default", settings: Settings | None = None
) -> dict[str, Any]:
    """The attributes of one image, given as a location or a file's bytes. They equal a store's; null is NaN.

    >>> measure("photo.jpg", "colour")["light"]
    0.41
    """
    return values_of_file(image, build_families(name_list(families), settings))
