import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageEnhance, ImageOps

from imgattr_dist.imaging.decode import decode
from imgattr_dist.imaging.fingerprint import perceptual_hash
from imgattr_dist.learning.data.groups import find_groups
from tests.support.data import blotches, encoded


def hash_of(image, **options):
    return perceptual_hash(decode(encoded(image, "JPEG", **options)))


def test_copies_of_a_photo_share_a_group_and_other_images_do_not():
    photo = Image.fromarray(skimage.data.astronaut())
    copies = [photo, photo.resize((200, 200)), ImageOps.mirror(photo), ImageEnhance.Brightness(photo).enhance(0.8)]
    hashes = [hash_of(copy, quality=40) for copy in [*copies, photo.crop((8, 8, 504, 504))]]
    flat = [hash_of(Image.new("RGB", (40, 40), colour)) for colour in ("red", "blue")]
    groups = find_groups([], hashes + flat + [hash_of(blotches(seed)) for seed in range(30)], None)
    assert len(set(groups[:5])) == 1 and len(set(groups)) == 33


def test_every_pair_within_eight_bits_is_found():
    random = np.random.default_rng(0)
    originals = [int(value) for value in random.integers(0, 2**64, 300, dtype=np.uint64)]
    changed = [
        value ^ sum(1 << int(bit) for bit in random.choice(64, 8 + row % 2, replace=False))
        for row, value in enumerate(originals)
    ]
    groups = find_groups([], [f"{value:016x}" for value in originals + changed], None)
    assert (groups[:300] == groups[300:]).tolist() == [True, False] * 150


def test_a_long_chain_of_likeness_is_not_one_photo():
    chain = [f"{(1 << 3 * step) - 1:016x}" for step in range(21)]
    assert len(set(find_groups([], chain, None))) == 21


@pytest.mark.parametrize("trouble", ["a large group", "a long chain"])
def test_twins_stay_together_whatever_the_other_images_are_like(trouble):
    random = np.random.default_rng(0)
    hashes = [int(value) for value in random.integers(0, 2**64, 200, dtype=np.uint64)]
    hashes[30:60] = [value ^ 0b1111111 for value in hashes[:30]]
    links = []
    if trouble == "a large group":
        links = [(np.arange(140, 200), np.zeros(60))]
        hashes[139] = hashes[140] ^ 1
    else:
        hashes[136:] = [(1 << step) - 1 for step in range(64)]
    groups = find_groups(links, [f"{value:016x}" for value in hashes], None)
    assert (groups[:30] == groups[30:60]).all()
    assert (groups[139] == groups[140]) == (trouble == "a large group")


def test_large_groups_that_touch_part_again_and_keep_their_twins():
    hashes = [int(value) for value in np.random.default_rng(0).integers(0, 2**64, 200, dtype=np.uint64)]
    hashes[120:130] = [value ^ 0b111 for value in hashes[1:11]]
    hashes[60] = hashes[0] ^ 0b111
    groups = find_groups([(np.arange(120), np.arange(120) // 60)], [f"{value:016x}" for value in hashes], None)
    assert groups[0] != groups[60] and (groups[120:130] == groups[0]).all()


@pytest.mark.parametrize("rows", [50, 5000])
def test_close_embeddings_and_links_join_groups(rows):
    vectors = np.random.default_rng(0).normal(size=(rows, 64))
    vectors[1] = vectors[0] + 0.05 * vectors[1]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    groups = find_groups([(np.array([1, 2]), np.array([7, 7]))], [None] * rows, vectors.astype(np.float16))
    assert len(set(groups[:3])) == 1 and len(set(groups)) == rows - 2
