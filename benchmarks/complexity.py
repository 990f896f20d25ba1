"""Visual complexity on SAVOIAS, each category on its own, and what the genetic search recovers and costs."""

import time

import numpy as np

from benchmarks.common import record
from benchmarks.jobs import labelled, validated
from imgattr_dist.learning.models.cgs import GeneticSearch
from imgattr_dist.learning.models.formulas import TRANSFORMS
from imgattr_dist.learning.validation.metrics import score_metrics, spearman
from imgattr_dist.threads import one_thread

CATEGORIES = ("scenes", "art", "suprematism")
MODELS = ("cgs", "elastic-net", "pls", "forest", "forest-rfe", "svr", "fsmkl", "ridge", "gp")
# Named beforehand, as the nearest to the best single measure of earlier studies: JPEG error after Sobel.
SINGLE = "JPEG(Sobel(V), High)"
PLANTED = {5: "{}^3", 100: "sin(pi*{})", 200: "ln({} + 0.01)"}


def prepared(category, **given):
    data, options = labelled("savoias", "default,compression", target="complexity", **given)
    return data.rows(data.categories == category), options


def out_of_fold(category, **given):
    data, options = prepared(category, **given)
    started, used = time.perf_counter(), time.process_time()
    validation = validated(data, options)
    held_out = validation.held_out()
    metrics = score_metrics(data.observed, held_out.predicted, held_out.observed_class)
    return metrics.model_dump(exclude_unset=True) | {
        "images": len(data),
        "attributes_used": np.mean([fold.used[fold.chosen].sum() for fold in validation.every_fold]),
        "chosen": [fold.chosen for fold in validation.every_fold],
        "seconds": time.perf_counter() - started,
        "cpu_seconds": time.process_time() - used,
    }


def on_the_329(category):
    data, _ = prepared(category, families="compression")
    single = data.values[:, [attribute.name for attribute in data.attributes].index(SINGLE)]
    figures = {name: out_of_fold(category, families="compression", models=name) for name in MODELS}
    return figures | {SINGLE: {"spearman": spearman(data.observed[:, 0], single)}}


def recovers_planted_formula(seed):
    """Exactly its three attributes among 329, each with its own transformation."""
    random = np.random.default_rng(seed)
    values = random.random((420, 329))
    scores = 2 * values[:, 5] ** 3 + np.sin(np.pi * values[:, 100]) - 0.3 * np.log(values[:, 200] + 0.01)
    formula = GeneticSearch(random_state=seed).fit(values, scores + random.normal(0, 0.05, 420)).predictor_
    return {c: list(TRANSFORMS)[t] for c, t in zip(formula.columns, formula.transforms, strict=True)} == PLANTED


def compare_on_compression():
    with one_thread():
        recovered = [recovers_planted_formula(seed) for seed in range(20)]
    return {
        "planted_formula": {"recovered": sum(recovered), "of": len(recovered)},
        "cgs_10_folds_on_art": out_of_fold("art", families="compression", models="cgs", folds=10),
        "compression_alone": {category: on_the_329(category) for category in CATEGORIES},
    }


def with_default_families():
    return {category: out_of_fold(category, families="default,compression") for category in CATEGORIES}


def main():
    record("complexity", compare_on_compression() | {"default_and_compression": with_default_families()})


if __name__ == "__main__":
    main()
