"""The five classifiers of the attractiveness study."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from imgattr_dist.arrays import Floats, squared_distances
from imgattr_dist.learning.models.base import Classifier, ProbabilisticClassifier, Sample
from imgattr_dist.learning.models.predictors import Gaussians, Kernel, Neighbours, Predictor, Trees


def export_trees(trees: Sequence[Any], outputs: Floats) -> Trees:
    """scikit-learn's fitted trees as arrays. `outputs` has a row for each of their nodes."""
    nodes = [tree.tree_ for tree in trees]
    sizes = [tree.node_count for tree in nodes]
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.concatenate([np.column_stack([tree.children_left, tree.children_right]) for tree in nodes])
    children = np.where(children < 0, np.arange(len(children))[:, None], children + np.repeat(roots, sizes)[:, None])
    attribute = np.concatenate([tree.feature for tree in nodes]).clip(0)
    return Trees(roots, attribute, np.concatenate([tree.threshold for tree in nodes]), children, outputs)


def _by_class(per_seen_class: Floats, seen: Any, sample: Sample, absent: float = 0) -> Floats:
    """Widen to a last axis with every class, as a fold may lack one."""
    widened = np.full((*per_seen_class.shape[:-1], sample.target.shape[1]), absent, float)
    widened[..., seen] = per_seen_class
    return widened


def _classifying_trees(estimator: Any, sample: Sample) -> Trees:
    estimator.fit(sample.values, sample.target.argmax(1), sample.weights)
    trees = getattr(estimator, "estimators_", [estimator])
    shares = np.concatenate([tree.tree_.value[:, 0] for tree in trees])
    return export_trees(trees, _by_class(shares, estimator.classes_, sample))


class NaiveBayes(ProbabilisticClassifier):
    """Each attribute is normal within each class, and independent of the others."""

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Predictor]:
        fitted = GaussianNB().fit(sample.values, sample.target.argmax(1), sample.weights)
        # Without a floor, an attribute that one class never shows would veto that class outright.
        variances = _by_class(fitted.var_.T + 0.01, fitted.classes_, sample, absent=1).T
        means = _by_class(fitted.theta_.T, fitted.classes_, sample).T
        yield Gaussians(means, variances, _by_class(fitted.class_prior_, fitted.classes_, sample))


class NearestNeighbours(ProbabilisticClassifier):
    """The `count` nearest training rows vote."""

    max_rows = 10_000

    count: int = 5

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Predictor]:
        yield Neighbours(sample.values, sample.target, min(self.count, len(sample)))


class DecisionTree(ProbabilisticClassifier):
    """One tree, with at least `leaf` rows in each leaf."""

    max_rows = 10_000

    leaf: int = 5

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Predictor]:
        tree = DecisionTreeClassifier(min_samples_leaf=self.leaf, random_state=self.random_state)
        yield _classifying_trees(tree, sample)


class RandomForest(ProbabilisticClassifier):
    """The mean of this many fully grown `trees`."""

    max_rows = 4000

    trees: int = 300

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Predictor]:
        yield _classifying_trees(RandomForestClassifier(self.trees, random_state=self.random_state), sample)


def gaussian_gram(values: Floats, width: float = 1) -> tuple[float, Floats]:
    """Gamma, set from the attributes' total variance, and the kernel of the rows with each other."""
    gamma = 1 / (width * float(values.var(0).sum()) or 1)
    return gamma, np.exp(-gamma * squared_distances(values, values))


def export_machines(machines: Sequence[Any], values: Floats, gamma: float) -> Kernel:
    """Support-vector machines on one precomputed kernel, an output each. None stands for a class never seen."""
    weights = np.zeros((len(values), len(machines)))
    for output, machine in enumerate(machines):
        if machine is not None:
            weights[machine.support_, output] = machine.dual_coef_[0]
    intercept = np.array([-1 if machine is None else machine.intercept_[0] for machine in machines], float)
    return Kernel(values[weights.any(1)], gamma, weights[weights.any(1)], intercept)


class SupportVectors(Classifier):
    """A radial-kernel machine for each class against the rest."""

    max_rows = 3000

    C: float = 1.0

    def decision_function(self, X: ArrayLike) -> Floats:
        """Each class's margin, or with two classes how far the second is ahead."""
        margins = self._outputs(X)
        return (margins[:, 1] - margins[:, 0]) / 2 if margins.shape[1] == 2 else margins

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Predictor]:
        if not sample.target.std(0).any():
            yield sample.constant()
            return
        gamma, gram = gaussian_gram(sample.values)
        machines = [
            SVC(C=self.C, kernel="precomputed").fit(gram, member > 0, sample.weights) if member.any() else None
            for member in sample.target.T
        ]
        yield export_machines(machines, sample.values, gamma)
