"""The one recipe that turns a file's bytes into the picture that a person sees."""

import io
import warnings
from functools import lru_cache

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageCms, PngImagePlugin, UnidentifiedImageError

from imgattr_dist.imaging.code_points import CodePoints, code_points_of, to_srgb
from imgattr_dist.imaging.formats import HEAD_BYTES, MAX_BYTES, MAX_PIXELS, SIDE, UnreadableImage, has_image_signature
from imgattr_dist.imaging.full_size import FullSize, grey_of, grey_of_jpeg, jpeg_quality
from imgattr_dist.imaging.picture import Picture
from imgattr_dist.imaging.shrinking import SHRINK_GAP, shrunk
from imgattr_dist.imaging.tiff import main_picture

# Part of every family's version: raise it whenever ordinary files would give other pixels.
RECIPE = 1
# Raise this instead for a mend that concerns few files, and tell `extraction.review` how to find them.
MENDS = 1
# Light shapes on transparency: on white no level is darker than this, and opacity varies by at least this.
NEAR_WHITE, _SHAPE_OPACITY = 245, 32

pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False, decode_threads=1)
# Pillow's own guard would refuse a 200-megapixel phone photo. It allows an AVIF only half of this number.
Image.MAX_IMAGE_PIXELS = 2 * MAX_PIXELS
# Editors keep megabytes of history in a PNG's text, and Pillow would stop at one.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY = MAX_BYTES

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "AVIF", "HEIF")
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# In these orientations, width and height change places.
_SIDEWAYS = (5, 6, 7, 8)


def check_file(head: bytes, size: int) -> None:
    """Refuse a file that its first bytes and its size already rule out."""
    if size == 0:
        raise UnreadableImage("empty", "the file has no bytes")
    if not has_image_signature(head):
        raise UnreadableImage("unsupported", "the content is not JPEG, PNG, WebP, TIFF, GIF, BMP, AVIF or HEIC")
    if size > MAX_BYTES:
        raise UnreadableImage("too large", f"{size:,} bytes; the limit is {MAX_BYTES:,}")


def decode(data: bytes, *, at_full_size: bool = False) -> Picture:
    """The first frame: upright, in sRGB, on white, shrunk (never enlarged) to `SIDE` on the long side."""
    check_file(data[:HEAD_BYTES], len(data))
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            return _decode_file(image, data, at_full_size)
    except UnreadableImage:
        raise
    except Image.DecompressionBombError as error:
        raise UnreadableImage("too large", f"the limit is {MAX_PIXELS:,} pixels") from error
    except MemoryError as error:
        raise UnreadableImage("too large", "decoding needs more memory than is allowed") from error
    except UnidentifiedImageError as error:
        raise UnreadableImage("corrupt", "the header cannot be read") from error
    except Exception as error:  # Decoders raise every kind of exception on damaged input.
        if "MAX_TEXT" in str(error):
            raise UnreadableImage("too large", f"its text unpacks to more than {MAX_BYTES:,} bytes") from error
        raise UnreadableImage("corrupt", f"{type(error).__name__}: {error}") from error


def _decode_file(first: Image.Image, data: bytes, at_full_size: bool) -> Picture:
    main = main_picture(first, data)
    if main is None:
        return _decode_frame(first, data, code_points_of(first, data), at_full_size)
    with Image.open(io.BytesIO(main.data), formats=("TIFF",)) as image:
        # The first picture carries the tags that hold for all.
        if profile := first.info.get("icc_profile"):
            image.info.setdefault("icc_profile", profile)
        inherited = None if ExifTags.Base.Orientation in image.getexif() else _orientation(first)
        turned = (inherited or _orientation(image)) in _SIDEWAYS
        picture = _decode_frame(image, main.data, None, at_full_size, inherited)
    if main.raw_size:
        picture.width, picture.height = main.raw_size[::-1] if turned else main.raw_size
        picture.warning = "a camera's raw file, measured from its preview"
    picture.mended = True
    return picture


def _decode_frame(
    image: Image.Image, data: bytes, points: CodePoints | None, at_full_size: bool, orientation: int | None = None
) -> Picture:
    """`orientation` is for a frame that has none of its own."""
    width, height = image.size
    if width * height > MAX_PIXELS:
        raise UnreadableImage("too large", f"{width}x{height} pixels; the limit is {MAX_PIXELS:,}")
    columns, rows = _fitted(width, height)
    drafted = image.draft(None, (columns * SHRINK_GAP, rows * SHRINK_GAP))
    image.load()
    if not drafted:
        width, height = image.size  # Loading turns a TIFF upright.
    orientation, profile = orientation or _orientation(image), image.info.get("icc_profile")

    quality = jpeg_quality(image)  # A converted image has no tables.
    image = _eight_bit(image)
    full_size = None
    if at_full_size and max(width, height) > SIDE:
        full_size = FullSize.of(grey_of(image) if image.size == (width, height) else grey_of_jpeg(data))
    if (size := _fitted(width, height)) != image.size:
        image = shrunk(image, size, drafted[1][2:] if drafted else image.size)
    alpha = image.getchannel("A") if image.mode in ("LA", "RGBA") else None
    warning, on_grey = None, False
    if points:
        image = to_srgb(image, points)
    else:
        image, warning = _by_profile(image, profile)
    if alpha is not None:
        image, on_grey = _flattened(image, alpha)
    if on_grey:
        warning = "white on transparency, so measured on grey"
    if orientation in _TO_UPRIGHT:
        image = image.transpose(_TO_UPRIGHT[orientation])
        if orientation in _SIDEWAYS:
            width, height = height, width
    mended = on_grey or points is not None
    return Picture(np.array(image), width, height, warning, mended, quality, full_size)


def _fitted(width: int, height: int) -> tuple[int, int]:
    scale = min(1, SIDE / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Viewers show a photo with damaged tags as it is stored.
        return 1


def _eight_bit(image: Image.Image) -> Image.Image:
    """The image in one of the modes L, LA, RGB, RGBA and CMYK."""
    if image.mode.startswith(("I", "F")):
        return _deep_grey(image)
    if image.mode == "CMYK":
        return image
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    mode += "A" if image.has_transparency_data else ""
    return image if image.mode == mode else image.convert(mode)


def _deep_grey(image: Image.Image) -> Image.Image:
    """Scale 16-bit, 32-bit and float grey, which Pillow would clip."""
    stored = np.asarray(image)
    levels = np.nan_to_num(stored.astype(np.float32), copy=False, posinf=0, neginf=0)
    if image.mode.startswith("I;16"):
        bits = getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, (16,))[0]
        white = 2.0**bits - 1
    else:
        # These types have no fixed white. The margin admits the overshoot that filters leave.
        peak = float(levels.max())
        white = next((level for level in (1.0, 255.0, 65535.0) if peak <= 1.5 * level), peak)
    levels *= 255 / white
    if "transparency" in image.info:
        levels[stored == image.info["transparency"]] = 255
    return Image.fromarray(levels.round(out=levels).clip(0, 255, out=levels).astype(np.uint8))


def _flattened(image: Image.Image, alpha: Image.Image) -> tuple[Image.Image, bool]:
    """The picture on white, or on grey if its shape would vanish there; and whether it would."""
    on_white = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    if np.ptp(np.asarray(alpha)) < _SHAPE_OPACITY or np.asarray(on_white).min() < NEAR_WHITE:
        return on_white, False
    return Image.composite(image, Image.new("RGB", image.size, "grey"), alpha), True


def _by_profile(image: Image.Image, profile: bytes | None) -> tuple[Image.Image, str | None]:
    """The colours in sRGB, without transparency, and a warning if the profile had to be ignored."""
    warning = None
    if image.mode in ("LA", "RGBA"):
        image = image.convert(image.mode[:-1])
    try:
        if profile and (transform := _profile_transform(profile, image.mode)):
            image = transform.apply(image)
    except (ImageCms.PyCMSError, OSError, TypeError):
        warning = "the colour profile is unusable and was ignored"
    if image.mode != "RGB":
        image = image.convert("RGB")
    return image, warning


@lru_cache(maxsize=16)
def _profile_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """The transform from a profile to sRGB, or None when the profile is sRGB under another name."""
    transform = ImageCms.buildTransform(
        ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB"), mode, "RGB"
    )
    if mode == "RGB":
        cube = (np.indices((6, 6, 6)).reshape(3, 1, -1).transpose(1, 2, 0) * 51).astype(np.uint8)
        if np.abs(np.asarray(transform.apply(Image.fromarray(cube)), dtype=int) - cube).max() <= 2:
            return None
    return transform
