"""Small summaries of planes and histograms."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray


def mean_and_sd(plane: NDArray) -> tuple[float, float]:
    mean, sd = cv2.meanStdDev(plane)
    return mean.item(), sd.item()


def counts(plane: NDArray, bins: int, top: float | None = None) -> NDArray[np.float64]:
    """The histogram of 0 <= value < `top`. Without `top`, each whole number below `bins` has a bin."""
    return cv2.calcHist([plane], [0], None, [bins], [0, top or bins]).ravel().astype(np.float64)


def shares(amounts: ArrayLike) -> NDArray[np.float64]:
    """Amounts scaled to sum 1, or all 0 where there is nothing to share."""
    values = np.asarray(amounts, dtype=np.float64)
    return values / (values.sum() or 1)


def ratio(part: float, whole: float) -> float:
    """A quotient that is 0 where the whole is."""
    return float(part / whole) if whole else 0.0


def entropy(amounts: ArrayLike) -> float:
    """Shannon entropy in nats; 0 for an empty histogram."""
    share = shares(amounts)
    share = share[share > 0]
    return abs(float(share @ np.log(share)))


def line_fit(x: NDArray, y: NDArray) -> tuple[float, float]:
    """The least-squares slope and its R squared; both 0 with under two points or a constant response."""
    if len(x) < 2 or y.min() == y.max():
        return 0.0, 0.0
    x, y = x - x.mean(), y - y.mean()
    return float(x @ y / (x @ x)), float((x @ y) ** 2 / (x @ x) / (y @ y))


def middle(plane: NDArray, parts: int) -> NDArray:
    """What is left inside the outer ring of a `parts` x `parts` grid: at least one pixel."""
    rows, columns = (slice(side // parts, max(1, side * (parts - 1) // parts)) for side in plane.shape)
    return plane[rows, columns]
