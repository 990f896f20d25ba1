"""What fitting leaves behind: functions of arrays that are saved as they are."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import softmax

from imgattr_dist.arrays import Floats, Integers, Mask, squared_distances
from imgattr_dist.learning.portable import Portable

_CHUNK_ROWS = 2048


class Predictor(Portable):
    """A fitted function from standardised attributes to outputs. A subclass writes `_predict`."""

    def predict(self, values: Floats) -> Floats:
        """(rows, attributes) to (rows, outputs), in chunks so that memory stays level."""
        chunks = range(0, max(1, len(values)), _CHUNK_ROWS)
        return np.concatenate([self._predict(values[start : start + _CHUNK_ROWS]) for start in chunks])

    def _predict(self, values: Floats) -> Floats:
        raise NotImplementedError

    def used(self, attributes: int) -> Mask:
        """Which attributes can change a prediction."""
        return np.ones(attributes, bool)


@dataclass(frozen=True)
class Linear(Predictor, tag="linear"):
    """`weights` is (attributes, outputs)."""

    weights: Floats
    intercept: Floats

    def _predict(self, values: Floats) -> Floats:
        return values @ self.weights + self.intercept

    def used(self, attributes: int) -> Mask:
        return np.abs(self.weights).sum(1) > 0


@dataclass(frozen=True)
class Network(Predictor, tag="network"):
    """A linear skip connection plus one hidden layer of rectified units."""

    skip: Floats
    first: Floats
    first_bias: Floats
    second: Floats
    intercept: Floats

    def _predict(self, values: Floats) -> Floats:
        return values @ self.skip + np.maximum(values @ self.first + self.first_bias, 0) @ self.second + self.intercept

    def used(self, attributes: int) -> Mask:
        return np.abs(self.skip).sum(1) > 0


@dataclass(frozen=True)
class Kernel(Predictor, tag="kernel"):
    """A weighted sum of Gaussian bumps on some training rows."""

    centres: Floats
    gamma: float
    weights: Floats
    intercept: Floats

    def _predict(self, values: Floats) -> Floats:
        # With each side's squared length as a further column, one product gives all the exponents.
        rows = np.asarray(values, np.float64)
        exponents = np.column_stack([rows, (rows**2).sum(1), np.ones(len(rows))]) @ self._centre_terms.T
        if exponents.size:
            cv2.exp(exponents, exponents)  # Several times faster than numpy's on most processors.
        return exponents @ self.weights + self.intercept

    @property
    def _centre_terms(self) -> Floats:
        centres = np.asarray(self.centres, np.float64)
        return self.gamma * np.column_stack([2 * centres, -np.ones(len(centres)), -(centres**2).sum(1)])


@dataclass(frozen=True)
class Neighbours(Predictor, tag="neighbours"):
    """The mean `outputs` of the `count` nearest training `rows`."""

    rows: Floats
    outputs: Floats
    count: int

    def _predict(self, values: Floats) -> Floats:
        nearest = np.argpartition(squared_distances(values, self.rows), self.count - 1, axis=1)[:, : self.count]
        return self.outputs[nearest].mean(1)


@dataclass(frozen=True)
class Gaussians(Predictor, tag="gaussians"):
    """Class probabilities from independent normal attributes."""

    means: Floats
    variances: Floats
    priors: Floats

    def _predict(self, values: Floats) -> Floats:
        precision = 1 / self.variances
        distance = (
            values**2 @ precision.T - 2 * values @ (self.means * precision).T + (self.means**2 * precision).sum(1)
        )
        return softmax(np.log(self.priors + 1e-300) - (distance + np.log(self.variances).sum(1)) / 2, axis=1)


@dataclass(frozen=True)
class Trees(Predictor, tag="trees"):
    """The nodes of all trees end to end. `children` is (nodes, 2), and a leaf is its own child."""

    roots: Integers
    attribute: Integers
    threshold: Floats
    children: Integers
    outputs: Floats

    def _predict(self, values: Floats) -> Floats:
        nodes = np.tile(self.roots, len(values))
        rows = np.repeat(np.arange(len(values)), len(self.roots))
        moving = np.arange(len(nodes))
        while len(moving):
            here = nodes[moving]
            right = values[rows[moving], self.attribute[here]] > self.threshold[here]
            nodes[moving] = self.children[here, right.astype(int)]
            moving = moving[nodes[moving] != here]
        return self.outputs[nodes].reshape(len(values), len(self.roots), -1).mean(1)

    def used(self, attributes: int) -> Mask:
        inner = self.children[:, 0] != np.arange(len(self.children))
        return np.isin(np.arange(attributes), self.attribute[inner])


@dataclass(frozen=True)
class OnColumns(Predictor, tag="on columns"):
    """A predictor that sees only the selected attributes."""

    columns: Integers
    inner: Predictor

    def _predict(self, values: Floats) -> Floats:
        return self.inner.predict(values[:, self.columns])

    def used(self, attributes: int) -> Mask:
        return np.isin(np.arange(attributes), self.columns[self.inner.used(len(self.columns))])


@dataclass(frozen=True)
class Blend(Predictor, tag="blend"):
    """The mean of its members' outputs."""

    members: list[Predictor]

    def _predict(self, values: Floats) -> Floats:
        return np.mean([member.predict(values) for member in self.members], axis=0)

    def used(self, attributes: int) -> Mask:
        return np.logical_or.reduce([member.used(attributes) for member in self.members])


@dataclass(frozen=True)
class WeightedSum(Blend, tag="weighted sum"):
    """A blend with a weight for each member."""

    weights: Floats

    def _predict(self, values: Floats) -> Floats:
        return np.tensordot(self.weights, [member.predict(values) for member in self.members], 1)


@dataclass(frozen=True)
class Shares(Predictor, tag="shares"):
    """Outputs on any scale, turned into shares that sum to 1."""

    inner: Predictor
    gain: float
    bias: Floats

    def _predict(self, values: Floats) -> Floats:
        return self.shares_of(self.inner.predict(values))

    def shares_of(self, outputs: Floats) -> Floats:
        """From outputs that `inner` has already given."""
        return softmax(self.gain * outputs + self.bias, axis=1)

    def used(self, attributes: int) -> Mask:
        return self.inner.used(attributes)
