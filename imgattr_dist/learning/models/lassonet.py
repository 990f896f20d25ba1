"""LassoNet (Lemhadri, Ruan, Abraham and Tibshirani, 2021), with all folds trained as one batch.

The `lassonet` package trains one network at a time, on folds that ignore groups, and needs torch. The tests and
benchmarks hold this one to its proximal step and its accuracy.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from imgattr_dist.arrays import Floats, Mask, sample_rows
from imgattr_dist.learning.models.base import Sample, Selector
from imgattr_dist.learning.models.linear import Moments, largest_penalty
from imgattr_dist.learning.models.predictors import Network

_BATCH_ROWS = 1024
_MOMENTUM = 0.9
_OUTPUT_RATE = 0.02
_OUTPUT_DECAY = 0.003
_FIRST_PENALTY = 0.1
_MAX_PENALTIES = 120


class LassoNet(Selector):
    """Walks from a dense network to an empty one, the penalty growing by `path_multiplier` every `epochs` steps.

    `hierarchy` is the paper's M. `feature_importances_` is the penalty at which each attribute left.
    """

    hidden: int = 12
    hierarchy: float = 10.0
    path_multiplier: float = 1.25
    epochs: int = 20

    def _walk(self, sample: Sample, training: Sequence[Mask]) -> Iterator[list[Network]]:
        networks = _Networks(sample, training, self.hidden, self.hierarchy, self.random_state)
        penalty = _FIRST_PENALTY * largest_penalty(sample) / networks.target_scale
        for _ in range(4 * self.epochs):
            networks.step(penalty)
        self.feature_importances_ = np.zeros(sample.values.shape[1])
        for _ in range(_MAX_PENALTIES):
            for epoch in range(self.epochs):
                remaining = networks.step(penalty)
                # Counting part of a step ranks the attributes that leave within the same one.
                self.feature_importances_[remaining] = penalty * self.path_multiplier ** (epoch / self.epochs)
            predictors = networks.export()
            yield predictors
            if not any(predictor.skip.any() for predictor in predictors):
                return
            penalty *= self.path_multiplier


def hierarchical_prox(skip: Floats, first: Floats, threshold: float, hierarchy: float) -> None:
    """The paper's proximal step, in place, on weights that run (network, unit, attribute).

    It shrinks each attribute's `skip` weights by `threshold`, and holds its `first` layer's weights to at most
    `hierarchy` times their length. The largest of those pull that length up, as far as they can together.
    """
    length = np.linalg.norm(skip, axis=1, keepdims=True)
    sums = np.sort(np.abs(first), axis=1)[:, ::-1].cumsum(1)
    counts = np.arange(1, first.shape[1] + 1, dtype=first.dtype)[:, None]
    pulled = ((length - threshold + hierarchy * sums) / (1 + counts * hierarchy**2)).max(1, keepdims=True)
    new_length = np.maximum(pulled, length - threshold).clip(0) * (length > 0)
    skip *= new_length / np.where(length > 0, length, 1)
    first.clip(-hierarchy * new_length, hierarchy * new_length, out=first)


class _Networks:
    """One network for each set of training rows. Arrays run (network, unit, ...), and rows last."""

    def __init__(self, sample: Sample, training: Sequence[Mask], hidden: int, hierarchy: float, seed: int) -> None:
        as_float32 = partial(np.array, dtype=np.float32, order="C")
        self._hierarchy = hierarchy
        self._random = np.random.default_rng(seed)
        count = len(training)
        attributes = sample.values.shape[1]
        self._outputs = sample.target.shape[1]
        self.target_scale = float(sample.target.std(0).max()) or 1.0
        weights = np.array(training) * sample.weights
        shares = weights / weights.sum(1, keepdims=True)
        self._values = np.ascontiguousarray(sample.values, np.float32)
        self._target = as_float32(sample.target.T / self.target_scale)
        self._shares = as_float32(shares[:, None])

        # Correlated attributes make the loss steep along a few directions, which bounds the step.
        gram = Moments.of(sample.rows(sample_rows(len(sample), 2000, seed))).gram
        direction = np.ones(attributes)
        for _ in range(30):
            direction = gram @ direction / (np.linalg.norm(direction) or 1)
        self._rate = min(0.1, 0.7 / max(1.0, float(np.linalg.norm(direction))))

        def start(*shape: int, spread: float) -> Floats:
            return as_float32(np.broadcast_to(self._random.normal(0, spread, shape), (count, *shape)))

        # The skip weights, then the first layer's.
        self._inputs = start(self._outputs + hidden, attributes, spread=0.5 / np.sqrt(attributes))
        self._inputs[:, : self._outputs] *= 0.2
        self._first_bias = start(hidden, 1, spread=0.1)
        self._second = start(self._outputs, hidden, spread=0.1)
        self._intercept = as_float32((shares @ sample.target / self.target_scale)[:, :, None])
        self._velocities = [np.zeros_like(parameter) for parameter in self._parameters]

    @property
    def _parameters(self) -> list[Floats]:
        return [self._inputs, self._first_bias, self._second, self._intercept]

    def step(self, penalty: float) -> Mask:
        """One step of proximal gradient descent with momentum. Gives the attributes left in the last network."""
        rates = (self._rate, _OUTPUT_RATE, _OUTPUT_RATE, _OUTPUT_RATE)
        for parameter, velocity, gradient, rate in zip(
            self._parameters, self._velocities, self._gradients(), rates, strict=True
        ):
            velocity *= _MOMENTUM
            velocity += gradient
            parameter -= rate * velocity
        skip, first = self._inputs[:, : self._outputs], self._inputs[:, self._outputs :]
        hierarchical_prox(skip, first, float(penalty * self._rate / (1 - _MOMENTUM)), self._hierarchy)
        return skip[-1].any(0)

    def _gradients(self) -> list[Floats]:
        values, target, shares = self._values, self._target, self._shares
        if len(values) > _BATCH_ROWS:
            rows = self._random.integers(0, len(values), _BATCH_ROWS)
            values, target, shares = values[rows], target[:, rows], shares[:, :, rows] * (len(values) / _BATCH_ROWS)
        sums = _product(self._inputs, values.T)
        hidden = np.maximum(sums[:, self._outputs :] + self._first_bias, 0)
        error = (sums[:, : self._outputs] + self._second @ hidden + self._intercept - target) * shares
        behind = np.einsum("nou,nor->nur", self._second, error) * (hidden > 0)
        gradients = [
            _product(np.concatenate([error, behind], 1), values),
            behind.sum(2, keepdims=True),
            error @ hidden.mT + _OUTPUT_DECAY * self._second,
            error.sum(2, keepdims=True),
        ]
        # A cap on each network's gradient keeps a rare steep stretch from throwing it off.
        cap = 0.5 / self._rate**0.5
        return [g * (cap / np.maximum(np.linalg.norm(g, axis=(1, 2), keepdims=True), cap)) for g in gradients]

    def export(self) -> list[Network]:
        outputs, scale = self._outputs, self.target_scale
        return [
            Network(
                inputs[:outputs].T * scale,
                inputs[outputs:].T.copy(),
                bias[:, 0].copy(),
                second.T * scale,
                last[:, 0] * scale,
            )
            for inputs, bias, second, last in zip(*self._parameters, strict=True)
        ]


def _product(stack: Floats, matrix: Floats) -> Floats:
    """`stack @ matrix` as one large product, where numpy would make many thin ones."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:2], -1)
