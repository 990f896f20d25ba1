"""Laying one miniature over another, to tell a cropped copy from a photo that is merely alike."""

from functools import cache

import numpy as np
from scipy import ndimage

from imgattr_dist.arrays import Floats, Mask
from imgattr_dist.attributes.quality import COLOUR_SIDE, GREY_SIDE

# In half frames: how far an edge of the one may lie from the same edge of the other.
_FURTHEST_EDGE = 0.4
_FINENESS = 32


def planes_of(miniatures: np.ndarray) -> tuple[Floats, Floats]:
    """Their grey levels as (images, rows, columns), and their colours as (images, 2, rows, columns)."""
    levels = miniatures.astype(np.float32)
    grey, colour = levels[:, : GREY_SIDE**2], levels[:, GREY_SIDE**2 :] - 128
    return grey.reshape(-1, GREY_SIDE, GREY_SIDE), colour.reshape(-1, 2, COLOUR_SIDE, COLOUR_SIDE)


def reframed(grey: Floats, colour: Floats) -> tuple[Floats, Floats]:
    """Each cropped to where its edges lie, so that more or less backdrop around a product changes nothing."""
    edges = np.hypot(*np.gradient(grey, axis=(1, 2))) + 0.01
    places = _places(GREY_SIDE)
    profiles = np.stack([edges.sum(2), edges.sum(1)], 1)
    profiles /= profiles.sum(2, keepdims=True)
    middles = profiles @ places
    spreads = np.sqrt(profiles @ places**2 - middles**2)
    # Evenly spread edges keep 95% of the frame.
    crops = np.stack([middles, 0.95 * 3**0.5 * spreads - 1], 2)
    return _cropped(grey, crops)[0], _cropped(colour, crops[:, None])[0]


def are_copies(first: np.ndarray, second: np.ndarray, *, mirrored: bool) -> Mask:
    """For each pair of miniatures, whether some crop makes them the same picture.

    What may remain grows with the picture's own slopes, as the error of reading between a miniature's pixels does.
    """
    (one, own_colour), (other, other_colour) = planes_of(first), planes_of(second)
    if mirrored:
        one, own_colour = one[..., ::-1], own_colour[..., ::-1]
    # Nearly all pairs are ruled out at half the size, for a fifth of the work.
    crops, gaps, slope = _aligned(halved(one), halved(other), np.zeros((len(one), 2, 2), np.float32), steps=3)
    hopeful = np.flatnonzero(_root_mean_square(gaps) <= 0.65 * slope + 1)
    crops, gaps, slope = _aligned(one[hopeful], other[hopeful], crops[hopeful], steps=3)
    gaps = _less_softness(one[hopeful], gaps)
    moved = np.abs(crops).sum(2).max(1)
    allowed = (0.055 + np.minimum(moved, 0.04)) * slope + 0.6
    colours, inside = _cropped(other_colour[hopeful], crops[:, None])
    colour_gaps = np.abs((colours - own_colour[hopeful]) * inside).max((1, 2, 3), initial=0)
    colour_span = np.ptp(own_colour[hopeful], axis=(2, 3)).max(1)

    same = np.zeros(len(one), bool)
    same[hopeful] = (
        (moved <= _FURTHEST_EDGE)
        & (_root_mean_square(gaps) <= allowed)
        & (np.abs(gaps).max((1, 2)) <= 5.5 * allowed)
        & (colour_gaps <= 5 + (0.05 + np.minimum(1.5 * moved, 0.4)) * colour_span)
    )
    return same


def _aligned(one: Floats, other: Floats, crops: Floats, steps: int) -> tuple[Floats, Floats, Floats]:
    """Improve `crops` by the method of Lucas and Kanade. Also gives the gaps that remain, and the typical slope.

    A crop is a shift and a stretch, in half frames, down and across.
    """
    count, side, _ = one.shape
    down, across = np.gradient(one, axis=(1, 2))
    places = _places(side)
    effects = np.stack([down, down * places[:, None], across, across * places], 1).reshape(count, 4, side * side)
    # Holds still an axis along which nothing changes.
    damping = np.eye(4, dtype=np.float32) * 0.01 * side**2
    for _ in range(steps):
        moved, inside = _cropped(other, crops)
        counted = effects * inside.reshape(count, 1, side * side)
        gaps = (one - moved).reshape(count, side * side, 1)
        change = np.linalg.solve(counted @ effects.mT + damping, counted @ gaps) * (2 / side)
        crops = (crops + change.reshape(count, 2, 2)).clip(-_FURTHEST_EDGE, _FURTHEST_EDGE)
    moved, inside = _cropped(other, crops)
    return crops, (one - moved) * inside, _root_mean_square(np.hypot(down, across) * inside)


def _less_softness(one: Floats, gaps: Floats) -> Floats:
    """A crop is magnified, and so softer than the same part of its original. Takes out what that explains."""
    count, side, _ = one.shape
    bends = np.stack([ndimage.correlate1d(one, [1, -2, 1], axis) for axis in (1, 2)], 1) * (gaps != 0)[:, None]
    bends, flat = bends.reshape(count, 2, side * side), gaps.reshape(count, side * side, 1)
    softness = np.linalg.solve(bends @ bends.mT + np.eye(2, dtype=np.float32), bends @ flat).clip(-0.5, 0.5)
    return (flat - bends.mT @ softness).reshape(gaps.shape)


def _cropped(planes: Floats, crops: Floats) -> tuple[Floats, Mask]:
    """The planes as read through their crops, and where that lies inside them."""
    side = planes.shape[-1]
    places = _places(side) * (1 + crops[..., 1:]) + crops[..., :1]
    pixels = (places + 1) * side / 2 - 0.5
    weights = _cubic_weights(side)[np.rint(pixels.clip(0, side - 1) * _FINENESS).astype(np.intp)]
    # The outermost pixels were smoothed with what lay beyond them, which a crop changes.
    inside = np.maximum(np.abs(places), np.abs(_places(side))) <= 1 - 2.5 / GREY_SIDE
    read = weights[..., 0, :, :] @ planes @ weights[..., 1, :, :].mT
    return read, inside[..., 0, :, None] & inside[..., 1, None, :]


@cache
def _places(side: int) -> Floats:
    """The pixels' centres, in half frames from the middle."""
    return (np.arange(side, dtype=np.float32) + 0.5) * 2 / side - 1


@cache
def _cubic_weights(side: int) -> Floats:
    """A row of the pixels' weights for each place that can be read."""
    far = np.abs(np.arange((side - 1) * _FINENESS + 1)[:, None] / _FINENESS - np.arange(side))
    weights = np.select([far < 1, far < 2], [(1.25 * far - 2.25) * far**2 + 1, -0.75 * (far - 1) * (far - 2) ** 2])
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def halved(planes: Floats) -> Floats:
    """(images, rows, columns) at half the size: the mean of each 2x2 square."""
    rows = planes[:, ::2] + planes[:, 1::2]
    return (rows[..., ::2] + rows[..., 1::2]) / 4


def _root_mean_square(planes: Floats) -> Floats:
    return np.sqrt(np.square(planes).mean((1, 2)))
