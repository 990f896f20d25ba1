"""A decoded image, with the views of it that families share."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from imgattr_dist.imaging.full_size import FullSize

View = TypeVar("View")

# Whole numbers are exact in single precision, so equal colours give equal greys on any processor.
_LUMA = (2125, 7154, 721)

# glibc gives freed memory back to the system, and faulting it in again for each picture costs as much as measuring.
# Dask starts its workers with the most eager setting of all, which this overrides.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
if _mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
    _mallopt(_M_MMAP_THRESHOLD, 24 * 2**20)
    _mallopt(_M_TRIM_THRESHOLD, 48 * 2**20)


@dataclass(eq=False)
class Picture:
    """Upright sRGB pixels, (rows, columns, 3), at most 512 on the long side.

    `width` and `height` are the upright original's. `mended` marks a file that the first release misread.
    `full_size` is there if it was asked for and the image was shrunk.
    Views are computed once and must not be written to.
    """

    rgb: NDArray[np.uint8]
    width: int
    height: int
    warning: str | None = None
    mended: bool = False
    jpeg_quality: float | None = None
    full_size: FullSize | None = field(default=None, repr=False)
    views: dict[Any, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, rgb: NDArray[np.uint8]) -> "Picture":
        """A picture that is its own original."""
        return cls(np.ascontiguousarray(rgb), rgb.shape[1], rgb.shape[0])

    @cached_property
    def planes(self) -> tuple[NDArray[np.uint8], ...]:
        """Red, green and blue, each contiguous."""
        return cv2.split(self.rgb)

    @cached_property
    def unit_rgb(self) -> NDArray[np.float32]:
        """RGB in 0..1."""
        return self.rgb * np.float32(1 / 255)

    @cached_property
    def grey(self) -> NDArray[np.float32]:
        """Luma in 0..1, with the Rec. 709 weights."""
        red, green, blue = self.planes
        grey = red * np.float32(_LUMA[0])
        grey += green * np.float32(_LUMA[1])
        grey += blue * np.float32(_LUMA[2])
        grey /= 255 * sum(_LUMA)
        return grey

    @cached_property
    def grey_bytes(self) -> NDArray[np.uint8]:
        """Luma rounded to 0..255."""
        return cv2.convertScaleAbs(self.grey, alpha=255)

    @cached_property
    def lab(self) -> NDArray[np.float32]:
        """CIE Lab under D65, (rows, columns, 3), with L in 0..100."""
        return cv2.cvtColor(self.unit_rgb, cv2.COLOR_RGB2Lab)


def shared_view(compute: Callable[[Picture], View]) -> Callable[[Picture], View]:
    """Make a function of a picture run once for each picture, however many families call it."""

    @wraps(compute)
    def view(picture: Picture) -> View:
        if compute not in picture.views:
            picture.views[compute] = compute(picture)
        return picture.views[compute]

    return view
