"""Where viewers clicked or looked, as counts for each grid cell and click rank."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from imgattr_dist.attributes.grid import CELL_VALUES
from imgattr_dist.errors import InputError
from imgattr_dist.learning.arrays import Floats, Integers
from imgattr_dist.learning.data.dataset import Attribute, Dataset
from imgattr_dist.sheets.keys import LeftOut, join_keys
from imgattr_dist.sheets.numbers import read_numbers
from imgattr_dist.sheets.reader import read_sheet
from imgattr_dist.storage.objects import Location

GRID, POINTS = "grid", "points"
# What a viewer's first to fifth click counts for, as Hu, Sheng and Zhu (2022) found best. Later clicks count for 0.
RANK_WEIGHTS = np.array([0.4, 0.3, 0.1, 0.1, 0.1])
RANKS = len(RANK_WEIGHTS)


def cell_of(x: Floats, y: Floats, size: int) -> Integers:
    """Row-major, from fractions of the upright image's width and height."""
    return size * np.minimum(y * size, size - 1).astype(int) + np.minimum(x * size, size - 1).astype(int)


def cell_weights(counts: Floats, rank_weights: Floats) -> Floats:
    """From (images, cells, ranks) to (images, cells), summing to 1. An image without clicks has equal weights."""
    weights = counts @ rank_weights
    weights = np.where(weights.any(1, keepdims=True), weights, 1)
    return weights / weights.sum(1, keepdims=True)


def grid_size(attributes: Sequence[Attribute]) -> int:
    return math.isqrt(sum(attribute.family == GRID for attribute in attributes) // CELL_VALUES)


@dataclass(frozen=True)
class Clicks:
    """Each clicked image's counts, all viewers pooled, as (cells * ranks)."""

    counts: dict[str, Floats]
    width: int
    left_out: list[LeftOut]

    def of(self, images: Sequence[str] | np.ndarray) -> Floats:
        none = np.zeros(self.width)
        return np.array([self.counts.get(image, none) for image in images], np.float32).reshape(-1, self.width)


def read_clicks(location: Location, images: Sequence[str], size: int, source: str = "") -> Clicks:
    sheet = read_sheet(location, ["image", "order", "x", "y"])
    joined = join_keys(sheet, "image", images, source)
    order, x, y = (read_numbers(sheet, name) for name in ("order", "x", "y"))
    for row in np.flatnonzero(~(order >= 0) | (order % 1 != 0))[:1]:
        raise sheet.error(row, "`order` must be a whole number, counting each viewer's clicks from 1")
    inside = (x >= 0) & (x <= 1) & (y >= 0) & (y <= 1)
    if inside.mean() < 0.5:
        raise sheet.error(int(inside.argmin()), "x and y must be fractions of the image's width and height, not pixels")
    rank = (order - min(1, order.min())).astype(int)
    rows = np.flatnonzero(inside & (rank < RANKS) & [bool(found) for found in joined.images])
    counts: dict[str, Floats] = {}
    for row, cell in zip(rows, cell_of(x[rows], y[rows], size), strict=True):
        counts.setdefault(images[joined.images[row][0]], np.zeros(size * size * RANKS))[cell * RANKS + rank[row]] += 1
    outside = LeftOut.of(
        "points lie outside their image", [f"row {sheet.lines[row]}" for row in np.flatnonzero(~inside)]
    )
    unjoined = [replace(item, reason=f"point {item.reason}") for item in joined.left_out]
    return Clicks(counts, size * size * RANKS, unjoined + outside)


def with_clicks(data: Dataset, clicks: Clicks) -> tuple[Dataset, list[LeftOut]]:
    """The click counts follow the grid's columns, which must be the last, and both stay unscaled."""
    counts = clicks.of(data.images)
    if not counts.any():
        raise InputError("no labelled image has a point")
    names = (f"clicks_{cell}_{rank + 1}" for cell, rank in np.ndindex(clicks.width // RANKS, RANKS))
    about = "Clicks of one rank in one cell."
    added = [Attribute(name=name, family=POINTS, label="interest", description=about, unit="count") for name in names]
    unscaled = len(added) + sum(attribute.family == GRID for attribute in data.attributes)
    unclicked = LeftOut.of("images have no point, so all their cells weigh the same", list(data.images[~counts.any(1)]))
    data = replace(data, attributes=data.attributes + added, values=np.hstack([data.values, counts]), unscaled=unscaled)
    return data, clicks.left_out + unclicked
