"""The elements of art, after Machajdik and Hanbury (2010): colour, texture and line."""

from dataclasses import replace

import cv2
import numpy as np

from imgattr_dist.attributes import colour, texture
from imgattr_dist.attributes.family import Column, Family, each_picture
from imgattr_dist.attributes.kernels.edges import edge_map
from imgattr_dist.attributes.kernels.summaries import ratio
from imgattr_dist.imaging.picture import Picture

_VOTES, _SHORTEST, _GAP = 10, 0.05, 3
_STATIC_DEGREES = 15

_REPEATED = (
    *colour.COLUMNS,
    *(column for column in texture.COLUMNS if not column.name.startswith(("glcm_h", "glcm_s", "gist"))),
)
_KINDS = {
    "static": ("level and upright lines", f"within {_STATIC_DEGREES} degrees of horizontal or vertical"),
    "slanted": ("slanted lines", f"over {_STATIC_DEGREES} degrees from both horizontal and vertical"),
}

COLUMNS = (
    *(replace(column, name=f"elements_{column.name}") for column in _REPEATED),
    *(
        Column(f"elements_{kind}_{name}", label.format(lines), f"The {amount} of straight edges {rule}{none}.", unit)
        for kind, (lines, rule) in _KINDS.items()
        for name, label, amount, none, unit in (
            ("count", "{}", "number", "", "count"),
            ("length", "total length of {}", "total length", "", "diagonals"),
            ("mean_length", "length in each of the {}", "mean length", "; 0 without any", "diagonals"),
        )
    ),
    Column(
        "elements_slanted_share",
        "slanted rather than level or upright lines",
        "The share of the straight edges' length that is slanted; 0 without any.",
        "0 to 1",
    ),
    Column(
        "elements_line_tilt",
        "tilt of lines",
        "The straight edges' mean angle to the nearer of horizontal and vertical, by length; 0 without any.",
        "degrees",
    ),
)


def family() -> Family:
    revision = f"1-colour{colour.family().revision}-texture{texture.family().revision}"
    description = "The elements of art: colour, texture and straight lines."
    return Family("elements", revision, description, COLUMNS, each_picture(measure), cost_ms=17)


def measure(picture: Picture) -> dict[str, float]:
    known = colour.measure(picture) | texture.measure(picture)
    values = {column.name: known[column.name] for column in _REPEATED} | _lines(picture)
    return {f"elements_{name}": value for name, value in values.items()}


def _lines(picture: Picture) -> dict[str, float]:
    edges = edge_map(picture)
    diagonal = np.hypot(*edges.shape)
    # OpenCV seeds its sampling afresh on each call.
    found = cv2.HoughLinesP(edges, 1, np.pi / 180, _VOTES, minLineLength=_SHORTEST * diagonal, maxLineGap=_GAP)
    ends = np.zeros((0, 4)) if found is None else found.reshape(-1, 4)
    spans = np.sort(np.abs(ends[:, 2:] - ends[:, :2]), axis=1)
    lengths, tilts = np.hypot(*spans.T) / diagonal, np.degrees(np.arctan2(*spans.T))
    values: dict[str, float] = {}
    for kind, chosen in zip(_KINDS, (tilts <= _STATIC_DEGREES, tilts > _STATIC_DEGREES), strict=True):
        count, length = chosen.sum(), lengths[chosen].sum()
        values |= {f"{kind}_count": count, f"{kind}_length": length, f"{kind}_mean_length": ratio(length, count)}
    values["slanted_share"] = ratio(values["slanted_length"], lengths.sum())
    values["line_tilt"] = ratio(tilts @ lengths, lengths.sum())
    return values
