"""Which is truer to the 14 styles' names, concepts or pixel proxies? Judged on examples made from voc photos."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.common import record
from benchmarks.neural_support import derived, embed, picture_of, voc_boxes
from benchmarks.style_examples import EXAMPLES
from benchmarks.style_proxies import proxies
from imgattr_dist.threads import one_thread

PHOTOS = 12


def photos_with_one_subject():
    """Each with its subject's box, which covers a tenth to a half of it."""
    boxes = voc_boxes().groupby("image").filter(lambda rows: len(rows) == 1)
    for row in boxes.itertuples():
        rgb = picture_of("voc", row.image).rgb
        if 0.1 < (row.right - row.left) * (row.bottom - row.top) / rgb[..., 0].size < 0.5:
            yield rgb, (int(row.left), int(row.top), int(row.right), int(row.bottom))


def main():
    random = np.random.default_rng(0)
    photos = list(photos_with_one_subject())[:PHOTOS]
    made = [(style, make(rgb, box, random)) for style, make in EXAMPLES.items() for rgb, box in photos]
    styles, images = np.array([style for style, _ in made]), [image for _, image in made]
    with one_thread():
        scores = {
            "concept": derived("style", embed(images)).rename(columns=lambda name: name.removeprefix("style_")),
            "proxy": pd.DataFrame(map(proxies, images)),
        }
    # A style's examples against all the others: a true name answers to its own style and to no other.
    aucs = pd.DataFrame(
        {way: {style: roc_auc_score(styles == style, table[style]) for style in table} for way, table in scores.items()}
    )
    record("neural_style", {"photos": len(photos), "mean": aucs.mean().to_dict(), "auc": aucs.T.to_dict()})


if __name__ == "__main__":
    main()
