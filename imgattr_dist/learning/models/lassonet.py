"""LassoNet (Lemhadri, Ruan, Abraham and Tibshirani, 2021), with all folds trained as one batch.

The proximal step, which ties an attribute's hidden weights to its skip weight, is the `lassonet` package's. The
loop is ours: the package trains one network at a time, on folds that ignore groups.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from imgattr_dist.arrays import Mask, sample_rows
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
        import torch

        # The tensors are too small to share out, and spinning threads slow a busy machine many times over.
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield from self._thin_out(sample, training)
        finally:
            torch.set_num_threads(threads)

    def _thin_out(self, sample: Sample, training: Sequence[Mask]) -> Iterator[list[Network]]:
        networks = _Networks(sample, training, self.hidden, self.hierarchy, self.random_state)
        penalty = _FIRST_PENALTY * largest_penalty(sample) / networks.target_scale
        for _ in range(4 * self.epochs):
            networks.step(penalty)
        self.feature_importances_ = np.zeros(sample.values.shape[1])
        for _ in range(_MAX_PENALTIES):
            for epoch in range(self.epochs):
                # Counting part of a step ranks the attributes that leave within the same one.
                self.feature_importances_[networks.step(penalty)] = penalty * self.path_multiplier ** (
                    epoch / self.epochs
                )
            yield (predictors := networks.export())
            if not any(predictor.skip.any() for predictor in predictors):
                return
            penalty *= self.path_multiplier


class _Networks:
    """One network for each set of training rows. Tensors run (network, unit, ...), and rows last."""

    def __init__(self, sample: Sample, training: Sequence[Mask], hidden: int, hierarchy: float, seed: int) -> None:
        import torch
        from lassonet.prox import prox

        def tensor(array: Any) -> Any:
            return torch.from_numpy(np.array(array, np.float32))

        self._torch, self._prox, self._hierarchy = torch, prox, hierarchy
        self._random = np.random.default_rng(seed)
        count, attributes, self._outputs = len(training), sample.values.shape[1], sample.target.shape[1]
        self.target_scale = float(sample.target.std(0).max()) or 1.0
        weights = np.array(training) * sample.weights
        shares = weights / weights.sum(1, keepdims=True)
        self._values = torch.from_numpy(np.require(sample.values, np.float32, ["C", "W"]))
        self._target, self._shares = tensor(sample.target.T / self.target_scale), tensor(shares[:, None])

        # Correlated attributes make the loss steep along a few directions, which bounds the step.
        gram = Moments.of(sample.rows(sample_rows(len(sample), 2000, seed))).gram
        direction = np.ones(attributes)
        for _ in range(30):
            direction = gram @ direction / (np.linalg.norm(direction) or 1)
        self._rate = min(0.1, 0.7 / max(1.0, float(np.linalg.norm(direction))))

        def start(*shape: int, spread: float) -> Any:
            return tensor(np.broadcast_to(self._random.normal(0, spread, shape), (count, *shape)))

        # The skip weights, then the first layer's.
        self._inputs = start(self._outputs + hidden, attributes, spread=0.5 / np.sqrt(attributes))
        self._inputs[:, : self._outputs] *= 0.2
        self._first_bias, self._second = start(hidden, 1, spread=0.1), start(self._outputs, hidden, spread=0.1)
        self._intercept = tensor((shares @ sample.target / self.target_scale)[:, :, None])
        self._velocities = [torch.zeros_like(parameter) for parameter in self._parameters]

    @property
    def _parameters(self) -> list[Any]:
        return [self._inputs, self._first_bias, self._second, self._intercept]

    def step(self, penalty: float) -> Mask:
        """One step of proximal gradient descent with momentum. Gives the attributes left in the last network."""
        rates = (self._rate, _OUTPUT_RATE, _OUTPUT_RATE, _OUTPUT_RATE)
        for parameter, velocity, gradient, rate in zip(
            self._parameters, self._velocities, self._gradients(), rates, strict=True
        ):
            parameter.sub_(velocity.mul_(_MOMENTUM).add_(gradient), alpha=rate)
        count, units, attributes = self._inputs.shape
        flat = self._inputs.transpose(0, 1).reshape(units, -1)
        threshold = penalty * self._rate / (1 - _MOMENTUM)
        skip, first = self._prox(
            flat[: self._outputs], flat[self._outputs :], lambda_=threshold, lambda_bar=0, M=self._hierarchy
        )
        self._inputs.copy_(self._torch.cat([skip, first]).view(units, count, attributes).transpose(0, 1))
        return skip[:, -attributes:].any(0).numpy()

    def _gradients(self) -> list[Any]:
        values, target, shares = self._values, self._target, self._shares
        if len(values) > _BATCH_ROWS:
            rows = self._torch.from_numpy(self._random.integers(0, len(values), _BATCH_ROWS))
            values, target, shares = values[rows], target[:, rows], shares[:, :, rows] * (len(values) / _BATCH_ROWS)
        sums = self._inputs @ values.T
        hidden = (sums[:, self._outputs :] + self._first_bias).relu_()
        error = (sums[:, : self._outputs] + self._second @ hidden + self._intercept - target) * shares
        behind = (self._second.transpose(1, 2) @ error) * hidden.sign()
        gradients = [
            self._torch.cat([error, behind], 1) @ values,
            behind.sum(2, keepdim=True),
            error @ hidden.transpose(1, 2) + _OUTPUT_DECAY * self._second,
            error.sum(2, keepdim=True),
        ]
        # A cap on each network's gradient keeps a rare steep stretch from throwing it off.
        cap = 0.5 / self._rate**0.5
        return [g * (cap / g.norm(dim=(1, 2), keepdim=True).clamp(min=cap)) for g in gradients]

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
            for inputs, bias, second, last in zip(*(parameter.numpy() for parameter in self._parameters), strict=True)
        ]
