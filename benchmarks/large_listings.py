"""The default `train` on a marketplace's clicks: 200,000 photos in 40,000 listings of 10,000 sellers."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import record
from benchmarks.jobs import pick, timed
from benchmarks.large_training import made_attributes
from tests.support.stores import image_names, made_store, write_sheet

PHOTOS, LISTINGS, SELLERS, CATEGORIES = 200_000, 40_000, 10_000, 20
QUESTION = ("--target=clicks/impressions", "--group=listing", "--control=seller_id")


def make(folder):
    """Colourful listings do better, but within one colourfulness hurts and sharpness helps. Brightness helps in every
    other category, and hurts in the rest. Each seller and each listing also has a level of its own.
    """
    random, listings = np.random.default_rng(0), np.arange(PHOTOS) * LISTINGS // PHOTOS
    sellers = np.append(np.arange(SELLERS), random.integers(SELLERS, size=LISTINGS - SELLERS))[listings]
    categories = sellers % CATEGORIES
    blocks, columns = made_attributes(PHOTOS, random, ("oasis", "voc", "houses"), first=listings)
    standard = (columns - columns.mean()) / columns.std()
    of_listing = standard.colourfulness.groupby(listings).transform("mean")
    logs = 0.3 * of_listing - 0.3 * (standard.colourfulness - of_listing) + 0.2 * standard.sharpness
    logs += 0.15 * standard.light * (-1) ** categories + 0.1 * standard.unnamed
    logs += random.normal(0, 0.3, SELLERS)[sellers] + random.normal(0, 0.2, LISTINGS)[listings]
    truth, impressions = (0.04 * np.exp(logs)).clip(upper=0.9), random.integers(200, 3000, PHOTOS)
    images = made_store(folder / "store", real=blocks, images=image_names(PHOTOS, categories))
    facts = {"listing": listings, "seller_id": 100_000 + sellers, "impressions": impressions, "truth": truth}
    write_sheet(folder / "clicks.csv", image=images, clicks=random.binomial(impressions, truth), **facts)


def trained(folder):
    run = timed("train", folder / "store", folder / "clicks.csv", folder / "run", *QUESTION)
    rows = pd.read_csv(folder / "run/predictions.csv").merge(pd.read_csv(folder / "clicks.csv"), on="image")
    by_listing = rows.groupby("listing")
    drivers = pd.read_csv(folder / "run/drivers.csv").groupby(["rank", "attribute", "scope"]).effect
    return pick(run, "wall_seconds", "peak_mb", "within") | {
        "truly_best_picked": (by_listing.predicted_within.idxmax() == by_listing.truth.idxmax()).mean(),
        "drivers": drivers.agg(["size", "min", "max"]).reset_index().to_dict("records"),
    }


def main():
    with tempfile.TemporaryDirectory() as scratch:
        with ProcessPoolExecutor(1) as pool:
            pool.submit(make, Path(scratch)).result()
        record("large_listings", trained(Path(scratch)))


if __name__ == "__main__":
    main()
