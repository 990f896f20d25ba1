"""Copies of a table's images for a page, as data URLs."""

import base64
import hashlib
import io
import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from PIL import Image

from imgattr_dist.imaging.formats import SIDE, UnreadableImage
from imgattr_dist.imaging.sandbox import decode_safely
from imgattr_dist.storage.sampling import read_images
from imgattr_dist.storage.store import Snapshot

log = logging.getLogger(__name__)

_LEAST_SIDE = 200
# Of all a page's pictures together. In base64, and with the rest of the page, this stays under 8 MB.
_MOST_BYTES = 4_600_000


@dataclass(frozen=True)
class Thumbnails:
    """An image has no URL if its file was `replaced` since it was measured, or if it is `unread`."""

    urls: dict[str, str] = field(default_factory=dict)
    replaced: Collection[str] = ()
    unread: Collection[str] = ()


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def load_thumbnails(snapshot: Snapshot, uses: Counter[str]) -> Thumbnails:
    """As large as a page allows that shows each image this many times. It is still worth having without some."""
    source = snapshot.commit.images
    hashes = _stored_hashes(snapshot, uses)
    files = {}
    replaced = set()
    for image, data in read_images(source, sorted(uses)):
        if hashes.get(image) not in (None, hashlib.sha256(data).hexdigest()):
            replaced.add(image)
        elif file := thumbnail_of(data):
            files[image] = file
    unread = uses.keys() - files.keys() - replaced
    if replaced:
        log.warning("%d of the page's pictures are left out, as they have changed since `extract`", len(replaced))
    if unread:
        log.warning("%d of the page's pictures could not be read from %s", len(unread), source.url)
    urls = {image: data_url(file, "image/jpeg") for image, file in _shrunk_to_fit(files, uses).items()}
    return Thumbnails(urls, replaced, unread)


def thumbnail_of(data: bytes) -> bytes | None:
    """A JPEG of an image file, if it gives a picture."""
    try:
        return _jpeg(Image.fromarray(decode_safely(data).rgb), SIDE)
    except UnreadableImage:
        return None


def _stored_hashes(snapshot: Snapshot, images: Collection[str]) -> dict[str, str | None]:
    tables = snapshot.rows_of(set(images), ["content_hash"]) if images else ()
    return {row["image"]: row["content_hash"] for table in tables for row in table.to_pylist()}


def _shrunk_to_fit(files: dict[str, bytes], uses: Counter[str]) -> dict[str, bytes]:
    side, shrunk = SIDE, files
    while side > _LEAST_SIDE and (size := sum(uses[name] * len(file) for name, file in shrunk.items())) > _MOST_BYTES:
        side = max(_LEAST_SIDE, int(0.9 * side * (_MOST_BYTES / size) ** 0.5))
        shrunk = {name: _jpeg(Image.open(io.BytesIO(file)), side) for name, file in files.items()}
    return shrunk


def _jpeg(image: Image.Image, side: int) -> bytes:
    """A browser puts a JPEG into a PDF as it is, and any other format at ten times the size."""
    file = io.BytesIO()
    image.thumbnail((side, side))
    image.save(file, "JPEG", quality=72, optimize=True)
    return file.getvalue()
