"""What the benchmarks of the model families share."""

import numpy as np
import pandas as pd

from benchmarks.common import DATA, OUT, store_of
from imgattr_dist import read_table
from imgattr_dist.attributes.neural.supported import SIGLIP
from imgattr_dist.attributes.registry import build_families
from imgattr_dist.imaging.decode import decode
from imgattr_dist.imaging.picture import Picture

NINE_CLASSES = ["person", "aeroplane", "bicycle", "bottle", "bus", "car", "cat", "chair", "motorbike"]


def table_of(name, encoder=SIGLIP):
    families = "default" if encoder == SIGLIP else "pixel,quality,concepts"
    return read_table(store_of(name, families, encoder=encoder)).to_pandas().set_index("image")


def picture_of(name, image):
    return decode((DATA / name / "images" / image).read_bytes())


def voc_boxes():
    return pd.read_csv(DATA / "voc" / "boxes.csv")


def voc_counts(difficult=True):
    """Labelled objects by image and class, with or without those that VOC marks as difficult."""
    boxes = voc_boxes()
    counted = boxes if difficult else boxes[boxes.difficult == 0]
    return pd.crosstab(counted.image, counted.object).reindex(sorted(set(boxes.image)), fill_value=0)


def count_f1(table, difficult=True):
    """In each image and class, the smaller of the found and the labelled count is right."""
    truth = voc_counts(difficult)[NINE_CLASSES]
    found = table.loc[truth.index, [f"{name}_count" for name in NINE_CLASSES]].to_numpy()
    return 2 * np.minimum(found, truth.to_numpy()).sum() / (found.sum() + truth.to_numpy().sum())


def kept(name, compute):
    """An array that is costly to compute, kept between runs. The name must say all that it depends on."""
    path = OUT / "kept" / f"{name.replace('/', '-')}.npy"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, compute())
    return np.load(path)


def concepts_of(embeddings, encoder=SIGLIP):
    """From embeddings rounded as the table rounds them."""
    _, concepts = build_families(["concepts"], {"embedding": {"model": encoder}})
    return pd.DataFrame(concepts.derive({"embedding": np.asarray(embeddings, np.float16).astype(np.float32)}))


def embed(images, encoder=SIGLIP):
    (family,) = build_families(["embedding"], {"embedding": {"model": encoder}})
    return np.concatenate([family.measure([Picture.of(rgb)])["embedding"] for rgb in images])
