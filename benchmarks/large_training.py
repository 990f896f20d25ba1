"""The default `train` on OASIS and on 100,000 labelled rows, beside the first release on the same tables."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.common import DATA, record, store_of
from benchmarks.jobs import pick, released_source, timed
from benchmarks.neural_support import concepts_of, table_of
from imgattr_dist.attributes.quality import MINIATURE
from imgattr_dist.attributes.registry import ALIASES, build_families
from imgattr_dist.duplicates.copies import miniatures_of
from tests.support.stores import image_names, made_store, write_sheet

ROWS, CATEGORIES, SHOOT = 100_000, 20, 4
SLOPES, PEAK, THING = ("colourfulness", "sharpness"), "light", "concept_dog"


def made_attributes(rows, random, sets=("oasis", "voc", "houses", "savoias", "movies"), first=None):
    """Each row is a real image's, with a share of another's and some noise, so that no two are near-duplicates.

    Gives the families' blocks for `made_store`, and the same as named columns. Rows that share a number in `first`
    share the larger part.
    """
    real = pd.concat([table_of(name) for name in sets])
    one, other = random.integers(len(real), size=(2, rows))
    one = one if first is None else one[first]

    def mixed(values, noise):
        values = values.astype(np.float32)
        return 0.75 * values[one] + 0.25 * values[other] + noise * random.standard_normal((rows, values.shape[1]))

    embeddings = mixed(np.stack([np.frombuffer(cell, "<f2") for cell in real.embedding]), 0.01)
    blocks = {"embedding": (embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)).astype(np.float32)}
    columns = concepts_of(blocks["embedding"])
    blocks["concepts"] = columns.to_numpy()
    for family in (f for f in build_families(ALIASES["default"]) if f.name not in blocks):
        own = real[[column.name for column in family.columns if not column.length]]
        blocks[family.name] = mixed(own.to_numpy(), 0.2 * own.std().to_numpy()).astype(np.float32)
        columns = columns.join(pd.DataFrame(blocks[family.name], columns=own.columns))
    miniatures = mixed(miniatures_of(pa.chunked_array([real[MINIATURE]])), 8).clip(0, 255).round()
    blocks["quality"] = np.hstack([blocks["quality"], miniatures], dtype=np.float16)
    return blocks, columns.copy().assign(unnamed=blocks["embedding"] @ random.normal(size=embeddings.shape[1]))


def make(folder):
    """The score has two slopes, a peak and a thing, and follows a direction of the embedding that has no name."""
    random = np.random.default_rng(0)
    blocks, columns = made_attributes(ROWS, random)
    standard = (columns - columns.mean()) / columns.std()
    scores = 0.4 * (standard[list(SLOPES)].sum(axis=1) - standard[PEAK] ** 2 / 2 + standard.unnamed)
    scores += (columns[THING] > 0.04) + random.normal(size=ROWS)
    shoots = np.arange(ROWS) // SHOOT
    images = made_store(folder / "store", real=blocks, images=image_names(ROWS, shoots % CATEGORIES))
    write_sheet(folder / "labels.csv", image=images, score=scores, shoot=shoots)


def both(released, *arguments):
    with chdir(released):  # `python -m` looks here first.
        before = timed("train", *arguments)
    now = timed("train", *arguments)
    figures = ("pearson", "wall_seconds", "peak_mb")
    return {
        "released": pick(before, *figures),
        "now": pick(now, *figures, "model", "drivers", "drivers_pearson"),
        "embedding_pearson": now["alone"]["embedding"]["pearson"],
        "time_ratio": now["wall_seconds"] / before["wall_seconds"],
        "drivers": list(pd.read_csv(Path(now["path"], "drivers.csv")).sentence),
    }


def main():
    with tempfile.TemporaryDirectory() as scratch, released_source() as released:
        folder = Path(scratch)
        with ProcessPoolExecutor(1) as pool:
            pool.submit(make, folder).result()
        oasis = (store_of("oasis"), DATA / "oasis/labels.csv", folder / "small", "--target=beauty", "--group=theme")
        large = (folder / "store", folder / "labels.csv", folder / "large", "--target=score", "--group=shoot")
        record("large_training", {"oasis": both(released, *oasis), "large": both(released, *large)})


if __name__ == "__main__":
    main()
