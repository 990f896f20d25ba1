"""`demo`: the whole job on made-up images, whose scores follow edits that we know."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageEnhance, ImageFilter

from imgattr_dist.errors import InputError
from imgattr_dist.options import DemoOptions
from imgattr_dist.options.fields import command
from imgattr_dist.sheets.writer import csv_bytes
from imgattr_dist.storage.locations import normalise
from imgattr_dist.workflows.extract import extract
from imgattr_dist.workflows.score import score
from imgattr_dist.workflows.train import Run, train

# Those that lie inside the scikit-image package, so that nothing is downloaded.
_PHOTOS = ("astronaut.png", "chelsea.png", "coffee.png", "ihc.png", "motorcycle_left.png", "rocket.jpg")
_CROPS, _EDITS, _SIZE = 30, 2, (320, 256)
# What raises the score, and the attribute that should show it.
PLANTED = {"brighter": "light", "more saturated": "saturation_mean", "sharper": "wavelet_v1"}
NOTE = (
    "Synthetic demo. The scores are made up: they rise with brightness and saturation, fall with blur, and hold noise. "
    "They say nothing about what people like."
)


@dataclass(frozen=True)
class Demo:
    """`recovered` says for each planted edit whether its attribute was found, with the right sign."""

    run: Run
    recovered: dict[str, bool]


@command(DemoOptions)
def demo(options: DemoOptions) -> Demo:
    """Make the images in the folder `out`, then extract, train and score there."""
    if "://" in (url := normalise(options.out)):
        raise InputError("the demo needs a local folder")
    folder = Path(url)
    marker = folder / "SYNTHETIC.txt"
    if folder.exists() and not marker.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{options.out} already holds something else: give the demo a new or empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    marker.write_text(f"{NOTE}\n")
    (folder / "labels.csv").write_bytes(csv_bytes([["image", "score", "crop"], *make_images(folder / "images")]))
    store, progress = folder / "store", options.progress
    extract(folder / "images", store, families="pixel", engine="dask", progress=progress)
    run = train(
        store, folder / "labels.csv", folder / "run", target="score", group="crop", note=NOTE, progress=progress
    )
    score(folder / "run", store, folder / "scores.csv")
    effects = {finding.attribute.name: finding.effect for finding in run.findings}
    return Demo(run, {edit: bool(effects.get(attribute, 0) > 0) for edit, attribute in PLANTED.items()})


def make_images(folder: Path, seed: int = 0) -> list[tuple[str, float, str]]:
    """Write the images, and give each one's name, score and crop."""
    random, rows = np.random.default_rng(seed), []
    for name in _PHOTOS:
        photo, category = Image.open(Path(skimage.data.__file__).parent / name).convert("RGB"), Path(name).stem
        (folder / category).mkdir(parents=True, exist_ok=True)
        for number in range(_CROPS):
            crop = _crop(photo, random)
            for edit in range(_EDITS):
                brightness, saturation, blur = random.uniform(-1, 1, 3).tolist()
                image = ImageEnhance.Brightness(crop).enhance(0.9 + 0.45 * brightness)
                image = ImageEnhance.Color(image).enhance(1 + 0.9 * saturation)
                key = f"{category}/{number:02d}-{edit}.jpg"
                image.filter(ImageFilter.GaussianBlur(1.2 * (1 + blur))).save(folder / key, quality=92)
                rows.append(
                    (key, round(5 + brightness + saturation - blur + random.normal(0, 0.35), 2), f"{category}-{number}")
                )
    return rows


def _crop(photo: Image.Image, random: np.random.Generator) -> Image.Image:
    width = random.uniform(0.55, 1) * min(photo.width, photo.height * _SIZE[0] / _SIZE[1]) - 1
    height = width * _SIZE[1] / _SIZE[0]
    left, top = random.uniform(0, photo.width - width), random.uniform(0, photo.height - height)
    return photo.resize(_SIZE, box=(left, top, left + width, top + height))
