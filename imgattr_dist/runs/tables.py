"""The CSV files of a run folder."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from imgattr_dist.arrays import Floats, Integers, codes_of, paired
from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.insights.results import results_of
from imgattr_dist.learning.data.sets import pooled
from imgattr_dist.learning.models.predictors import Linear, OnColumns
from imgattr_dist.runs.summary import ArmSummary, RunSummary
from imgattr_dist.sheets.writer import csv_bytes


class ImageLabels(NamedTuple):
    """What predictions.csv says of the image of each of a dataset's rows. `first_rows` has one row for each line."""

    first_rows: Integers
    observed: Floats
    predicted: Floats
    within: Floats

    @classmethod
    def of(cls, analysis: Analysis) -> "ImageLabels":
        """A line an image, or with --within for each of its sets. One with a label in each period has their mean."""
        data, held_out = analysis.data, analysis.held_out
        by_set = [data.sets] if data.sets is not None and data.question.is_within else []
        codes = paired(codes_of(data.images), *by_set)

        def means(values: Floats) -> Floats:
            return values if codes.max() + 1 == len(data) else pooled(values, codes, data.weights)

        first_rows = np.unique(codes, return_index=True)[1]
        return cls(first_rows, means(data.observed), means(held_out.predicted), means(held_out.within))


def run_tables(analysis: Analysis, summary: RunSummary) -> dict[str, bytes]:
    """Each file's content, by its name."""
    files = {
        "predictions.csv": _predictions(analysis),
        "findings.csv": _findings(analysis),
        "drivers.csv": _drivers(analysis),
        "curves.csv": _curves(analysis),
        "attributes.csv": _attributes(analysis),
    }
    if "lasso+ols" in analysis.final.candidates:
        files["coefficients.csv"] = _coefficients(analysis)
    if analysis.data.latest is not None:
        files["changes.csv"] = _changes(analysis)
    if summary.study:
        files["study.csv"] = _study(summary.study)
    return {name: csv_bytes(rows) for name, rows in files.items()}


def _predictions(analysis: Analysis) -> Iterator[list[Any]]:
    data, held_out, target = analysis.data, analysis.held_out, analysis.data.target
    classes = analysis.final.transform.classes
    outcomes = target.outcomes if target.in_shares else []
    shares = [f"{side}_{outcome}" for side in ("observed", "predicted") for outcome in outcomes]
    last = ["group", *(["predicted_within"] if data.sets is not None else [])]
    yield ["image", "fold", "observed", "predicted", "observed_class", "predicted_class", *shares, *last]

    first_rows, observed, predicted, within = ImageLabels.of(analysis)
    for row in first_rows:
        cells = [data.images[row], held_out.fold[row], target.as_label(observed[row]), target.as_label(predicted[row])]
        cells += [classes[held_out.observed_class[row]], classes[held_out.predicted_class[row]]]
        if shares:
            cells += [*observed[row], *predicted[row]]
        cells.append(data.group_names[row])
        if data.sets is not None:
            cells.append(target.as_label(within[row]) if target.merit is None else float(within[row, target.merit]))
        yield cells


def _changes(analysis: Analysis) -> Iterator[list[Any]]:
    figures = ["before", "after", "q", *(["outcome"] if analysis.data.target.in_shares else [])]
    yield ["attribute", "alternatives", *figures]
    for change in analysis.changes:
        yield [change.attribute, ";".join(change.alternatives), *(getattr(change, name) for name in figures)]


def _drivers(analysis: Analysis) -> Iterator[list[Any]]:
    figures = ["shape", "best", "effect", "low", "high", "lift", "images", "category", "scope"]
    yield ["rank", "attribute", "alternatives", *figures, "outcome", "sentence"]
    for driver in analysis.drivers:
        cells = [driver.rank, driver.attribute, ";".join(driver.alternatives), *(getattr(driver, n) for n in figures)]
        yield [*cells, driver.outcome if analysis.data.target.in_shares else "", driver.sentence]


def _curves(analysis: Analysis) -> Iterator[list[Any]]:
    yield ["rank", "attribute", "category", "scope", "part", "value", "target", "low", "high", "labels"]
    for driver, curve in zip(analysis.drivers, analysis.curves, strict=True):
        if curve is None:
            continue
        which = [driver.rank, driver.attribute, driver.category, driver.scope]
        for point in curve.line:
            part = "named" if point is curve.named else "reference" if point is curve.reference else "line"
            yield [*which, part, *point, None]
        yield from ([*which, "dot", dot.value, dot.target, None, None, dot.labels] for dot in curve.dots)


def _attributes(analysis: Analysis) -> Iterator[list[Any]]:
    figures = ["effect", "low", "high", "q", *(["outcome"] if analysis.data.target.in_shares else [])]
    yield ["attribute", "family", "label", "result", "driver", "images", *figures]
    for one in results_of(analysis):
        cells = [one.attribute.name, one.attribute.family, one.attribute.label, one.result, one.driver, one.images]
        yield [*cells, *(getattr(one.figures, name, None) for name in figures)]


def _findings(analysis: Analysis) -> Iterator[list[Any]]:
    outcome = ["outcome"] if analysis.data.target.in_shares else []
    figures = ["cluster", "effect", "low", "high", "q", "selected_share", *outcome]
    yield ["attribute", "family", *figures]
    for finding in analysis.findings:
        yield [finding.attribute.name, finding.attribute.family, *(getattr(finding, name) for name in figures)]


def _coefficients(analysis: Analysis) -> Iterator[list[Any]]:
    """The Lasso's weights on all rows beside their unpenalised refit, in the target's units per deviation."""
    yield ["attribute", "family", "lasso", "ols", "selected_share"]
    lasso, refit = (analysis.final.candidates[name].predictor for name in ("lasso", "lasso+ols"))
    scale = analysis.final.transform.scale
    if not isinstance(refit, OnColumns):  # The Lasso kept nothing.
        return
    assert isinstance(lasso, Linear) and isinstance(refit.inner, Linear) and scale
    units = scale.slope(analysis.data.observed)
    shares = np.mean([fold.used["lasso"] for fold in analysis.validation.every_fold], axis=0)
    rows = zip(refit.columns, lasso.weights[refit.columns, 0], refit.inner.weights[:, 0], strict=True)
    for column, penalised, plain in sorted(rows, key=lambda row: -abs(row[1])):
        attribute = analysis.data.attributes[column]
        yield [attribute.name, attribute.family, units * penalised, units * plain, shares[column]]


def _study(arms: dict[str, ArmSummary]) -> Iterator[list[Any]]:
    names = ("accuracy", "balanced_accuracy", "macro_f1")
    columns = ["selector", "model", *(name + suffix for name in names for suffix in ("", "_sd")), "attributes"]
    yield ["study", *columns]
    for name, arm in arms.items():
        yield from ([name, *map(model.model_dump().get, columns)] for model in arm.models)
