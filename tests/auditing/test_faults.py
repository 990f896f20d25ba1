"""Each fault on real photos, from the file's bytes to its name, and the sound images that look like one."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from imgattr_dist.attributes.neural.supported import SIGLIP, SIGLIP_2
from imgattr_dist.attributes.registry import build_families
from imgattr_dist.auditing.faults import Inspection, Inspector, named
from imgattr_dist.extraction.unstored import measure_file
from imgattr_dist.options.thresholds import SIGNS
from tests.support import damage
from tests.support.damage import saved
from tests.support.data import encoded
from tests.support.photos import NAMES, photo


def faults(image, families=("quality",), model=SIGLIP, **thresholds):
    built = build_families(families, {"embedding": {"model": model}})
    row = measure_file(image if isinstance(image, bytes) else saved(image), built)
    return named(Inspector(built, thresholds).inspect(row).faults)[0].as_py()


def seeded():
    return np.random.default_rng(0)


def mosaic(across):
    """A large photo that is sharp at its own resolution."""
    whole = Image.new("RGB", (450 * across, 300 * across))
    for place in range(across**2):
        whole.paste(photo(NAMES[place % 5]), (place % across * 450, place // across * 300))
    return whole


DAMAGE = {
    "defocus": ("blurred", lambda image: damage.defocused(image, 4)),
    "shake": ("blurred", lambda image: damage.shaken(image, 15, seeded())),
    "padded blur": ("blurred", lambda image: ImageOps.pad(damage.blurred(image, 3), (500, 560), color="white")),
    "dim": ("dark", lambda image: damage.levelled(image, lambda level: level * 0.25)),
    "padded dim": (
        "dark",
        lambda image: ImageOps.pad(damage.levelled(image, lambda v: v / 5), (500, 500), color="white"),
    ),
    "broken off": ("blank", lambda image: saved(image)[:12_000] + b"\xff\xd9"),
    "burnt": ("overexposed", lambda image: damage.levelled(image, lambda level: level * 3)),
    "washed out": ("overexposed", lambda image: damage.levelled(image, lambda level: 153 + level * 0.4)),
    "thumbnail": ("small", lambda image: damage.shrunk(image, 100)),
    "enlarged": ("small", lambda image: damage.enlarged(image, 3, Image.Resampling.LANCZOS)),
    "pixelated": ("small", lambda image: damage.enlarged(image, 4, Image.Resampling.NEAREST)),
    "low quality": ("compressed", lambda image: saved(image, 12)),
    "low quality, then PNG": ("compressed", lambda image: encoded(damage.resaved(image, 8).crop((3, 5, 450, 300)))),
}


@pytest.mark.parametrize("kind", DAMAGE)
@pytest.mark.parametrize("name", ["coffee", "motorcycle"])
def test_damage_gets_its_own_name(name, kind):
    fault, make = DAMAGE[kind]
    assert set(faults(make(photo(name))).split(";")) - {"blurred" if kind == "enlarged" else ""} == {fault}


@pytest.mark.parametrize("name", NAMES)
def test_sound_photos_have_no_fault_on_white_on_cream_or_with_a_soft_background(name):
    on_white = damage.on_white(photo(name), seeded())
    on_cream = np.where(np.asarray(on_white).min(2, keepdims=True) == 255, np.uint8([255, 244, 220]), on_white)
    images = [photo(name), on_white, Image.fromarray(on_cream), damage.soft_background(photo(name), seeded())]
    assert [faults(image) for image in images] == [""] * 4


def test_a_pale_product_on_white_or_on_transparency_is_sound():
    product = damage.on_white(damage.levelled(photo("coffee"), lambda level: 180 + level / 4), seeded())
    cut_out = np.array(product.resize((900, 600)).convert("RGBA"))
    cut_out[cut_out.min(2) == 255] = 0
    assert (faults(product), faults(encoded(cut_out))) == ("", "")


@pytest.mark.parametrize("seed", range(4))
def test_an_empty_frame_is_blank_and_nothing_else(seed):
    assert faults(damage.blank((100, 80), np.random.default_rng(seed))) == "blank"
    assert faults(damage.placeholder((500, 400), np.random.default_rng(seed))) == "blank"


def test_a_model_who_is_cut_off_by_the_frame_on_mid_grey_is_no_broken_upload():
    studio = Image.new("RGB", (500, 500), "grey")
    studio.paste(photo("astronaut").resize((350, 350)), (75, 150))
    assert faults(studio) == ""


def test_a_thin_silver_product_and_a_grey_banner_are_no_placeholders():
    rows, columns = np.indices((500, 500)) - 250
    on_ring = np.abs(np.hypot(rows, columns) - 150) < 6
    ring = np.where(on_ring, 160 + 70 * np.sin(5 * np.arctan2(rows, columns)), 255).astype(np.uint8)
    banner = Image.new("RGB", (728, 90), "#333")
    ImageDraw.Draw(banner).text((40, 25), "Free delivery this week", "#eee", font_size=36)
    assert (faults(Image.fromarray(ring)), faults(banner)) == ("", "")


def test_faults_that_shrinking_hides_are_seen_at_full_size():
    large = mosaic(6)
    turned = Image.Exif()
    turned[0x0112] = 6
    assert faults(large) == ""
    assert faults(encoded(damage.blurred(large, 4.5), "JPEG", quality=90, exif=turned)) == "blurred"
    assert faults(damage.shrunk(damage.blurred(large, 4.5), 512)) == ""
    assert faults(damage.enlarged(large, 4)) == "small"
    assert faults(encoded(damage.resaved(large, 10), compress_level=1)) == "compressed"


def test_thresholds_move_the_line_either_way():
    dim = damage.levelled(photo("coffee"), lambda level: level * 0.3)
    assert (faults(dim), faults(dim, dark=0.2), faults(photo("coffee"), small=800)) == ("dark", "", "small")


@pytest.mark.slow
def test_a_stamp_is_shared_only_if_every_photo_of_the_set_seems_to_bear_it():
    readings = np.full((8, len(SIGNS)), np.nan, np.float32)
    readings[:, list(SIGNS).index("watermarked")] = [0.04, 0.06, np.nan, 0.0, 0.06, 0.03, 0.06, 0.15]
    shared = Inspection(readings, np.zeros(8, bool), {}).shared_stamps(np.arange(8), np.array([0, 3, 5]))
    assert np.flatnonzero(shared).tolist() == [0, 1, 5, 6]


@pytest.mark.parametrize("model", [SIGLIP, SIGLIP_2])
def test_watermarks_are_told_from_a_banner_s_own_text(model):
    image, families = photo("motorcycle"), ("quality", "embedding")
    marked = [damage.watermarked(image, style, 0.5, seeded()) for style in ("tiled", "centre")]
    sound = [image, damage.banner(image, seeded())]
    assert [faults(one, families, model) for one in marked + sound] == ["watermarked", "watermarked", "", ""]
