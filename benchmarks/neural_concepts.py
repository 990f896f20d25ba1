"""Are the concepts' names true? AUC against voc's classes, and against edits of its photos."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from sklearn.metrics import roc_auc_score

from benchmarks.common import record
from benchmarks.neural_support import concepts_of, embed, picture_of, table_of, voc_counts
from imgattr_dist.threads import one_thread

CONCEPT_OF_CLASS = {
    **{name: name for name in ("person", "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat")},
    **{name: name for name in ("chair", "dog", "horse", "motorbike", "sofa", "train")},
    "cow": "farm_animal",
    "sheep": "farm_animal",
    "diningtable": "table",
    "pottedplant": "houseplant",
    "tvmonitor": "electronics",
}
CAPTIONS = ["Open on Sundays", "Chapter seven", "See you there", "Notes from May", "Thank you all"]


def with_text(image, random):
    image = image.copy()
    corner = (random.uniform(0.03, 0.2) * image.width, random.uniform(0.05, 0.8) * image.height)
    ImageDraw.Draw(image).text(
        corner, random.choice(CAPTIONS), "white", font_size=image.width / 11, stroke_width=2, stroke_fill="black"
    )
    return image


EDITS = {
    "blur": lambda image, random: image.filter(ImageFilter.GaussianBlur(3)),
    "black_and_white": lambda image, random: image.convert("L").convert("RGB"),
    "text": with_text,
}


def class_aucs(table):
    present = (voc_counts().loc[table.index] > 0).T.groupby(CONCEPT_OF_CLASS).any().T
    return {name: roc_auc_score(present[name], table[f"concept_{name}"]) for name in present}


def edit_aucs(table):
    """Edited photos against all the unedited ones, so the subject varies as it does in a collection."""
    random = np.random.default_rng(0)
    images = [Image.fromarray(picture_of("voc", image).rgb) for image in table.index[::6]]
    aucs = {}
    for name, edit in EDITS.items():
        edited = concepts_of(embed(np.array(edit(image, random)) for image in images))[f"concept_{name}"]
        aucs[name] = roc_auc_score([1] * len(edited) + [0] * len(table), [*edited, *table[f"concept_{name}"]])
    return aucs


def main():
    table = table_of("voc")
    classes = class_aucs(table)
    with one_thread():
        edits = edit_aucs(table)
    record("neural_concepts", {"voc_mean": np.mean(list(classes.values())), "voc": classes, "edits": edits})


if __name__ == "__main__":
    main()
