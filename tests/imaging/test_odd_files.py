import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from imgattr_dist.imaging.decode import decode
from tests.support.data import blotches, encoded
from tests.support.odd_files import HLG, PQ, SRGB, bt2020, cut_out, png_with_text, tagged, tiff_behind_thumbnail

SCENE = blotches(1)
LARGE = blotches(2, (1200, 900))


def gap(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(float) - second).mean()


@pytest.mark.parametrize(("level", "format"), [(255, "PNG"), (250, "PNG"), (255, "WEBP"), (255, "GIF")])
def test_white_cut_outs_keep_their_shapes(level, format):
    round, square = (decode(cut_out(shape, level, format)) for shape in ("ellipse", "rectangle"))
    assert (round.rgb[12, 22, 0], round.rgb[0, 0, 0]) == (128, 128) and square.rgb[12, 22, 0] >= 245
    assert "on grey" in round.warning


def test_a_cut_out_that_shows_on_white_stays_on_white():
    picture = decode(cut_out("ellipse", 230))
    assert (picture.rgb[0, 0, 0], picture.rgb[30, 45, 0], picture.warning) == (255, 230, None)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"nested": False}, {"bigtiff": True}, {"byteorder": ">"}], ids=str)
def test_a_tiff_is_measured_from_its_main_picture_and_not_its_thumbnail(options):
    picture = decode(tiff_behind_thumbnail(LARGE, **options))
    assert (picture.width, picture.height) == (1200, 900) and gap(picture.rgb, decode(encoded(LARGE)).rgb) == 0


@pytest.mark.parametrize(
    ("orientation", "own", "turns"), [(6, None, -1), (3, None, 2), (6, 6, -1), (6, 1, 0), (1, 8, 1)]
)
def test_the_thumbnail_s_orientation_holds_for_a_main_picture_that_has_none(orientation, own, turns):
    picture = decode(tiff_behind_thumbnail(LARGE, orientation=orientation, own_orientation=own))
    upright = np.rot90(LARGE, turns)
    assert (picture.height, picture.width) == upright.shape[:2]
    assert gap(picture.rgb, decode(encoded(upright)).rgb) < 0.5


def test_a_raw_file_is_measured_from_a_large_preview_or_not_at_all():
    picture = decode(tiff_behind_thumbnail(LARGE, raw=True, preview=(800, 600)))
    assert (picture.width, picture.height) == (1200, 900) and "preview" in picture.warning
    assert gap(picture.rgb, decode(encoded(LARGE)).rgb) < 1
    with pytest.raises(Exception, match=r"unsupported: .*raw file with a preview of only 160x120"):
        decode(tiff_behind_thumbnail(LARGE, raw=True))


@pytest.mark.parametrize(("orientation", "size"), [(6, (900, 1200)), (9, (1200, 900))])
def test_a_raw_file_s_size_turns_only_if_its_pixels_do(orientation, size):
    picture = decode(tiff_behind_thumbnail(LARGE, raw=True, preview=(800, 600), orientation=orientation))
    assert (picture.width, picture.height) == size


@pytest.mark.slow
def test_an_avif_of_over_half_the_most_pixels_is_read():
    picture = decode(encoded(Image.new("L", (15_000, 8_600), 90), "AVIF", speed=10, subsampling="4:0:0"))
    assert (picture.width, picture.height) == (15_000, 8_600) and np.abs(picture.rgb - 90.0).max() <= 2


def test_a_stale_pointer_does_no_harm_to_a_whole_first_picture():
    file = io.BytesIO()
    tifffile.imwrite(file, SCENE, extratags=[(331, "I", 1, 400, True)], metadata=None)
    data = file.getvalue().replace(b"\x4b\x01\x04\x00", b"\x4a\x01\x04\x00", 1)  # Tag 331 becomes SubIFDs.
    assert gap(decode(data).rgb, SCENE) == 0


def test_a_small_first_page_is_still_the_first_page():
    data = encoded(SCENE, "TIFF", save_all=True, append_images=[Image.fromarray(LARGE)])
    assert gap(decode(data).rgb, SCENE) == 0


@pytest.mark.parametrize("transfer", [PQ, HLG, SRGB])
@pytest.mark.parametrize("format", ["AVIF", "PNG"])
def test_wide_and_high_dynamic_range_colour_looks_as_it_did(transfer, format):
    data = bt2020(SCENE, transfer, format)
    assert gap(decode(data).rgb, SCENE) < 4 and gap(np.array(Image.open(io.BytesIO(data))), SCENE) > 12


def test_highlights_above_white_keep_their_order_and_leave_mid_tones_alone():
    ramp = np.tile(np.arange(256, dtype=np.uint8)[:, None], (8, 1, 3))
    levels = decode(bt2020(ramp, PQ, "PNG", gain=4)).rgb[0, :, 1].astype(int)
    assert levels[60] == pytest.approx(118, abs=2)  # Four times the light of level 60.
    assert levels[130] < levels[170] < levels[210] < levels[255] == 255


def test_a_colour_space_that_cannot_be_shown_is_refused():
    with pytest.raises(Exception, match="unsupported: a cinema colour space"):
        decode(tagged(SCENE, 10, 17))


@pytest.mark.slow
def test_a_png_may_hold_megabytes_of_text_but_not_without_limit():
    assert gap(decode(png_with_text(SCENE, 2)).rgb, SCENE) == 0
    with pytest.raises(Exception, match="too large: its text"):
        decode(png_with_text(SCENE, 300))
