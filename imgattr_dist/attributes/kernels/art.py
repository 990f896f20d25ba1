"""The six principles of art, measured on a square thumbnail. Each gives its values in the order of its columns."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from imgattr_dist.attributes.kernels.edges import gradient, magnitude, sobel
from imgattr_dist.attributes.kernels.hsv import colour_shares, hsv
from imgattr_dist.attributes.kernels.saliency import spectral_residual
from imgattr_dist.attributes.kernels.summaries import blurred, cell_means, histogram, middle, shares
from imgattr_dist.attributes.kernels.thumbnails import SIDE
from imgattr_dist.compiled import Plane
from imgattr_dist.imaging.picture import Picture, shared_view

TURNS = (45, 90, 135, 180)
SECTORS, LEVEL_BINS, JUMP_BINS = 36, 16, 8

_CENTRE = (SIDE - 1) / 2
_DOWN, _ACROSS = np.indices((SIDE, SIDE)) - _CENTRE
_DISC = np.hypot(_DOWN, _ACROSS) <= SIDE / 2
_SECTOR = (np.arctan2(-_DOWN, _ACROSS)[_DISC] / (2 * np.pi) % 1 * SECTORS).astype(int)
_NEAR_THIRDS = np.hypot(abs(_DOWN) - SIDE / 6, abs(_ACROSS) - SIDE / 6) <= 16
_FIXATIONS, _SEEN_RADIUS = 10, 12


def balance(square: Picture) -> Iterator[float]:
    """How like its mirror images and its turns each plane is, and how the edges spread round the centre."""
    _, saturation, value = hsv(square)
    edges = magnitude(*sobel(value))
    planes = value, saturation, edges / (edges.max() or 1)
    for plane in planes:
        for mirrored in (plane[:, ::-1], plane[::-1], plane.T, plane[::-1, ::-1].T):
            yield 1 - np.abs(plane - mirrored).mean()
    for plane in planes:
        for degrees in TURNS:
            turn = cv2.getRotationMatrix2D((_CENTRE, _CENTRE), degrees, 1)
            turned = cv2.warpAffine(plane, turn, plane.shape, borderMode=cv2.BORDER_REPLICATE)
            yield 1 - np.abs(plane - turned).mean(where=_DISC)
    yield from shares(np.bincount(_SECTOR, edges[_DISC], SECTORS))


def emphasis(square: Picture) -> Iterator[float]:
    """Contrasts between the cells of an 8x8 grid, and where the saliency gathers."""
    hue, saturation, value = hsv(square)
    warmth = saturation * np.cos(2 * np.pi * (hue - 30 / 360))
    for cells in cell_means(np.array([value, saturation, warmth, *cv2.split(square.lab / 100)[1:]]), 8):
        yield from (cells.std(), np.ptp(cells), np.abs([np.diff(cells), np.diff(cells.T)]).mean())
    saliency = _saliency(square)
    yield middle(saliency, 3).sum()
    yield saliency[_NEAR_THIRDS].sum()
    yield np.sort(saliency, axis=None)[-(saliency.size // 10) :].sum()


def harmony(square: Picture) -> Iterator[float]:
    """The most colour in one 90-degree arc of hues, and in two opposite 60-degree arcs; 0 for a grey picture."""
    hue, saturation, value = (plane.ravel() for plane in hsv(square))
    wheel = shares(np.bincount((hue * 36).astype(int), saturation * value, 36))

    def arcs(bins: int) -> NDArray:
        return np.sum([np.roll(wheel, step) for step in range(bins)], axis=0)

    yield arcs(9).max()
    yield arcs(6).reshape(2, -1).sum(axis=0).max()


def variety(square: Picture) -> Iterator[float]:
    """The shares of the named colours, how many cover over 1%, and the histograms of hue, saturation and value."""
    yield from colour_shares(square)
    yield float(np.sum(colour_shares(square) > 0.01))
    for plane in hsv(square):
        yield from shares(histogram(plane, LEVEL_BINS))


def gradation(square: Picture) -> Iterator[float]:
    """For each Lab plane: how much it changes, how much of that runs one way, and their ratio."""
    for plane in cv2.split(square.lab / 100):
        slopes = gradient(plane)
        change = blurred(np.abs(slopes).sum(axis=0), 3)
        drift = np.abs([blurred(slope, 3) for slope in slopes]).sum(axis=0)
        yield from (change.mean(), drift.mean(), (drift / (change + 0.001)).mean())


def movement(square: Picture) -> Iterator[float]:
    """A simulated gaze goes to the most salient point not yet seen. A flat picture draws no gaze."""
    unseen = _saliency(square).copy()
    path: list[tuple[int, int]] = []
    while len(path) < _FIXATIONS and unseen.any():
        path.append(cv2.minMaxLoc(unseen)[3])
        cv2.circle(unseen, path[-1], _SEEN_RADIUS, 0, cv2.FILLED)
    across, down = np.diff(np.reshape(path, (-1, 2)), axis=0).T
    directions = np.rint(np.arctan2(-down, across) / (2 * np.pi) * JUMP_BINS).astype(int) % JUMP_BINS
    yield from shares(np.bincount(directions, minlength=JUMP_BINS))
    yield from shares(np.histogram(np.hypot(across, down), JUMP_BINS, (0, SIDE * 2**0.5))[0])


@shared_view
def _saliency(square: Picture) -> Plane:
    return spectral_residual(square.grey)
