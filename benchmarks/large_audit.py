"""The audit of a million rows, among which copies are planted."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from benchmarks.common import DATA, record
from benchmarks.jobs import pick, timed
from benchmarks.neural_support import kept, table_of
from imgattr_dist.attributes import quality
from tests.support import damage
from tests.support.stores import image_names, made_store

ROWS, COPIES, CATEGORIES, SIDE, CHUNK = 1_000_000, 20_000, 200, 96, 10_000
SETS = ("oasis", "voc", "houses", "savoias", "osie")
EDITS = {
    "resized": lambda photo, random: damage.shrunk(photo, 200),
    "saved again": lambda photo, random: damage.resaved(photo, 40),
    "mirrored": lambda photo, random: ImageOps.mirror(photo),
    "cropped by up to 15%": lambda photo, random: damage.cropped(photo, random.uniform(0.02, 0.15), random),
    "all four": lambda photo, random: damage.resaved(
        damage.shrunk(ImageOps.mirror(damage.cropped(photo, random.uniform(0.02, 0.15), random)), 200), 60
    ),
}


@cache
def photos():
    cv2.setNumThreads(1)
    paths = [path for name in SETS for path in sorted((DATA / name / "images").rglob("*.jpg"))]
    return [np.asarray(Image.open(path).convert("RGB").resize((160, 160), Image.Resampling.BOX)) for path in paths]


def made_photo(row):
    """Half of one real photo beside half of another, each turned and cropped. A quarter are cut out on white."""
    random = np.random.default_rng(row)

    def piece():
        turn = cv2.getRotationMatrix2D(random.uniform(60, 100, 2), random.normal(0, 15), random.uniform(0.7, 1.2))
        turn[:, 2] -= 32
        return cv2.warpAffine(
            photos()[random.integers(len(photos()))], turn, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT
        )

    photo, seam = piece(), random.integers(SIDE // 3, 2 * SIDE // 3)
    half = np.s_[seam:] if random.random() < 0.5 else np.s_[:, seam:]
    photo[half] = piece()[half]
    if row % 4 == 0:
        outline = (np.full(2, SIDE / 2), random.uniform(0.5, 0.85, 2) * SIDE, random.uniform(0, 180))
        photo[cv2.ellipse(np.zeros((SIDE, SIDE), np.uint8), outline, 1, -1) == 0] = 255
    return photo


def miniature_of(row):
    """The last `COPIES` rows are copies of the first."""
    if (original := row - (ROWS - COPIES)) < 0:
        return quality.miniature(made_photo(row))
    photo = Image.fromarray(made_photo(original)).resize((4 * SIDE, 4 * SIDE), Image.Resampling.NEAREST)
    edit = list(EDITS.values())[original % len(EDITS)]
    return quality.miniature(np.asarray(edit(photo, np.random.default_rng(row))))


def all_miniatures():
    with ProcessPoolExecutor() as pool:
        return np.array(list(pool.map(miniature_of, range(ROWS), chunksize=CHUNK)))


def make(store):
    """The other columns, the embedding among them, are those of real photos, over and over."""
    miniatures, real = kept(f"miniatures-{ROWS}-{quality.family().version}", all_miniatures), table_of("oasis")
    measures = real[[column.name for column in quality.COLUMNS[:-1]]].to_numpy()
    embeddings = np.stack([np.frombuffer(cell, "<f2") for cell in real.embedding])
    blocks = {
        "quality": lambda rows: np.hstack([measures[rows % len(real)], miniatures[rows]]),
        "embedding": lambda rows: embeddings[rows % len(real)],
    }
    made_store(store, real=blocks, images=image_names(ROWS, np.random.default_rng(0).integers(CATEGORIES, size=ROWS)))


def main():
    with tempfile.TemporaryDirectory() as scratch:
        with ProcessPoolExecutor(1) as pool:
            pool.submit(make, Path(scratch, "store")).result()
        figures = timed("audit", f"{scratch}/store", f"{scratch}/audit")
        found = pd.read_csv(f"{scratch}/audit/audit.csv", usecols=["image", "duplicate_group"])
    groups = found.set_index(found.image.str[-11:-4].astype(int)).duplicate_group.sort_index().to_numpy()
    together = groups[:COPIES] == groups[-COPIES:]
    record(
        "large_audit",
        pick(figures, "images", "wall_seconds", "peak_mb")
        | {
            "found": together.mean(),
            "by_edit": {name: together[place :: len(EDITS)].mean() for place, name in enumerate(EDITS)},
            "others_in_a_group": int(np.isfinite(groups[COPIES:-COPIES]).sum()),
        },
    )


if __name__ == "__main__":
    main()
