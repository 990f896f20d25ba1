"""`demo`: the whole job on made-up images, whose scores follow attributes that we know."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
from PIL import Image, ImageEnhance, ImageFilter
from scipy.stats import zscore

from imgattr_dist.errors import InputError
from imgattr_dist.learning.drivers.shapes import RISES
from imgattr_dist.options import DemoOptions
from imgattr_dist.options.fields import command
from imgattr_dist.sheets.writer import csv_bytes
from imgattr_dist.storage.locations import normalise
from imgattr_dist.workflows.extract import extract
from imgattr_dist.workflows.pick import pick
from imgattr_dist.workflows.score import score
from imgattr_dist.workflows.table import read_table
from imgattr_dist.workflows.train import Run, train

# Those that lie inside the scikit-image package, so that nothing is downloaded.
_PHOTOS = ("astronaut.png", "chelsea.png", "coffee.png", "ihc.png", "motorcycle_left.png", "rocket.jpg")
_CROPS, _EDITS, _SIZE = 30, 2, (320, 256)
# What raises the score, and the attribute that measures it.
PLANTED = {"brighter": "light", "more saturated": "saturation_mean", "sharper": "sharpness"}
NOTE = (
    "Synthetic demo. The scores are made up: they rise with brightness, saturation and sharpness, and hold noise. "
    "They say nothing about what people like."
)


@dataclass(frozen=True)
class Demo:
    """`recovered` says for each planted edit whether its attribute is a rising driver, or an alternative to one.

    `cover` has the rows of `pick` for the first crop, whose edits stand for the photos of a listing.
    """

    run: Run
    recovered: dict[str, bool]
    cover: list[dict[str, Any]]


@command(DemoOptions)
def demo(options: DemoOptions) -> Demo:
    """Make the images in the folder `out`, then extract, train, score and pick there."""
    if "://" in (url := normalise(options.out)):
        raise InputError("the demo needs a local folder")
    folder = Path(url)
    marker = folder / "SYNTHETIC.txt"
    if folder.exists() and not marker.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{options.out} already holds something else: give the demo a new or empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    marker.write_text(f"{NOTE}\n")
    crops = make_images(folder / "images")
    store = folder / "store"
    progress = options.progress
    extract(folder / "images", store, families="pixel,composition,quality", engine="dask", progress=progress)
    (folder / "labels.csv").write_bytes(csv_bytes(_labels(store, crops)))
    run = train(
        store, folder / "labels.csv", folder / "run", target="score", group="crop", note=NOTE, progress=progress
    )
    score(folder / "run", store, folder / "scores.csv")
    covers = pick(folder / "run", store, folder / "covers.csv", sheet=folder / "labels.csv", within="crop")
    rising = {name for one in run.drivers if one.shape == RISES for name in (one.attribute, *one.alternatives)}
    return Demo(run, {edit: attribute in rising for edit, attribute in PLANTED.items()}, covers[:_EDITS].to_pylist())


def _labels(store: Path, crops: dict[str, str], seed: int = 0) -> list[Sequence[object]]:
    table = read_table(store).sort_by("image")
    causes = np.column_stack([table[attribute].to_numpy() for attribute in PLANTED.values()])
    scores = 5 + 0.6 * zscore(causes).sum(1) + np.random.default_rng(seed).normal(0, 0.35, len(table))
    images = table["image"].to_pylist()
    return [("image", "score", "crop"), *zip(images, scores.round(2), map(crops.get, images), strict=True)]


def make_images(folder: Path, seed: int = 0) -> dict[str, str]:
    """Write edited crops of a few photos, and give each image's crop."""
    random = np.random.default_rng(seed)
    crops = {}
    for name in _PHOTOS:
        photo = Image.open(Path(skimage.data.__file__).parent / name).convert("RGB")
        category = Path(name).stem
        (folder / category).mkdir(parents=True, exist_ok=True)
        for number in range(_CROPS):
            crop = _crop(photo, random)
            for edit in range(_EDITS):
                brightness, saturation, blur = random.uniform(-1, 1, 3).tolist()
                image = ImageEnhance.Brightness(crop).enhance(0.9 + 0.45 * brightness)
                image = ImageEnhance.Color(image).enhance(1 + 0.9 * saturation)
                key = f"{category}/{number:02d}-{edit}.jpg"
                image.filter(ImageFilter.GaussianBlur(1.2 * (1 + blur))).save(folder / key, quality=92)
                crops[key] = f"{category}-{number}"
    return crops


def _crop(photo: Image.Image, random: np.random.Generator) -> Image.Image:
    width = random.uniform(0.55, 1) * min(photo.width, photo.height * _SIZE[0] / _SIZE[1]) - 1
    height = width * _SIZE[1] / _SIZE[0]
    left, top = random.uniform(0, photo.width - width), random.uniform(0, photo.height - height)
    return photo.resize(_SIZE, box=(left, top, left + width, top + height))
