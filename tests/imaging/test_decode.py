import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from imgattr_dist.imaging.decode import check_file, decode
from imgattr_dist.imaging.formats import MAX_BYTES, UnreadableImage
from tests.support.data import SHARED, blotches, encoded, needs_shared
from tests.support.profiles import ink_profile, wide_gamut_profile

FORMATS = SHARED / "data" / "formats"
SCENE = blotches(1)
RAMP = np.tile(np.arange(256), (4, 1))
WHITE = [255, 255, 255]


def gap(first, second):
    """The mean difference in levels."""
    assert np.shape(first) == np.shape(second)
    return np.abs(np.asarray(first, float) - second).mean()


def refusal(data):
    with pytest.raises(UnreadableImage) as caught:
        decode(data)
    return caught.value.reason


def colour_of(data):
    return decode(data).rgb[0, 0].tolist()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "AVIF"])
def test_every_format_gives_the_scene(format):
    picture = decode(encoded(SCENE, format))
    assert (picture.width, picture.height, picture.warning, picture.rgb.dtype) == (64, 48, None, np.uint8)
    assert gap(picture.rgb, SCENE) < 10


@pytest.mark.parametrize(
    ("size", "shape"), [((1, 1), (1, 1)), ((512, 3), (3, 512)), ((700, 2100), (512, 171)), ((5000, 1), (1, 512))]
)
@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_pictures_are_shrunk_but_never_enlarged(size, shape, format):
    picture = decode(encoded(Image.new("RGB", size, "teal"), format))
    assert (picture.rgb.shape, picture.width, picture.height) == ((*shape, 3), *size)


def test_a_jpeg_decoded_at_a_reduced_scale_equals_the_whole_one_shrunk():
    large = blotches(2, (2501, 1303))
    assert gap(decode(encoded(large, "JPEG", quality=95)).rgb, decode(encoded(large, "BMP")).rgb) < 1


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_orientation_is_applied_once(orientation, format):
    stored = Image.fromarray(SCENE)
    stored.getexif()[ExifTags.Base.Orientation] = orientation
    upright = ImageOps.exif_transpose(stored)
    picture = decode(encoded(SCENE, format, exif=stored.getexif()))
    assert (picture.width, picture.height) == upright.size
    assert gap(picture.rgb, upright) < 8


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_a_large_turned_picture_reports_its_upright_size(format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    picture = decode(encoded(Image.new("L", (2400, 600)), format, exif=exif))
    assert (picture.width, picture.height, picture.rgb.shape) == (600, 2400, (512, 128, 3))


def test_damaged_tags_leave_the_picture_as_stored():
    assert gap(decode(encoded(SCENE, "JPEG", exif=b"Exif\0\0not tags")).rgb, SCENE) < 8


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_a_wide_gamut_profile_is_converted(format):
    # sRGB's pure red is (234, 51, 35) in Display P3, give or take rounding.
    picture = decode(encoded(Image.new("RGB", (8, 8), (234, 51, 35)), format, icc_profile=wide_gamut_profile()))
    assert picture.rgb[0, 0].tolist() == pytest.approx([255, 0, 0], abs=6)
    assert picture.warning is None


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_cmyk_follows_its_profile_and_is_plainly_inverted_without_one(format):
    cyan = Image.new("CMYK", (8, 8), (255, 0, 0, 0))
    assert colour_of(encoded(cyan, format)) == [0, 255, 255]
    assert colour_of(encoded(cyan, format, icc_profile=ink_profile())) == pytest.approx([119] * 3, abs=2)


@pytest.mark.parametrize(
    "profile", [b"not a profile", wide_gamut_profile()[:150], ink_profile()], ids=["text", "cut", "cmyk"]
)
def test_an_unusable_profile_is_ignored_with_a_warning(profile):
    picture = decode(encoded(SCENE, icc_profile=profile))
    assert gap(picture.rgb, SCENE) == 0
    assert "profile" in picture.warning


@pytest.mark.parametrize(
    ("levels", "format"),
    [
        ((RAMP * 257).astype(np.uint16), "PNG"),
        ((RAMP * 257).astype(">u2"), "TIFF"),
        ((RAMP * 257).astype(np.int32), "TIFF"),
        ((RAMP / 255).astype(np.float32), "TIFF"),
        (RAMP.astype(np.float32), "TIFF"),
    ],
    ids=["16-bit PNG", "big-endian 16-bit", "32-bit", "float to 1", "float to 255"],
)
def test_deep_grey_is_scaled_and_not_clipped(levels, format):
    assert gap(decode(encoded(levels, format)).rgb, np.dstack([RAMP] * 3)) == 0


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
def test_16_bit_colour(suffix):
    assert gap(decode(cv2.imencode(suffix, SCENE[..., ::-1] * np.uint16(257))[1].tobytes()).rgb, SCENE) == 0


def test_floats_that_are_no_numbers_are_black():
    levels = np.array([[np.nan, np.inf, -1, 0.2, 1.1]], np.float32)
    assert decode(encoded(levels, "TIFF")).rgb[0, :, 0].tolist() == [0, 0, 0, 51, 255]


@pytest.mark.parametrize("mode", ["P", "1"])
def test_a_palette_is_expanded_before_shrinking(mode):
    chessboard = Image.fromarray((np.indices((1024, 64)).sum(axis=0) % 2 * 255).astype(np.uint8)).convert(mode)
    assert gap(decode(encoded(chessboard)).rgb, np.full((512, 32, 3), 127.5)) < 2


@pytest.mark.parametrize(
    ("mode", "colour", "options", "expected"),
    [
        ("RGBA", (200, 0, 0, 0), {}, WHITE),
        ("RGBA", (255, 0, 0, 102), {}, [255, 153, 153]),
        ("LA", (0, 51), {}, [204] * 3),
        ("RGB", (9, 8, 7), {"transparency": (9, 8, 7)}, WHITE),
        ("L", 9, {"transparency": 9}, WHITE),
        ("I;16", 900, {"transparency": 900}, WHITE),
        ("P", (200, 0, 0), {"transparency": 0}, WHITE),
        ("P", (200, 0, 0), {"transparency": 0, "format": "GIF"}, WHITE),
    ],
)
def test_transparency_shows_white(mode, colour, options, expected):
    assert colour_of(encoded(Image.new(mode, (4, 4), colour), **options)) == expected


def test_hidden_colour_does_not_bleed_when_shrinking():
    pixels = np.full((8, 1500, 4), 255, np.uint8)
    pixels[:, ::2] = (255, 0, 0, 0)
    assert decode(encoded(pixels)).rgb.min() >= 254


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "TIFF", "MPO", "AVIF"])
def test_an_animation_gives_its_first_frame(format):
    first, second = (Image.new("RGB", (16, 16), colour) for colour in ("red", "blue"))
    assert colour_of(encoded(first, format, save_all=True, append_images=[second])) == pytest.approx([255, 0, 0], abs=4)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "AVIF"])
@pytest.mark.parametrize("kept", [0.5, 0.05])
def test_a_truncated_file_is_corrupt(format, kept):
    data = encoded(SCENE, format)
    assert refusal(data[: int(len(data) * kept)]) == "corrupt"


def test_files_that_hold_no_picture():
    assert refusal(b"") == "empty"
    assert refusal(b"<html>Not found</html>") == refusal(encoded(SCENE, "EPS")) == "unsupported"


@pytest.mark.parametrize("side", [17_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    data = encoded(SCENE)
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    assert refusal(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]) == "too large"


def test_too_many_bytes_are_refused_before_reading():
    with pytest.raises(UnreadableImage, match="too large"):
        check_file(encoded(SCENE), MAX_BYTES + 1)


def shared(name):
    return decode((FORMATS / name).read_bytes())


@needs_shared
def test_the_eight_orientations_agree():
    first, *others = (shared(f"orientation/Landscape_{number}.jpg") for number in range(1, 9))
    for other in others:
        assert (other.width, other.height) == (first.width, first.height)
        assert gap(other.rgb, first.rgb) < 4  # Each shows its own number.


@needs_shared
@pytest.mark.parametrize(
    ("name", "twin", "tolerance"),
    [
        ("pillow/tiff_16bit_RGB.tiff", "pillow/tiff_16bit_RGB_target.png", 0),
        ("heif/RGB_8__128x128.heif", "heif/RGB_8__128x128.png", 3),
        *(
            (f"pillow/hopper{end}", "pillow/hopper.png", 8)
            for end in (".avif", ".bmp", ".gif", ".jpg", ".tif", ".webp", "_lzw.tif")
        ),
    ],
)
def test_files_of_one_picture_agree(name, twin, tolerance):
    assert gap(shared(name).rgb, shared(twin).rgb) <= tolerance


@needs_shared
def test_pngsuite_equals_opencvs_reading_on_white():
    paths = sorted((FORMATS / "pngsuite").glob("*.png"))
    assert paths
    for path in paths:
        stored = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        planes = np.atleast_3d(stored / np.iinfo(stored.dtype).max)
        alpha = planes[..., 3:] if planes.shape[2] == 4 else 1
        expected = 255 * (planes[..., 2::-1] * alpha + 1 - alpha) * np.ones(3)
        assert np.abs(shared(path).rgb - expected).max() < 2, path.name


@needs_shared
def test_every_shared_file_gives_a_picture_with_something_in_it():
    paths = [path for path in FORMATS.rglob("*") if path.is_file()]
    assert paths
    for path in paths:
        picture = shared(path)
        assert picture.warning is None, path.name
        assert np.ptp(picture.grey) > 0, path.name
        assert picture.width / picture.height == pytest.approx(picture.rgb.shape[1] / picture.rgb.shape[0], rel=0.01)


@needs_shared
def test_10_bit_heif():
    # This file stores the 8-bit files' gradient with rows and columns exchanged.
    assert gap(shared("heif/RGB_10__128x128.heif").rgb.swapaxes(0, 1), shared("heif/RGB_8__128x128.png").rgb) < 3


@needs_shared
def test_a_phones_heic_is_upright():
    picture = shared("heif/arrow.heic")
    assert (picture.width, picture.height) == (3024, 4032)
