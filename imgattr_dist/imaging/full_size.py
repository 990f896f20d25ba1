"""What is kept of an image's own resolution, for the faults that shrinking hides."""

import io
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from imgattr_dist.imaging.formats import SIDE

_LINES, _LINE_LENGTH = 96, 2048
# The nine coarsest steps of the brightness table that JPEG's standard suggests, which is quality 50, add up to this.
# The finer ones reach their cap at low qualities.
_STANDARD_STEPS = 118


class FullSize(NamedTuple):
    """Grey levels, as the file stores them: not turned upright.

    `close_up` is the whole image at a size halfway, as a ratio, between its own and `SIDE`. `rows` and `columns` are
    evenly spaced lines of its own pixels, one line to a row.
    """

    close_up: NDArray[np.uint8]
    rows: NDArray[np.uint8]
    columns: NDArray[np.uint8]

    @classmethod
    def of(cls, grey: NDArray[np.uint8]) -> "FullSize":
        scale = min(1, (SIDE / max(grey.shape)) ** 0.5)
        size = [max(1, round(side * scale)) for side in grey.shape[::-1]]
        return cls(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), _lines(grey), _lines(grey.T))


def _lines(grey: NDArray[np.uint8]) -> NDArray[np.uint8]:
    count, length = grey.shape
    start = max(0, (length - _LINE_LENGTH) // 2)
    chosen = np.linspace(0, count - 1, min(count, _LINES)).astype(int)
    return np.ascontiguousarray(grey[chosen, start : start + _LINE_LENGTH])


def grey_of(image: Image.Image) -> NDArray[np.uint8]:
    """Of an 8-bit image, on white."""
    grey = image if image.mode == "L" else image.convert("L")
    if image.mode in ("LA", "RGBA"):
        grey = Image.composite(grey, Image.new("L", image.size, "white"), image.getchannel("A"))
    return np.asarray(grey)


def grey_of_jpeg(data: bytes) -> NDArray[np.uint8]:
    """Decodes the brightness alone, which takes a quarter of the memory."""
    with Image.open(io.BytesIO(data), formats=("JPEG",)) as image:
        image.draft("L", image.size)
        return grey_of(image)


def jpeg_quality(image: Image.Image) -> float | None:
    """The setting, 1 to 100, at which the usual encoder rounds brightness as coarsely as this file does."""
    tables = getattr(image, "quantization", None)
    if not tables:
        return None
    percent = 100 * int(np.reshape(tables[min(tables)], (8, 8))[:3, :3].sum()) / _STANDARD_STEPS
    return 100 - percent / 2 if percent <= 100 else 5000 / percent
