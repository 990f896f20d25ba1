"""What category and the control columns explain without any image."""

import numpy as np

from imgattr_dist.arrays import Floats, sums_by


class Baseline:
    """Weighted least squares on a mean for each category, plus regressors. It copes with thousands of categories."""

    def __init__(self, categories: np.ndarray, regressors: Floats, weights: Floats) -> None:
        self._names, self._codes = np.unique(categories, return_inverse=True)
        self._weights, self._regressors = weights, regressors
        self._centred = regressors - self._means(regressors)[self._codes]
        rooted = self._centred * np.sqrt(weights)[:, None]
        size = np.sqrt((weights[:, None] * regressors**2).sum(0))
        self._scale = np.where(np.linalg.norm(rooted, axis=0) > 1e-9 * size, np.linalg.norm(rooted, axis=0), np.inf)
        gram = (rooted / self._scale).T @ (rooted / self._scale)
        self._inverse = np.linalg.pinv(gram, rtol=1e-10, hermitian=True) if len(gram) else gram
        self.parameters = len(self._names) + round(float(np.trace(self._inverse @ gram)))

    def slopes(self, values: Floats) -> Floats:
        moments = (self._centred * (self._weights[:, None] / self._scale)).T @ values
        return self._inverse @ moments / self._scale[:, None]

    def residuals(self, values: Floats) -> Floats:
        left = values - self._means(values).astype(values.dtype)[self._codes]
        if self._regressors.shape[1]:
            left -= self._centred.astype(values.dtype) @ self.slopes(left).astype(values.dtype)
        return left

    def predict(self, values: Floats, categories: np.ndarray, regressors: Floats) -> Floats:
        """`values` on other rows. A category that was not seen gets the overall mean."""
        slopes = self.slopes(values)
        rest = values - self._regressors @ slopes
        means = np.vstack([self._means(rest), np.average(rest, 0, self._weights)])
        code = {name: position for position, name in enumerate(self._names)}
        return means[[code.get(name, -1) for name in categories]] + regressors @ slopes

    def _means(self, values: Floats) -> Floats:
        weights = self._weights[:, None].astype(values.dtype)
        return sums_by(self._codes, values * weights) / sums_by(self._codes, weights)
