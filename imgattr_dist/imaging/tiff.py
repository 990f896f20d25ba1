"""TIFF files whose first picture is only a thumbnail, as those of scanners and cameras are."""

import io
from typing import NamedTuple

import tifffile
from PIL import ExifTags, Image

from imgattr_dist.imaging.formats import SIDE, UnreadableImage

_REDUCED = 1
_SENSOR_DATA = (tifffile.PHOTOMETRIC.CFA, tifffile.PHOTOMETRIC.LINEAR_RAW)
_MOST_PAGES = 64


class MainPicture(NamedTuple):
    """`data` is the file, changed to start at that picture. `raw_size` is the sensor's, if this is its preview."""

    data: bytes
    raw_size: tuple[int, int] | None


def main_picture(first: Image.Image, data: bytes) -> MainPicture | None:
    """None where the `first` picture is the main one."""
    tags = getattr(first, "tag_v2", {})
    is_thumbnail = tags.get(ExifTags.Base.NewSubfileType, 0) & _REDUCED or tags.get(ExifTags.Base.SubfileType) == 2
    if not is_thumbnail and ExifTags.Base.SubIFDs not in tags:
        return None
    try:
        return _largest(data, is_thumbnail=bool(is_thumbnail))
    except UnreadableImage:
        raise
    except Exception:  # Editors leave stale pointers behind, which do no harm to a whole first picture.
        if is_thumbnail:
            raise
        return None


def _largest(data: bytes, *, is_thumbnail: bool) -> MainPicture | None:
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        # After a whole first page come other pages, not other sizes of it.
        tops = file.pages[: _MOST_PAGES if is_thumbnail else 1]
        pages = [page.aspage() for top in tops for page in (top, *(top.pages or ()))]
        shown = [page for page in pages if not page.is_mask and page.photometric not in _SENSOR_DATA]
        raw = max((page for page in pages if page.photometric in _SENSOR_DATA), key=_pixels, default=None)
        whole = [page for page in shown if not page.is_reduced and _pixels(page) > _pixels(pages[0])]
        best = whole[0] if whole else max(shown, key=_pixels)
        is_preview = raw is not None and not whole and _pixels(raw) > _pixels(best)
        if best is pages[0] and not is_preview:
            return None
        start = file.tiff.offsetsize  # The header ends in the first picture's offset.
        offset = best.offset.to_bytes(start, "little" if file.byteorder == "<" else "big")
    raw_size = (raw.imagewidth, raw.imagelength) if raw and is_preview else None
    if raw_size and max(best.imagewidth, best.imagelength) < min(SIDE, max(raw_size)):
        size = f"{best.imagewidth}x{best.imagelength}"
        raise UnreadableImage("unsupported", f"a camera's raw file with a preview of only {size}; export it as JPEG")
    return MainPicture(data[:start] + offset + data[2 * start :], raw_size)


def _pixels(page: tifffile.TiffPage) -> int:
    return page.imagewidth * page.imagelength
