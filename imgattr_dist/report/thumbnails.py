"""Small copies of images, as data URLs."""

import base64
import io
import logging
from collections.abc import Iterable

from PIL import Image

from imgattr_dist.imaging.formats import UnreadableImage
from imgattr_dist.imaging.sandbox import decode_safely
from imgattr_dist.storage.sampling import read_images

log = logging.getLogger(__name__)

_SIDE = 168


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def load_thumbnails(source: str, images: Iterable[str], side: int = _SIDE) -> dict[str, str]:
    """Those that can be had: a report is still worth having without them."""
    wanted, thumbnails = sorted(set(images)), {}
    for image, data in read_images(source, wanted):
        if thumbnail := _thumbnail(data, side):
            thumbnails[image] = thumbnail
    if len(thumbnails) < len(wanted):
        log.warning("%d images could not be read from %s for the report", len(wanted) - len(thumbnails), source)
    return thumbnails


def _thumbnail(data: bytes, side: int) -> str | None:
    try:
        image, file = Image.fromarray(decode_safely(data).rgb), io.BytesIO()
    except UnreadableImage:
        return None
    image.thumbnail((side, side))
    image.save(file, "WEBP", quality=65)
    return data_url(file.getvalue(), "image/webp")
