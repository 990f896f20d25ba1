"""Models of a score that bend."""

from collections.abc import Iterator

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.svm import SVR

from imgattr_dist.arrays import Floats, sample_rows
from imgattr_dist.learning.models.base import Regressor, Sample, Selector
from imgattr_dist.learning.models.classifiers import export_machines, export_trees, gaussian_gram
from imgattr_dist.learning.models.predictors import OnColumns, Predictor, Trees

_KEPT_A_ROUND = 0.8


class SupportVectorRegression(Regressor):
    """A radial kernel, with its width and C chosen by cross-validation. The tube is 0.1 deviations of the target."""

    tuned = True
    max_rows = 2000

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Predictor]:
        for width, costs in ((8, (1, 3, 10)), (2, (1, 3)), (1, (1, 10, 100))):
            gamma, gram = gaussian_gram(sample.values, width)
            for cost in costs:
                machines = [
                    SVR(kernel="precomputed", C=cost * spread, epsilon=0.1 * spread).fit(gram, output, sample.weights)
                    for output, spread in zip(sample.target.T, sample.target.std(0) + 1e-12, strict=True)
                ]
                yield export_machines(machines, sample.values, gamma)


class RegressionForest(Regressor):
    """The mean of this many `trees`, with at least three rows in each leaf."""

    max_rows = 4000

    trees: int = 500

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Predictor]:
        yield _grow(sample, self.trees, self.random_state)[0]


class EliminationForest(Selector):
    """Drops the least important fifth of the attributes each round, and keeps the round that cross-validates best.

    The rounds grow small forests of `search_trees`, as there are over a hundred of them; the result has `trees`.
    """

    max_rows = 2000

    trees: int = 500
    search_trees: int = 32

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Predictor]:
        columns = np.arange(sample.values.shape[1])
        while len(columns):
            forest, importances = _grow(sample.columns(columns), self.search_trees, self.random_state)
            yield OnColumns(columns, forest)
            ranked = columns[np.argsort(-importances, kind="stable")]
            columns = np.sort(ranked[: int(_KEPT_A_ROUND * len(columns))])

    def _tune(self, sample: Sample) -> None:
        super()._tune(sample)
        assert isinstance(self.predictor_, OnColumns) and self.max_rows
        columns = self.predictor_.columns
        rows = sample_rows(len(sample), self.max_rows, self.random_state)
        forest, _ = _grow(sample.rows(rows).columns(columns), self.trees, self.random_state)
        self.predictor_ = OnColumns(columns, forest)


def _grow(sample: Sample, trees: int, seed: int) -> tuple[Trees, Floats]:
    """A forest whose splits each look at a third of the attributes, and the attributes' importances."""
    forest = RandomForestRegressor(trees, max_features=1 / 3, min_samples_leaf=3, random_state=seed)
    forest.fit(sample.values, sample.target[:, 0] if sample.target.shape[1] == 1 else sample.target, sample.weights)
    outputs = np.concatenate([tree.tree_.value[:, :, 0] for tree in forest.estimators_])
    return export_trees(forest.estimators_, outputs), forest.feature_importances_
