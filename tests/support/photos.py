"""Real photos that come with the libraries."""

from functools import cache

import skimage.data
from PIL import Image
from sklearn.datasets import load_sample_image

from tests.support.damage import shrunk

NAMES = ("astronaut", "chelsea", "coffee", "motorcycle", "china", "flower", "rocket", "hubble_deep_field")


@cache
def photo(name):
    """`flower` has a soft background, `rocket` stands at dusk, and `hubble_deep_field` is as dark as any night."""
    if name in ("china", "flower"):
        pixels = load_sample_image(f"{name}.jpg")
    else:
        pixels = skimage.data.stereo_motorcycle()[0] if name == "motorcycle" else getattr(skimage.data, name)()
    return shrunk(Image.fromarray(pixels), 500)
