"""The CSV files of a run folder."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.learning.models.predictors import Linear, OnColumns
from imgattr_dist.sheets.writer import csv_bytes


def run_files(analysis: Analysis) -> dict[str, bytes]:
    files = {"predictions.csv": _predictions(analysis), "findings.csv": _findings(analysis)}
    if "lasso+ols" in analysis.evaluation.final.entries:
        files["coefficients.csv"] = _coefficients(analysis)
    return {name: csv_bytes(rows) for name, rows in files.items()}


def _predictions(analysis: Analysis) -> Iterator[list[Any]]:
    data, held, classes = analysis.data, analysis.held, analysis.evaluation.final.outcome.classes
    shares = (
        [] if data.kind == "score" else [f"{side}_{n}" for side in ("observed", "predicted") for n in data.outcomes]
    )
    yield ["image", "fold", "observed", "predicted", "observed_class", "predicted_class", *shares]
    for row, image in enumerate(data.images):
        names = [classes[held.observed_class[row]], classes[held.predicted_class[row]]]
        values = [*data.observed[row].tolist(), *held.predicted[row].tolist()]
        yield [image, held.fold[row], *([*names, *names, *values] if shares else [*values, *names])]


def _findings(analysis: Analysis) -> Iterator[list[Any]]:
    outcome = [] if analysis.data.kind == "score" else ["outcome"]
    figures = ["cluster", "effect", "low", "high", "q", "selected_share", *outcome]
    yield ["attribute", "family", *figures]
    for finding in analysis.findings:
        yield [finding.attribute.name, finding.attribute.family, *(getattr(finding, name) for name in figures)]


def _coefficients(analysis: Analysis) -> Iterator[list[Any]]:
    """The Lasso's weights on all rows beside their unpenalised refit, in the target's units per deviation."""
    fit, folds = analysis.evaluation.final, analysis.evaluation.every_fold
    yield ["attribute", "family", "lasso", "ols", "selected_share"]
    lasso, refit = fit.entries["lasso"].predictor, fit.entries["lasso+ols"].predictor
    if (
        isinstance(lasso, Linear)
        and isinstance(refit, OnColumns)
        and isinstance(refit.inner, Linear)
        and fit.outcome.scale
    ):
        units, shares = fit.outcome.scale.slope(analysis.data.observed), np.mean([f.used["lasso"] for f in folds], 0)
        rows = zip(refit.columns, lasso.weights[refit.columns, 0], refit.inner.weights[:, 0], strict=True)
        for column, penalised, plain in sorted(rows, key=lambda row: -abs(row[1])):
            attribute = analysis.data.attributes[column]
            yield [attribute.name, attribute.family, units * penalised, units * plain, shares[column]]
