"""The default `train` on 100,000 labelled rows by 300 attributes, out of a made-up table of a million."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.common import record
from benchmarks.jobs import pick, timed
from tests.support.stores import image_names, made_store, write_sheet

ROWS, LABELLED, ATTRIBUTES, FACTORS = 1_000_000, 100_000, 300, 30


def make(folder):
    """Attributes share some factors, as real ones do. The score follows ten of them, and bends in another."""
    random, scores = np.random.default_rng(0), np.empty(ROWS)
    loadings = random.standard_normal((FACTORS, ATTRIBUTES), np.float32) / FACTORS**0.5

    def values(rows):
        block = random.standard_normal((len(rows), FACTORS), np.float32) @ loadings
        block += random.standard_normal(block.shape, np.float32)
        scores[rows] = block[:, :10].sum(1) / 3 + np.abs(block[:, 10]) + random.normal(size=len(rows))
        return block

    images = made_store(folder / "store", values, images=image_names(ROWS, np.arange(ROWS) % 20))
    rows = np.sort(random.choice(ROWS, LABELLED, replace=False))
    write_sheet(
        folder / "labels.csv", image=[Path(images[row]).name for row in rows], score=scores[rows], shoot=rows // 40
    )


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with ProcessPoolExecutor(1) as pool:
            pool.submit(make, folder).result()
        run = timed(
            "train", folder / "store", folder / "labels.csv", folder / "run", "--target", "score", "--group", "shoot"
        )
    models = {m["name"]: [m.get("pearson", m["accuracy"]), m.get("subsampled_to")] for m in run["models"]}
    record(
        "large_training",
        pick(run, "images", "attributes", "pearson", "model", "wall_seconds", "peak_mb") | {"models": models},
    )


if __name__ == "__main__":
    main()
