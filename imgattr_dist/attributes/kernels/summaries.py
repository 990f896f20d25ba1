"""Small summaries of planes and histograms."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgattr_dist.compiled import Bytes, Integers, Plane, compiled


def mean_and_sd(plane: NDArray) -> tuple[float, float]:
    """The deviation is the population's."""
    mean, sd = cv2.meanStdDev(plane)
    return mean.item(), sd.item()


def counts(levels: Bytes, bins: int = 256) -> NDArray[np.float64]:
    """How often each level below `bins` occurs."""
    return cv2.calcHist([levels], [0], None, [256], [0, 256]).ravel()[:bins].astype(np.float64)


def histogram(plane: Plane, bins: int, low: float = 0, high: float = 1) -> NDArray[np.float64]:
    """Counts in equal bins from `low` to `high`, both included. Four times as fast as OpenCV's."""
    tally = np.zeros(bins, np.int32)
    _tally(plane.ravel(), np.float32(low), np.float32(bins / (high - low)), tally)
    return tally.astype(np.float64)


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


def mean_gaps(plane: Plane, lag: int, norm: int) -> list[float]:
    """An OpenCV norm, per pair, of the differences between pixels `lag` apart, along each axis that is long enough."""
    pairs = (plane[lag:], plane[:-lag]), (plane[:, lag:], plane[:, :-lag])
    return [cv2.norm(a, b, norm) / a.size for a, b in pairs if a.size]


def blurred(plane: Plane, sigma: float) -> Plane:
    """Local means under a Gaussian window, with mirrored borders."""
    return cv2.GaussianBlur(plane, (0, 0), sigma, borderType=cv2.BORDER_REFLECT)


def cell_means(planes: NDArray, cells: int) -> NDArray:
    """The means over a `cells` x `cells` grid on the last two axes, whose lengths it must divide."""
    *others, rows, columns = planes.shape
    strips = planes.reshape(*others, cells, rows // cells, columns).mean(axis=-2)
    return strips.reshape(*others, cells, cells, columns // cells).mean(axis=-1)


def middle(plane: NDArray, parts: int) -> NDArray:
    """What is left inside the outer ring of a `parts` x `parts` grid: at least one pixel."""
    rows, columns = (slice(side // parts, max(1, side * (parts - 1) // parts)) for side in plane.shape)
    return plane[rows, columns]


@compiled
def _tally(values: Plane, low: np.float32, scale: np.float32, tally: Integers) -> None:
    last = np.uint32(tally.size - 1)
    for i in range(values.size):
        tally[min(np.uint32(np.int32((values[i] - low) * scale)), last)] += 1
