"""Where viewers clicked or looked, as counts for each grid cell and click rank."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from imgattr_dist.arrays import Floats, Integers
from imgattr_dist.attributes.grid import CELL_VALUES
from imgattr_dist.learning.data.attributes import GRID, POINTS, Attribute, block_of
from imgattr_dist.sheets.keys import join_keys
from imgattr_dist.sheets.numbers import read_numbers
from imgattr_dist.sheets.reader import read_sheet
from imgattr_dist.sheets.sheet import LeftOut
from imgattr_dist.storage.objects import Location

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
    """How many cells lie along a side of the grid whose columns are among these attributes."""
    return math.isqrt(block_of(attributes, GRID).sum() // CELL_VALUES)


@dataclass(frozen=True)
class Clicks:
    """Each clicked image's counts, all viewers pooled, as (cells * ranks)."""

    counts: dict[str, Floats]
    width: int
    left_out: list[LeftOut]

    @property
    def attributes(self) -> list[Attribute]:
        names = (f"clicks_{cell}_{rank + 1}" for cell, rank in np.ndindex(self.width // RANKS, RANKS))
        about = "Clicks of one rank in one cell."
        return [
            Attribute(name=name, family=POINTS, label="interest", description=about, unit="count") for name in names
        ]

    def of(self, images: Sequence[str] | np.ndarray) -> Floats:
        """(images, width), with zeros for an image that has no click."""
        none = np.zeros(self.width)
        return np.array([self.counts.get(image, none) for image in images], np.float32).reshape(-1, self.width)


def read_clicks(location: Location, images: Sequence[str], size: int, source: str = "") -> Clicks:
    """Count a sheet's points in a grid of `size` by `size` cells. `images` are the table's, which lie in `source`."""
    sheet = read_sheet(location, ["image", "order", "x", "y"])
    joined = join_keys(sheet, "image", images, source)
    order, x, y = (read_numbers(sheet, name) for name in ("order", "x", "y"))
    sheet.refuse(~(order >= 0) | (order % 1 != 0), "order", "must be a whole number: each viewer's clicks count from 1")
    inside = (x >= 0) & (x <= 1) & (y >= 0) & (y <= 1)
    if inside.mean() < 0.5:
        raise sheet.error(int(inside.argmin()), "x and y must be fractions of the image's width and height, not pixels")
    rank = (order - min(1, order.min())).astype(int)  # Some sheets count from 0.
    image_of = joined.image_of_rows()
    used = inside & (rank < RANKS) & (image_of >= 0)
    clicked, places = np.unique(image_of[used], return_inverse=True)
    counts = np.zeros((len(clicked), size * size * RANKS))
    np.add.at(counts, (places, cell_of(x[used], y[used], size) * RANKS + rank[used]), 1)
    left_out = [replace(item, reason=f"point {item.reason}") for item in joined.left_out]
    left_out += sheet.left_out("points lie outside their image", ~inside)
    return Clicks({images[image]: row for image, row in zip(clicked, counts, strict=True)}, counts.shape[1], left_out)
