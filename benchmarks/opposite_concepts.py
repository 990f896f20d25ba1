"""Does each concept with an opposite follow its name? A step is set on half of the images, and tried on the rest."""

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.common import DATA, record
from benchmarks.concept_edits import EDITS
from benchmarks.neural_support import concepts_of, embed, picture_of, table_of
from imgattr_dist.attributes.neural.supported import ENCODERS
from imgattr_dist.attributes.neural.vocabulary import vocabulary
from imgattr_dist.threads import one_thread

EDITED_PHOTOS = 32
# The step lets this share of the images without the quality through.
LET_THROUGH = 0.01
LEAST_CAUGHT, MOST_FALSE = 0.6, 0.02
# Model-labelled, by OASIS theme.
NATURAL = "Lake|Nature|Woods|Waterfall|Volcano|Beach|Sunset|Snow"
FROM_ABOVE = "Sidewalk|Dirt|Paperclips|Rocks|Socks|Acorns"
INDOORS = "Office supplies|Paper|Keyboard|Socks|Yarn|Toilet|Jail|Hallway|Cups|Dessert|Soup|Shot|Bar"
CANDID = "Rugby|Soccer|Parade|Motocross|Biking|Football player|Horse racing"


def all_images(encoder):
    return pd.concat({name: table_of(name, encoder) for name in ("oasis", "voc", "houses", "savoias")})


def labelled_examples(table):
    """For the concepts that no edit can give: which images have the quality, and which do not."""
    paths = table.index.map("/".join)

    def named(pattern):
        return paths.str.contains(pattern)

    rooms, faces = named("houses/.*_(?:bathroom|bedroom|kitchen)"), named(r"oasis/.* face \d")
    fronts, art = named("houses/.*_frontal"), named("savoias/(?:art|suprematism)")
    natural, abstract = named(rf"oasis/.*/(?:{NATURAL}) \d"), named("savoias/suprematism")
    ratings = pd.read_csv(DATA / "savoias/labels.csv")
    complexity = paths.map(dict(zip("savoias/" + ratings.image, ratings.complexity, strict=True))).astype(float)
    return {
        "outdoors": (fronts | natural, rooms | abstract | named(rf"oasis/.*/(?:{INDOORS}) \d")),
        "nature": (natural, rooms | fronts | faces),
        "close_up": (faces, rooms | fronts | natural | abstract),
        "from_above": (named(rf"oasis/.*/(?:{FROM_ABOVE}) \d"), rooms | fronts | faces),
        "candid": (named(rf"oasis/.*/(?:{CANDID}) \d"), named(r"oasis/.* (?:face|pose) \d")),
        "photograph": (named("^(?:oasis|voc|houses)/"), art),
        "busy": (complexity >= 80, complexity <= 50),
    }


def edited_examples(table, name, encoder):
    """Edited photos, against all the unedited images: subjects vary as they do in a collection."""
    random, photos = np.random.default_rng(0), table.loc[["voc", "oasis"]]
    photos = (
        photos.nlargest(EDITED_PHOTOS, "green") if name == "withered" else photos.sample(EDITED_PHOTOS, random_state=0)
    )
    edited = (EDITS[name](Image.fromarray(picture_of(*key).rgb), random) for key in photos.index)
    without = table[table.colourfulness > 20] if name == "black_and_white" else table
    return concepts_of(embed(map(np.array, edited), encoder), encoder)[f"concept_{name}"], without[f"concept_{name}"]


def checked(having, lacking):
    lacking = np.random.default_rng(0).permutation(lacking)
    step = round(float(np.quantile(lacking[::2], 1 - LET_THROUGH)), 3)
    caught, false = np.mean(having >= step), np.mean(lacking[1::2] >= step)
    return {
        "step": step,
        "caught": caught,
        "false": false,
        "passes": bool(caught >= LEAST_CAUGHT and false <= MOST_FALSE),
    }


def steps_of(encoder):
    table, figures = all_images(encoder.name), {}
    labelled = labelled_examples(table)
    for concept in (concept for concept in vocabulary() if concept.opposite):
        if concept.name in labelled:
            examples = (table[f"concept_{concept.name}"][rows] for rows in labelled[concept.name])
        else:
            with one_thread():
                examples = edited_examples(table, concept.name, encoder.name)
        figures[concept.name] = checked(*examples) | {"shipped_step": encoder.steps.get(concept.name)}
    return figures


def main():
    record("opposite_concepts", {encoder.name: steps_of(encoder) for encoder in ENCODERS})


if __name__ == "__main__":
    main()
