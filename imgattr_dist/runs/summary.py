"""What metrics.json says of a training run. Fields that are not set are not written."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from imgattr_dist.arrays import Integers, codes_of
from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.insights.study import Arm, NoiseCheck
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.fitting.line_up import DRIVERS, EMBEDDING, SELECTORS
from imgattr_dist.learning.models.cgs import GeneticSearch
from imgattr_dist.learning.validation.comparison import Comparison, compare_models
from imgattr_dist.learning.validation.cross_validation import HeldOut
from imgattr_dist.learning.validation.metrics import Metrics, all_metrics, divergence, pearson
from imgattr_dist.records import FlatRecord, Record
from imgattr_dist.sheets.sheet import LeftOut

_MIN_CATEGORY_IMAGES = 10


class Beyond(Record):
    """What the images add to category and the controls."""

    r2_without_images: float
    r2_with_images: float
    partial_correlation: float


class CategorySummary(FlatRecord):
    """A category of under ten images has no metrics."""

    category: str
    images: int
    metrics: Metrics


class ModelSummary(FlatRecord):
    """One candidate, as means and standard deviations over the folds. `attributes` counts those that it used."""

    name: str
    selector: str
    model: str
    metrics: Metrics
    deviations: Metrics
    attributes: float
    chosen_share: float
    classifies: bool = Field(exclude=True)
    subsampled_to: int | None = None
    formula: str | None = None


class Outlier(Record):
    """An image that a training fold dropped, with the share of its training folds that did."""

    image: str
    share: float
    in_saved_model: bool


class ArmSummary(FlatRecord):
    attributes: int
    metrics: Metrics
    models: list[ModelSummary]
    noise_check: NoiseCheck


class RunSummary(FlatRecord):
    """`metrics` are those of the whole procedure, out of fold and averaged over the repeats.

    `alone` has the same of the drivers and, if the table has embeddings, of ridge on those.
    """

    target: str
    snapshot: str
    images: int
    groups: int
    attributes: int
    kind: str
    verdict: str
    p: float
    metrics: Metrics
    model: str
    findings: int
    beyond: Beyond
    categories: list[CategorySummary]
    folds: int
    repeats: int
    seed: int
    models: list[ModelSummary]
    comparison: Comparison | None
    outliers: list[Outlier]
    left_out: list[LeftOut]
    drivers: int
    drivers_pearson: float | None
    alone: dict[str, Metrics]
    study: dict[str, ArmSummary] | None = None

    @property
    def drivers_miss_most(self) -> bool:
        """Whether the drivers alone get less than half as far from chance as the whole model does."""
        whole, alone = self.metrics, self.alone[DRIVERS]
        name, chance = (
            ("pearson", 0)
            if whole.pearson is not None
            else ("auc", 0.5)
            if whole.auc is not None
            else ("kl", whole.kl_of_mean)
        )
        gain = getattr(whole, name) - chance
        return bool((getattr(alone, name) - chance) * gain < gain**2 / 2)


def summarise(analysis: Analysis, snapshot: str, arms: Sequence[Arm] = ()) -> RunSummary:
    """`snapshot` is the path of the table that was learned from, and `arms` are those of a study."""
    data, options, verdict, held_out = analysis.data, analysis.options, analysis.verdict, analysis.held_out
    errors = (held_out.error_of_mean, held_out.error_without_images, held_out.error_with_images)
    total, without_images, with_images = np.array(errors) @ analysis.sample_weights
    beyond = Beyond(
        r2_without_images=1 - without_images / total,
        r2_with_images=1 - with_images / total,
        partial_correlation=verdict.partial_correlation,
    )
    alone = {name: _headline(analysis, name) for name in (DRIVERS, EMBEDDING) if name in analysis.final.candidates}
    summary = RunSummary(
        target=options.target,
        snapshot=snapshot,
        images=len(data),
        groups=len(np.unique(data.groups)),
        attributes=len(data.attributes),
        kind=data.target.kind,
        verdict=str(verdict),
        p=verdict.p,
        metrics=_headline(analysis),
        model=analysis.final.chosen,
        findings=len(analysis.findings),
        beyond=beyond,
        categories=_categories(analysis),
        folds=options.folds,
        repeats=options.repeats,
        seed=options.seed,
        models=_models(analysis),
        comparison=compare_models(analysis.validation.folds, data.target.main_metric),
        outliers=_outliers(analysis),
        left_out=data.left_out,
        drivers=len(analysis.drivers),
        drivers_pearson=alone[DRIVERS].pearson,
        alone=alone,
    )
    return summary.model_copy(update={"study": {arm.name: _arm(arm) for arm in arms}}) if arms else summary


def _headline(analysis: Analysis, candidate: str | None = None) -> Metrics:
    validation = analysis.validation
    repeats = [_metrics(analysis.data, validation.held_out(r, candidate)) for r in range(analysis.options.repeats)]
    # These two are written for every kind of target, as null if need be.
    return Metrics(pearson=None, spearman=None) | Metrics.across(repeats)


def _metrics(data: Dataset, held_out: HeldOut, rows: Integers | slice = slice(None)) -> Metrics:
    observed, predicted, classes = data.observed[rows], held_out.predicted[rows], held_out.observed_class[rows]
    metrics = all_metrics(data.target, observed, predicted, classes, held_out.predicted_class[rows])
    metrics |= Metrics(chance=np.bincount(classes).max() / len(classes))
    if metrics.kl is not None:
        metrics |= Metrics(kl_of_mean=divergence(observed, held_out.mean[rows]).mean())
    if metrics.pearson is not None and data.weights is not None:
        metrics |= Metrics(weighted_pearson=pearson(observed[:, 0], predicted[:, 0], data.weights[rows]))
    return metrics


def _categories(analysis: Analysis) -> list[CategorySummary]:
    data, summaries = analysis.data, []
    codes = codes_of(data.categories)
    for rows in np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1]):
        metrics = _metrics(data, analysis.held_out, rows) if len(rows) >= _MIN_CATEGORY_IMAGES else Metrics()
        summaries.append(CategorySummary(category=data.categories[rows[0]], images=len(rows), metrics=metrics))
    return summaries


def _models(analysis: Analysis) -> list[ModelSummary]:
    folds, summaries = analysis.validation.every_fold, []
    for name, fitted in analysis.final.candidates.items():
        by_fold, estimator = [fold.metrics[name] for fold in folds], fitted.estimator
        remarks: dict[str, Any] = {}
        if estimator and estimator.max_rows and estimator.max_rows < len(analysis.data):
            remarks["subsampled_to"] = estimator.max_rows
        if isinstance(estimator, GeneticSearch):
            remarks["formula"] = estimator.formula([attribute.name for attribute in analysis.data.attributes])
        summary = ModelSummary(
            name=name,
            selector=fitted.candidate.selector or (name if name in SELECTORS else "none"),
            model=fitted.candidate.model,
            metrics=Metrics.across(by_fold),
            deviations=Metrics.across(by_fold, partial(np.std, ddof=1)),
            attributes=np.mean([fold.used[name].sum() for fold in folds]),
            chosen_share=sum(fold.chosen == name for fold in folds) / len(folds),
            classifies=fitted.candidate.classifies,
            **remarks,
        )
        summaries.append(summary)
    return summaries


def _outliers(analysis: Analysis) -> list[Outlier]:
    counts = Counter(image for fold in analysis.validation.every_fold for image in fold.dropped)
    final, folds = analysis.final.dropped, analysis.options.repeats * (analysis.options.folds - 1)
    images = sorted({*counts, *final}, key=lambda image: (-counts[image], image))
    return [Outlier(image=image, share=counts[image] / folds, in_saved_model=image not in final) for image in images]


def _arm(arm: Arm) -> ArmSummary:
    whole, attributes = _headline(arm.analysis), len(arm.analysis.data.attributes)
    metrics = Metrics(pearson=whole.pearson, spearman=whole.spearman, accuracy=whole.accuracy, chance=whole.chance)
    return ArmSummary(attributes=attributes, metrics=metrics, models=_models(arm.analysis), noise_check=arm.noise_check)
