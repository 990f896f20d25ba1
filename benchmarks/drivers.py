"""Drivers against truths that were planted on OASIS's real attributes, and on its themes."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import rankdata, zscore

from benchmarks.common import DATA, OUT, SHARED, record, store_of
from benchmarks.jobs import labelled
from imgattr_dist import train
from imgattr_dist.attributes.naming import follows_its_name
from imgattr_dist.insights.analysis import analyse

SEEDS, FIRST_SEED, SIZE = 50, 1000, 0.4
PEAKS = {
    "parabola": lambda values: -(zscore(values) ** 2),
    "parabola_of_ranks": lambda values: -(zscore(rankdata(values)) ** 2),
    "bell": lambda values: np.exp(-(((values - np.median(values)) / values.std()) ** 2) / 2),
}
# Model-labelled: the themes of at least eight photos that are things or events, and the words that would name them.
# The other four are a mood, a pose, the cold and a relation.
THINGS = {
    "Dog": "dog puppy terrier",
    "Lake": "lake alpine_lake",
    "Fire": "fire wildfire",
    "Shark": "shark",
    "Thunderstorm": "storm lightning storm_clouds",
    "Flowers": "flowers bouquet",
    "Gun": "weapon rifle handgun",
    "Soldiers": "uniform soldiers_in_the_field",
    "Couple": "couple",
    "Alcohol": "cold_drink liquor_bottles",
    "Beach": "beach",
    "Dessert": "dessert",
    "Galaxy": "stars galaxy nebula",
}
EVENTS = {"Wedding": "wedding_ceremony wedding_rings", "Camping": "camping tent", "War": "battlefield"}
THEME_SEEDS = 20


def causes(data, random, most_correlation):
    """Three measures that have many values, and may be named."""
    columns = [column for column in np.flatnonzero(data.measures) if len(np.unique(data.values[:, column])) > 300]
    columns = [column for column in columns if follows_its_name(data.attributes[column].name)]
    while True:
        chosen = random.choice(columns, 3, replace=False)
        if np.abs(np.corrcoef(data.values[:, chosen].T) - np.eye(3)).max() <= most_correlation:
            return chosen


def true_effect(values, part, shape):
    order = np.argsort(values)
    low, high = np.interp(np.percentile(values, [10, 90]), values[order], part[order])
    return part.max() - min(low, high) if shape == "peak" else high - low


def planted(data, options, peak, most_correlation=0.5):
    found, false, peaks, covered = [], [], [], {"slopes": [], "peaks": []}
    for seed in range(FIRST_SEED, FIRST_SEED + SEEDS):
        random = np.random.default_rng(seed)
        columns = causes(data, random, most_correlation)
        values, names = data.values[:, columns].T.astype(float), [data.attributes[c].name for c in columns]
        parts = SIZE * zscore([*values[:2] * random.choice([-1, 1], (2, 1)), peak(values[2])], axis=1)
        target = parts.sum(0) + random.normal(size=len(data))
        drivers = analyse(replace(data, observed=target[:, None]), options).drivers
        sets = [{driver.attribute, *driver.alternatives} for driver in drivers]
        found += [any(name in held for held in sets) for name in names]
        false += [held.isdisjoint(names) for held in sets]
        for driver in (driver for driver in drivers if driver.attribute in names):
            cause = names.index(driver.attribute)
            truth = true_effect(values[cause], parts[cause], driver.shape)
            covered["peaks" if cause == 2 else "slopes"].append(driver.low <= truth <= driver.high)
            peaks += [driver.shape == "peak"] * (cause == 2)
    coverage = {f"{name}_covered": np.mean(hits) for name, hits in covered.items()}
    return {"found": np.mean(found), "false": np.mean(false), "peaks_called_so": np.mean(peaks)} | coverage


def named_themes(data, options, words_by_theme):
    themes = pd.read_csv(DATA / "oasis/labels.csv").set_index("image").theme[data.images].to_numpy()
    firsts, hits = {}, []
    for number, (theme, words) in enumerate(words_by_theme.items()):
        firsts[theme] = Counter()
        for seed in range(THEME_SEEDS):
            target = 3 * (themes == theme) + np.random.default_rng([FIRST_SEED, number, seed]).normal(size=len(data))
            drivers = analyse(replace(data, observed=target[:, None]), options).drivers
            first = drivers[0].attribute.removeprefix("concept_") if drivers else "none"
            firsts[theme][first] += 1
            hits.append(first in words.split())
    return {"named": np.mean(hits), "first_drivers": firsts}


def case(name):
    sheet = SHARED / "cases" / f"{name}.csv"
    run = train(store_of("oasis"), sheet, OUT / name, target="ctr", weight="impressions")
    return {driver.attribute: [driver.shape, driver.sentence] for driver in run.drivers}


def quick(**given):
    """OASIS with no other model: the line-up does not change which drivers are found."""
    data, options = labelled("oasis", target="beauty", models="drivers", folds=2, **given)
    return replace(data, embeddings=None), options


def main():
    grouped = quick(group="theme")
    figures = {name: planted(*grouped, peak) for name, peak in PEAKS.items()}
    figures["parabola_with_causes_however_alike"] = planted(*grouped, PEAKS["parabola"], 1)
    ungrouped = quick()  # As a group, a theme would be one piece of evidence.
    figures |= {"things": named_themes(*ungrouped, THINGS), "events": named_themes(*ungrouped, EVENTS)}
    record("drivers", figures | {name: case(name) for name in ("two_causes", "best_in_the_middle")})


if __name__ == "__main__":
    main()
