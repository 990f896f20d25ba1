"""Models of a score that bend."""

from collections.abc import Iterator

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.svm import SVR

from imgattr_dist.learning.models.base import Model, Sample
from imgattr_dist.learning.models.classifiers import export_machines, export_trees, gaussian_gram
from imgattr_dist.learning.models.predictors import Predictor


class SupportVectorRegression(Model):
    """A radial kernel, with its width and C chosen by cross-validation. The tube is 0.1 deviations of the target."""

    tuned = True
    max_rows = 2000

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Predictor]:
        for width, costs in ((8, (1, 3, 10)), (2, (1, 3)), (1, (1, 10, 100))):
            gamma, gram = gaussian_gram(sample.values, width)
            for cost in costs:
                machines = [
                    SVR(kernel="precomputed", C=cost * spread, epsilon=0.1 * spread).fit(gram, output, sample.weights)
                    for output, spread in zip(sample.target.T, sample.target.std(0) + 1e-12, strict=True)
                ]
                yield export_machines(machines, sample.values, gamma)


class RegressionForest(Model):
    """Each split looks at a third of the attributes."""

    max_rows = 4000

    def __init__(self, trees: int = 500, random_state: int = 0) -> None:
        self.trees, self.random_state = trees, random_state

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Predictor]:
        forest = RandomForestRegressor(
            self.trees, max_features=1 / 3, min_samples_leaf=3, random_state=self.random_state
        )
        trees = forest.fit(sample.values, sample.target.squeeze(), sample.weights).estimators_
        yield export_trees(trees, np.concatenate([tree.tree_.value[:, :, 0] for tree in trees]))
