"""The figures of a training run. Each is None where the run has nothing to show in it."""

from typing import Any

import numpy as np

from imgattr_dist.arrays import Floats, sample_rows
from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.learning.fitting.line_up import SELECTORS
from imgattr_dist.learning.validation.comparison import by_model
from imgattr_dist.learning.validation.metrics import pearson
from imgattr_dist.report.answers import leading_outcome
from imgattr_dist.report.drawing import BLUE, GREY, ORANGE, Drawing, drawing
from imgattr_dist.report.plots import Axis

_HEAT_MAP_ATTRIBUTES = 18
# In points. On a narrower axis, noise would look like a steep curve.
_LEAST_ACCURACY_SPAN = 20
_NAMES = {"lasso": "Lasso", "lassonet": "LassoNet"}


def draw_figures(analysis: Analysis) -> dict[str, Drawing]:
    """Those that the run has something to show in, by name."""
    figures = {"predictions": _scatter(analysis), "comparison": _comparison(analysis)}
    if analysis.verdict.is_signal:  # What was selected from noise would only mislead.
        figures |= {"path": _path(analysis), "shares": _family_shares(analysis), "correlations": _heat_map(analysis)}
    return {name: figure for name, figure in figures.items() if figure}


def _selectors(analysis: Analysis) -> dict[str, Any]:
    return {name: fitted.estimator for name, fitted in analysis.final.candidates.items() if name in SELECTORS}


def _scatter(analysis: Analysis) -> Drawing | None:
    if analysis.data.target.in_shares:
        return None
    held, scale = analysis.held_out, analysis.final.transform.scale
    rows = np.flatnonzero(held.counted)[sample_rows(held.counted.sum(), 5000, 0)]
    observed, predicted = held.levelled_observed[rows, 0], held.levelled_predicted[rows, 0]
    with drawing() as figure:
        axes = figure.axes
        axes.scatter(observed, predicted, s=12, color=BLUE, alpha=0.4, linewidths=0, rasterized=True)
        ends = [
            max(observed.min(), predicted.min() - observed.std()),
            min(observed.max(), predicted.max() + observed.std()),
        ]
        axes.plot(ends, ends, color=GREY, linewidth=1, label="perfect")
        if scale and scale.offset is not None:
            for set_scale, axis in ((axes.set_xscale, axes.xaxis), (axes.set_yscale, axes.yaxis)):
                set_scale("symlog", linthresh=scale.offset or observed.min())
                axis.set_major_formatter("{x:,.10g}")
        axes.set(xlabel="label", ylabel="predicted, unseen")
        axes.legend(loc="upper left")
    return figure


def _comparison(analysis: Analysis) -> Drawing | None:
    if analysis.options.repeats < 2:
        return None
    metric = analysis.data.target.main_metric
    results = by_model(analysis.validation.folds, metric)
    with drawing(height=1.2 + 0.28 * len(results)) as figure:
        means = [values.mean(1) for values in results.values()]
        figure.axes.boxplot(means, orientation="horizontal", tick_labels=list(results), medianprops={"color": BLUE})
        figure.axes.invert_yaxis()
        figure.axes.set(xlabel=f"{metric}, out of fold")
    return figure


def _path(analysis: Analysis) -> Drawing | None:
    if not (selectors := _selectors(analysis)):
        return None
    transform, classes = analysis.final.transform, analysis.final.classes
    with drawing() as figure:
        axes = figure.axes
        for (name, model), colour in zip(selectors.items(), (BLUE, ORANGE), strict=False):
            sizes = [step.used.sum() for step in model.path_]
            called = (transform.class_of(transform.own_units(step.out_of_fold)) for step in model.path_)
            hits = [100 * np.mean(guesses == classes[model.tuning_rows_]) for guesses in called]
            axes.plot(sizes, hits, color=colour, label=_NAMES[name])
            axes.plot(sizes[model.best_step_], hits[model.best_step_], "o", color=colour)
        axes.axhline(100 * np.bincount(classes).max() / len(classes), color=GREY, linestyle=":", label="chance")
        axes.set_xscale("symlog", linthresh=10, linscale=0.7)
        ticks = [tick for tick in (0, 5, 10, 20, 50, 100, 200, 500, 1000) if tick <= len(analysis.data.attributes)]
        axes.set_xticks(ticks, map(str, ticks))
        axes.set(xlabel="attributes kept", ylabel="accuracy on inner folds, %", xlim=(0, None))
        axes.set_ylim(Axis.over(axes.get_ylim(), _LEAST_ACCURACY_SPAN))
        axes.legend()
    return figure


def _importances(analysis: Analysis) -> Floats:
    """Of the selected attributes; 0 for the others."""
    selectors = _selectors(analysis)
    if "lassonet" in selectors:
        return selectors["lassonet"].feature_importances_ * selectors["lassonet"].get_support()
    if "lasso" in selectors:
        return np.abs(selectors["lasso"].predictor_.weights).sum(1)
    columns = [f.column for f in analysis.findings]
    effects = [abs(f.effect) for f in analysis.findings]
    return np.bincount(np.array(columns, int), effects, len(analysis.data.attributes)).astype(float)


def _family_shares(analysis: Analysis) -> Drawing | None:
    importances = _importances(analysis)
    family_of = np.array([a.family for a in analysis.data.attributes])
    if not importances.any():
        return None
    families = list(dict.fromkeys(family_of.tolist()))
    sums = np.array([importances[family_of == family].sum() for family in families])
    means = sums / [max(1, np.count_nonzero(importances[family_of == family])) for family in families]
    rows = np.arange(len(families))
    with drawing() as figure:
        figure.axes.barh(rows - 0.2, 100 * sums / sums.sum(), 0.4, color=BLUE, label="by sum")
        figure.axes.barh(rows + 0.2, 100 * means / means.sum(), 0.4, color=ORANGE, label="by mean")
        figure.axes.set_yticks(rows, families)
        figure.axes.invert_yaxis()
        figure.axes.set(xlabel="share of importance, %")
        figure.axes.figure.legend(loc="outside upper right", ncols=2)
    return figure


def _heat_map(analysis: Analysis) -> Drawing | None:
    data = analysis.data.rows(sample_rows(len(analysis.data), 20_000, 0))
    final = analysis.final
    outcome = leading_outcome(analysis)
    values = final.scaler.transform(data.values)
    working = final.transform.working(data.observed)[:, outcome]
    strength = np.array([abs(pearson(column, working)) for column in values.T])
    strength *= data.measures  # A concept's cosine is not what its name says.
    columns = [column for column in np.argsort(-strength)[:_HEAT_MAP_ATTRIBUTES] if strength[column]]
    if not columns:
        return None
    names = ["the target", *(data.attributes[c].name for c in columns)]
    with drawing(5.6, 5.2) as figure:
        cells = figure.axes.imshow(np.corrcoef(working, values[:, columns].T), cmap="RdBu", vmin=-1, vmax=1)
        figure.axes.set_xticks(range(len(names)), names, rotation=60, ha="right", rotation_mode="anchor", fontsize=9)
        figure.axes.set_yticks(range(len(names)), names, fontsize=9)
        figure.axes.figure.colorbar(cells, shrink=0.6, label="Pearson correlation")
    return figure
