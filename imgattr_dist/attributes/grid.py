"""Colour and micro-texture histograms for each cell of a grid, which interest points then weight."""

from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from imgattr_dist.attributes.family import Column, Family, each_picture
from imgattr_dist.attributes.kernels.hsv import hsv
from imgattr_dist.attributes.kernels.patterns import PATTERNS, patterns
from imgattr_dist.attributes.kernels.summaries import counts, shares
from imgattr_dist.compiled import Bytes
from imgattr_dist.errors import InputError
from imgattr_dist.imaging.picture import Picture

# Where each hue starts, in degrees. Red wraps round through 0.
_HUES = {"red": 316, "orange": 20, "yellow": 40, "green": 75, "cyan": 155, "blue": 190, "violet": 270, "magenta": 295}
_LEVEL_STARTS = (0.2, 0.7)
_COLOURS = [
    f"{value} {saturation} {hue}"
    for hue, saturation, value in product(_HUES, ("greyish", "muted", "vivid"), ("dark", "mid-tone", "bright"))
]
_CONTENTS = [*_COLOURS, *(f"micro-texture pattern {number}" for number in range(PATTERNS))]

COLOUR_BINS = len(_COLOURS)
CELL_VALUES = len(_CONTENTS)
LARGEST_SIZE = 8


def family(size: str = "3") -> Family:
    """`size` cells across and down. Columns are `grid_<cell>_<value>`, both from 0, with cells row by row."""
    if size not in map(str, range(1, LARGEST_SIZE + 1)):
        raise InputError(f"the grid's size must be a whole number from 1 to {LARGEST_SIZE}, not {size!r}")
    cells = int(size)
    columns = tuple(_column(cell, value, cells) for cell in range(cells**2) for value in range(CELL_VALUES))
    return Family(
        "grid",
        f"1-size{size}",
        f"Colour and micro-texture histograms in each cell of a {size}x{size} grid.",
        columns,
        each_picture(partial(_measure, cells, [column.name for column in columns])),
        settings={"size": size},
        cost_ms=3,
    )


def cell_histograms(picture: Picture, size: int) -> NDArray[np.float64]:
    """(cells, 131): 72 colour shares, then 59 pattern shares. Cells of a tiny picture share pixels."""
    colours, textures = _colour_bins(picture), patterns(picture)
    return np.array(
        [
            np.concatenate([shares(counts(colours[cell], COLOUR_BINS)), shares(counts(textures[cell], PATTERNS))])
            for cell in product(*(_spans(side, size) for side in colours.shape))
        ]
    )


def _measure(size: int, names: list[str], picture: Picture) -> dict[str, float]:
    return dict(zip(names, cell_histograms(picture, size).ravel().tolist(), strict=True))


def _column(cell: int, value: int, size: int) -> Column:
    content, place = _CONTENTS[value], f"row {cell // size + 1}, column {cell % size + 1}"
    description = f"The share of {content} in {place} of a {size}x{size} grid."
    return Column(f"grid_{cell}_{value}", f"{content} in {place}", description, "share of the cell")


def _spans(length: int, size: int) -> list[slice]:
    starts = [step * length // size for step in range(size + 1)]
    return [slice(starts[step], max(starts[step + 1], starts[step] + 1)) for step in range(size)]


def _colour_bins(picture: Picture) -> Bytes:
    def passed(plane: NDArray, starts: list[float] | tuple[float, ...]) -> Bytes:
        return sum(((plane >= np.float32(start)).view(np.uint8) for start in starts), np.zeros(plane.shape, np.uint8))

    hue, saturation, value = hsv(picture)
    hues = passed(hue, [start / 360 for start in _HUES.values()]) & 7  # Past all eight starts is red again.
    return 9 * hues + 3 * passed(saturation, _LEVEL_STARTS) + passed(value, _LEVEL_STARTS)
