"""Visual complexity on SAVOIAS, each category on its own, and what the genetic search recovers and costs."""

import time
from dataclasses import replace

import numpy as np

from benchmarks.common import DATA, OUT, record, store_of
from imgattr_dist.learning.arrays import spearman
from imgattr_dist.learning.models.cgs import GeneticSearch
from imgattr_dist.learning.models.formulas import TRANSFORMS
from imgattr_dist.learning.validation.cross_validation import evaluate
from imgattr_dist.learning.validation.metrics import score_measures
from imgattr_dist.progress import no_progress
from imgattr_dist.threads import one_thread
from imgattr_dist.workflows.train import TrainOptions, prepare

TARGETS = {"scenes": 0.83, "art": 0.91, "suprematism": 0.91}
MODELS = ("cgs", "elastic-net", "pls", "forest", "forest-rfe", "svr", "fsmkl", "ridge", "gp")
# Named beforehand, as the nearest to the best single measure of earlier studies: JPEG error after Sobel.
SINGLE = "JPEG(Sobel(V), High)"
PLANTED = {5: "{}^3", 100: "sin(pi*{})", 200: "ln({} + 0.01)"}


def prepared(store, category, **options):
    run = prepare(
        store,
        DATA / "savoias" / "labels.csv",
        OUT / "runs" / "complexity",
        TrainOptions(target="complexity", **options),
    )
    # The classifiers are only ever compared, so leaving them out changes no predicted score.
    protocol = replace(run.protocol, candidates=[c for c in run.protocol.candidates if c.can_be_chosen("score")])
    return run.data.rows(run.data.categories == category), protocol


def out_of_fold(store, category, **options):
    data, protocol = prepared(store, category, **options)
    started, used = time.perf_counter(), time.process_time()
    evaluation = evaluate(data, protocol, no_progress)
    return score_measures(data.observed[:, 0], evaluation.held().predicted[:, 0]) | {
        "images": len(data),
        "attributes_used": np.mean([fold.used[fold.chosen].sum() for fold in evaluation.every_fold]),
        "chosen": [fold.chosen for fold in evaluation.every_fold],
        "seconds": time.perf_counter() - started,
        "cpu_seconds": time.process_time() - used,
    }


def on_the_329(store, category):
    data, _ = prepared(store, category, families="compression")
    single = data.values[:, [attribute.name for attribute in data.attributes].index(SINGLE)]
    figures = {name: out_of_fold(store, category, families="compression", models=name) for name in MODELS}
    return figures | {SINGLE: {"spearman": spearman(data.observed[:, 0], single)}}


def recovers_planted_formula(seed):
    """Exactly its three attributes among 329, each with its own transformation."""
    random = np.random.default_rng(seed)
    values = random.random((420, 329))
    scores = 2 * values[:, 5] ** 3 + np.sin(np.pi * values[:, 100]) - 0.3 * np.log(values[:, 200] + 0.01)
    formula = GeneticSearch(random_state=seed).fit(values, scores + random.normal(0, 0.05, 420)).predictor_
    return {c: list(TRANSFORMS)[t] for c, t in zip(formula.columns, formula.transforms, strict=True)} == PLANTED


def measure_models(store):
    with one_thread():
        recovered = [recovers_planted_formula(seed) for seed in range(20)]
    return {
        "planted_formula": {"recovered": sum(recovered), "of": len(recovered)},
        "cgs_10_folds_on_art": out_of_fold(store, "art", families="compression", models="cgs", folds=10),
        "compression_alone": {category: on_the_329(store, category) for category in TARGETS},
    }


def measure_default(store):
    return {
        category: {"target": target} | out_of_fold(store, category, families="default,compression")
        for category, target in TARGETS.items()
    }


def main():
    store = store_of("savoias", "default,compression")
    record("complexity", measure_models(store) | {"default_and_compression": measure_default(store)})


if __name__ == "__main__":
    main()
