"""Made-up scenes with simulated clicks: several discs, of which the clicked one decides the class."""

import numpy as np
from PIL import Image, ImageDraw

from tests.support.data import blotches
from tests.support.stores import write_sheet

COLOURS = {"red": (210, 40, 40), "green": (40, 170, 60), "blue": (40, 70, 210)}
SIDE = 150


def write_scenes(folder, count, seed=0):
    """Write images/, labels.csv and points.csv, and give the classes. One click in five strays."""
    random, names, clicks = np.random.default_rng(seed), list(COLOURS), []
    (folder / "images").mkdir(parents=True, exist_ok=True)
    images, classes = [f"{number:04d}.png" for number in range(count)], np.resize(names, count)
    for number, (image, name) in enumerate(zip(images, classes, strict=True)):
        scene = Image.fromarray(blotches(seed + number, (SIDE, SIDE))).convert("L").convert("RGB")
        cells = random.permutation(9)[:4]
        centres = (np.column_stack([cells % 3, cells // 3]) + 0.5) / 3 + random.uniform(-0.05, 0.05, (4, 2))
        for centre, colour in zip(centres, [name, *random.choice(names, 3)], strict=True):
            ImageDraw.Draw(scene).circle(tuple(centre * SIDE), random.uniform(14, 22), COLOURS[colour])
        scene.save(folder / "images" / image)
        for viewer, order in np.ndindex(3, 5):
            point = random.random(2) if random.random() < 0.2 else random.normal(centres[0], 0.05).clip(0, 1)
            clicks.append((image, viewer, order + 1, *point))
    write_sheet(folder / "labels.csv", image=images, object=classes)
    write_sheet(
        folder / "points.csv",
        **dict(zip(("image", "viewer", "order", "x", "y"), zip(*clicks, strict=True), strict=True)),
    )
    return classes
