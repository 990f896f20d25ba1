"""From named attributes to the features that a factor model reads."""

from dataclasses import dataclass

import numpy as np

from imgattr_dist.arrays import Floats, sample_rows
from imgattr_dist.learning.fitting.scaling import Scaler
from imgattr_dist.learning.portable import Portable

MOST_FEATURES = 256


@dataclass(frozen=True)
class FeatureSpace(Portable, tag="feature space"):
    """Standardised attributes on orthonormal `axes`, scaled to give rows a norm near 1."""

    scaler: Scaler
    axes: Floats
    norm: float

    @classmethod
    def fit(cls, values: Floats) -> "FeatureSpace":
        """`values` are those of the training items, with a row of NaN for an image that was not measured."""
        values = values[~np.isnan(values).all(1)] if not np.isnan(values).all() else values
        scaler = Scaler.fit(values)
        scaled = scaler.transform(values[sample_rows(len(values), 20_000, seed=0)])
        axes = np.eye(scaled.shape[1], dtype=np.float32)
        if len(axes) > MOST_FEATURES:
            axes = np.ascontiguousarray(np.linalg.eigh(scaled.T @ scaled)[1][:, -MOST_FEATURES:])
        return cls(scaler, axes, float(np.sqrt(np.square(scaled @ axes).sum(1).mean())) or 1.0)

    def features(self, values: Floats) -> Floats:
        """An image that was not measured gets zeros."""
        features = self.scaler.transform(values) @ self.axes / np.float32(self.norm)
        features[np.isnan(values).all(1)] = 0
        return features

    def attributes(self, features: Floats) -> Floats:
        """Back to standardised attributes, as far as the axes hold them."""
        return features @ self.axes.T * self.norm
