"""Which files are images, and the limits on them."""

import re

MAX_BYTES = 256 * 2**20
MAX_PIXELS = 256_000_000
HEAD_BYTES = 64
# Pictures are shrunk to this many pixels on the long side.
SIDE = 512

_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|II[*+]\0|MM\0[*+]|BM.{12}[\x0c-\x7c]\0\0\0"
    rb"|....ftyp(avi[fs]|he[iv][cxms]|m[is]f1)",
    re.DOTALL,
)
_IMAGE_NAME = re.compile(
    r"\.(jpe?g|jpe|jfif|mpo|a?png|webp|tiff?|gif|bmp|avif|hei[cf]|hif|jxl|jp2|svg|psd|eps)$", re.IGNORECASE
)
_APPLE_DOUBLE = b"\x00\x05\x16\x07"


class UnreadableImage(Exception):
    """A file gives no picture. `reason` is a row's `status`, `detail` its `error`."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"


def has_image_signature(head: bytes) -> bool:
    """Whether a file's first `HEAD_BYTES` are those of a format that can be decoded."""
    return _SIGNATURE.match(head) is not None


def is_meant_as_image(name: str, head: bytes) -> bool:
    """Whether a file deserves a row: it is an image, or it is named as one and so is a broken one.

    The `._photo.jpg` files that macOS leaves beside photos are named as images but never meant as such.
    """
    return has_image_signature(head) or (bool(_IMAGE_NAME.search(name)) and not head.startswith(_APPLE_DOUBLE))
