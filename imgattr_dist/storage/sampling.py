"""Reading a few of a table's images again, where the work is worth doing without those that have gone."""

import logging
from collections.abc import Iterator, Sequence

from imgattr_dist.errors import InputError, JobError
from imgattr_dist.imaging.formats import MAX_BYTES
from imgattr_dist.storage.locations import open_objects
from imgattr_dist.storage.objects import ObjectRefused, Source
from imgattr_dist.storage.store import overlapped

log = logging.getLogger(__name__)


def read_images(source: Source, images: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """The name and bytes of each image that can be had."""

    def fetch(image: str) -> bytes:
        try:
            return objects.fetch(image, lambda head, size: size <= MAX_BYTES, witnesses=witnesses).data
        except (FileNotFoundError, ObjectRefused):
            return b""

    if not images:
        return
    witnesses = images[:: len(images) // 4 + 1]
    try:
        objects = open_objects(*source)
        objects.check(images[0])
        yield from ((image, data) for image, data in zip(images, overlapped(fetch, images, 8), strict=True) if data)
    except (InputError, JobError) as error:
        log.warning("%s", error)
