"""A score as a weighted sum of simple functions of a few attributes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from imgattr_dist.arrays import Floats, Integers, Mask
from imgattr_dist.learning.models.predictors import Predictor

# Functions on 0..1, by how they are written. Saved models hold their positions: add new ones at the end.
TRANSFORMS: dict[str, Callable[[Floats], Floats]] = {
    "{}": lambda z: z,
    "{}^2": np.square,
    "{}^3": lambda z: z**3,
    "sqrt({})": np.sqrt,
    "ln({} + 0.01)": lambda z: np.log(z + 0.01),
    "exp({})": np.exp,
    "1/({} + 0.1)": lambda z: 1 / (z + 0.1),
    "sin(pi*{})": lambda z: np.sin(np.pi * z),
}


def to_unit(values: Floats, low: Floats, high: Floats) -> Floats:
    """From `low`..`high` onto 0..1, clipped."""
    return ((np.asarray(values, float) - low) / np.where(high > low, high - low, 1)).clip(0, 1)


@dataclass(frozen=True)
class Formula(Predictor, tag="formula"):
    """Each term maps one of `columns` from `low`..`high` onto 0..1, then transforms and weights it."""

    columns: Integers
    low: Floats
    high: Floats
    transforms: Integers
    weights: Floats
    intercept: float

    def _predict(self, values: Floats) -> Floats:
        functions = list(TRANSFORMS.values())
        total = np.full(len(values), self.intercept)
        units = to_unit(values[:, self.columns], self.low, self.high)
        for unit, transform, weight in zip(units.T, self.transforms, self.weights, strict=True):
            total += weight * functions[transform](unit)
        return total[:, None]

    def used(self, attributes: int) -> Mask:
        return np.isin(np.arange(attributes), self.columns)

    def text(self, names: Sequence[str]) -> str:
        """As in "y = 1.2 + 0.5*z1^2; z1 = unit(name, low, high); ...". `names` are those of all the attributes."""
        written = list(TRANSFORMS)
        total = f"y = {self.intercept:.4g}"
        scalings = []
        for term, (column, weight) in enumerate(zip(self.columns, self.weights, strict=True)):
            function = written[self.transforms[term]].format(f"z{term + 1}")
            total += f" {'-' if weight < 0 else '+'} {abs(weight):.4g}*{function}".replace("*1/", "/")
            scalings.append(f"z{term + 1} = unit({names[column]}, {self.low[term]:.4g}, {self.high[term]:.4g})")
        return "; ".join([total, *scalings, "unit(x, a, b) = clip((x - a)/(b - a), 0, 1)"]) if scalings else total
