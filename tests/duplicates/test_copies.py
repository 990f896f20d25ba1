import numpy as np
import pytest
from PIL import Image, ImageOps

from imgattr_dist.attributes.quality import MINIATURE_LENGTH, miniature
from imgattr_dist.duplicates.copies import find_copies
from imgattr_dist.duplicates.neighbours import Neighbours
from imgattr_dist.learning.data.groups import find_groups
from tests.support import damage
from tests.support.photos import NAMES, photo


def miniatures(images):
    return np.array([miniature(np.asarray(image)) for image in images])


def test_copies_survive_each_edit_and_all_together():
    random = np.random.default_rng(0)
    edits = [
        lambda image: damage.shrunk(image, 120),
        lambda image: damage.resaved(image, 30),
        ImageOps.mirror,
        lambda image: damage.cropped(image, 0.1, random),
        lambda image: damage.resaved(damage.shrunk(ImageOps.mirror(damage.cropped(image, 0.1, random)), 250), 60),
    ]
    originals = [photo(name) for name in NAMES[:7]]
    for edit in edits:
        groups = find_copies(miniatures([*originals, *map(edit, originals)]))
        assert groups.tolist() == [*range(7)] * 2


def test_one_product_in_other_colours_or_patterns_is_no_copy():
    fills = [Image.new("RGB", (500, 400), colour) for colour in ("#b03030", "#307030", "#565656", "#202020")]
    fills += [damage.levelled(photo(name).resize((500, 400)), lambda level: 90 + level / 4) for name in NAMES[:3]]
    products = [damage.on_white(fill, np.random.default_rng(0)) for fill in fills]
    assert len(set(find_copies(miniatures(products)))) == len(products)


def test_small_products_on_a_large_canvas_are_told_apart():
    canvases = [ImageOps.expand(damage.shrunk(photo(name), 50), 230, "white") for name in NAMES]
    assert len(set(find_copies(miniatures(canvases)))) == len(NAMES)


def test_a_large_group_is_found_whole_though_its_members_crowd_each_other():
    image = photo("coffee")
    sizes = [damage.shrunk(one, side) for one in (image, image.crop((40, 30, 500, 333))) for side in range(200, 215)]
    assert find_copies(miniatures([*sizes, photo("china")])).tolist() == [0] * 30 + [1]


@pytest.mark.parametrize("count", [0, 1, 3])
def test_images_with_no_miniature_stay_alone(count):
    assert find_copies(np.zeros((count, MINIATURE_LENGTH), np.uint8)).tolist() == list(range(count))


def test_train_keeps_a_cropped_copy_with_its_original():
    others = [photo(name) for name in NAMES if name not in ("coffee", "china")][:5]
    images = [photo("coffee"), photo("china"), damage.cropped(photo("coffee"), 0.15, np.random.default_rng(0))]
    assert find_groups([], [None] * 8, None, miniatures([*images, *others])).tolist() == [0, 1, 0, 2, 3, 4, 5, 6]


def test_a_shop_that_seems_all_copies_still_has_groups_to_fold():
    shirts = np.repeat(miniatures([photo("coffee")]), 40, axis=0)
    assert len(set(find_groups([], [None] * 40, None, shirts))) == 40


def test_the_index_for_many_rows_finds_planted_neighbours():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(12_000, 16))
    vectors[-500:] = vectors[:500] + random.normal(0, 0.05, (500, 16))
    left, right, _ = Neighbours(vectors).nearest(vectors, 2, reach=0.2)
    assert (np.abs(left - right) == 11_500).all() and len(left) >= 990
