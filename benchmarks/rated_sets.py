"""Every public set that has ratings, as the arguments of `train`."""

import pandas as pd

from benchmarks.common import DATA, store_of

EMOTIONS = "amusement,anger,awe,content,disgust,excitement,fear,sad"


def mean_ratings():
    return pd.read_csv(DATA / "movies/ratings.csv").groupby("image", as_index=False).rating.mean()


def rated_sets():
    """Each set's name, and a function that gives its store, its sheet and its options."""

    def arguments(name, sheet, **options):
        options["families"] = "default"  # Other benchmarks add families to these stores.
        return lambda: (store_of(name), sheet() if callable(sheet) else DATA / name / sheet, options)

    return {
        "oasis": arguments("oasis", "labels.csv", target="beauty", group="theme"),
        "oasis_valence": arguments("oasis", "labels.csv", target="valence", group="theme"),
        "oasis_arousal": arguments("oasis", "labels.csv", target="arousal", group="theme"),
        "savoias": arguments("savoias", "labels.csv", target="complexity"),
        "houses": arguments("houses", "listings.csv", target="price", key="house", key_pattern=r"^(\d+)_"),
        "abstract": arguments("abstract", "votes.csv", target=EMOTIONS),
        "pairs": arguments("pairs", "votes.csv", pairs="winner,loser"),
        "movies": arguments("movies", mean_ratings, target="rating"),
    }
