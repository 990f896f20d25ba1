"""Which is truer to the 14 styles' names, concepts or pixel proxies? Judged on examples made from voc photos."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.common import record
from benchmarks.neural_support import embed, picture_of, voc_boxes
from benchmarks.style_examples import EXAMPLES
from imgattr_dist.attributes import style as style_family
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.supported import SIGLIP
from imgattr_dist.attributes.neural.vocabulary import Concept, encode_concepts
from imgattr_dist.imaging.picture import Picture
from imgattr_dist.threads import one_thread

PHOTOS = 12
PHRASES = {
    "complementary_colours": "a photo in two complementary colors",
    "duotones": "a duotone photo tinted in one color",
    "high_dynamic_range": "a tone-mapped HDR photo",
    "image_grain": "a photo with heavy film grain",
    "light_on_white": "a high-key photo on a white background",
    "long_exposure": "a long exposure photo with light trails",
    "macro": "a macro photo of a tiny detail",
    "motion_blur": "a photo with motion blur",
    "negative_image": "a photo negative with inverted colors",
    "rule_of_thirds": "a photo with the subject off-center, by the rule of thirds",
    "shallow_depth_of_field": "a photo of a sharp subject with shallow depth of field",
    "silhouettes": "a photo of a silhouette",
    "soft_focus": "a dreamy soft focus photo",
    "vanishing_point": "a photo of lines converging to a vanishing point",
}
OPPOSITES = {"rule_of_thirds": "a photo with the subject in the center"}


def photos_with_one_subject():
    """Each with its subject's box, which covers a tenth to a half of it."""
    boxes = voc_boxes().groupby("image").filter(lambda rows: len(rows) == 1)
    for row in boxes.itertuples():
        rgb = picture_of("voc", row.image).rgb
        if 0.1 < (row.right - row.left) * (row.bottom - row.top) / rgb[..., 0].size < 0.5:
            yield rgb, (int(row.left), int(row.top), int(row.right), int(row.bottom))


def as_concepts(images):
    concepts = [Concept(name, "style", phrase, OPPOSITES.get(name, "a photo")) for name, phrase in PHRASES.items()]
    return pd.DataFrame(embed(images) @ encode_concepts(concepts, Checkpoint(SIGLIP)).T, columns=list(PHRASES))


def as_proxies(images):
    table = pd.DataFrame(style_family.measure(Picture.of(image)) for image in images)
    return table.rename(columns=lambda name: name.removeprefix("style_"))


def main():
    random = np.random.default_rng(0)
    photos = list(photos_with_one_subject())[:PHOTOS]
    made = [(style, make(rgb, box, random)) for style, make in EXAMPLES.items() for rgb, box in photos]
    styles, images = np.array([style for style, _ in made]), [image for _, image in made]
    with one_thread():
        scores = {"concept": as_concepts(images), "proxy": as_proxies(images)}
    # A style's examples against all the others: a true name answers to its own style and to no other.
    aucs = pd.DataFrame(
        {way: {style: roc_auc_score(styles == style, table[style]) for style in table} for way, table in scores.items()}
    )
    record("neural_style", {"photos": len(photos), "mean": aucs.mean().to_dict(), "auc": aucs.T.to_dict()})


if __name__ == "__main__":
    main()
