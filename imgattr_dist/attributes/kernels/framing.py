"""Where the picture lies within its frame: inside a backdrop's margins, between bars, or above a missing part."""

import cv2
import numpy as np

from imgattr_dist.compiled import Bytes

_SAME_COLOUR, _OFF_GROUND, _LEAST_SIDE = 6, 14, 8
# What a JPEG decoder shows where the data has run out.
_MISSING_GREY = 128


def without_margins(rgb: Bytes) -> tuple[Bytes, bool]:
    """The part inside plain margins, if three corners share a colour. And whether those were bars beside a photo."""
    corners = rgb[[0, 0, -1, -1], [0, -1, 0, -1]].astype(float)
    ground = np.median(corners, axis=0)
    if np.count_nonzero(np.abs(corners - ground).max(1) <= _SAME_COLOUR) < 3:
        return rgb, False
    subject = cv2.inRange(rgb, ground - _OFF_GROUND, ground + _OFF_GROUND) == 0
    # One stray pixel is noise.
    rows, columns = (np.flatnonzero(np.count_nonzero(subject, axis=axis) > 1) for axis in (1, 0))
    if min(len(rows), len(columns)) < _LEAST_SIDE:
        return rgb, False
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    inner = rgb[box]
    if inner.shape[0] != rgb.shape[0] and inner.shape[1] != rgb.shape[1]:
        return inner, False
    # A photo ends in straight lines, which JPEG smears by a few pixels.
    ends = subject[box][[3, -4]] if inner.shape[1] == rgb.shape[1] else subject[box][:, [3, -4]]
    if inner.size < rgb.size and ends.mean() > 0.7:
        return inner[3:-3, 3:-3], True
    return inner, False


def missing_share(rgb: Bytes) -> float:
    """The share of the image, along one side, that is the flat grey of an upload that broke off."""
    is_grey = cv2.inRange(rgb, (_MISSING_GREY - 2,) * 3, (_MISSING_GREY + 2,) * 3)
    shares = [0.0]
    for turned in (is_grey, is_grey[::-1], is_grey.T, is_grey.T[::-1]):
        # Grey on the far side too is a backdrop.
        if turned[0].all() and np.count_nonzero(turned[-1]) < turned.shape[1] / 10:
            shares.append(int(np.argmin(turned.min(1) > 0)) / len(turned))
    return max(shares)
