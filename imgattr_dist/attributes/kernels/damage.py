"""Traces that blur, enlarging and JPEG leave in an image's own pixels."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from imgattr_dist.compiled import Bytes, Plane

_DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1))
_CELL, _STRONGEST_CELLS, _MARGIN = 16, 10, 6
_BLOCK = 8
# In fewer pixels, the subject itself can seem to repeat.
_SHORTEST_LINE = 128
# Cycles a pixel: enlarging 26 times, down to 2.4 times.
_FREQUENCIES = np.arange(1 / 26, 0.42, 1 / 2048)
_OFFSETS = np.arange(1, 9)
_LEAST_COHERENCE = 0.33


def blur(grey: Bytes) -> float:
    """How little steeper the strongest edges are than they would be if smoothed, in the direction that is worst.

    A soft background does not count, since a few sharp edges are enough. 0 where there is no edge.
    """
    inner = _without_borders(grey)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN].astype(np.float32)
    if min(inner.shape) < _CELL + 4:
        return 0.0
    fine = cv2.GaussianBlur(inner, (5, 5), 0.7)
    coarse = cv2.GaussianBlur(cv2.pyrDown(inner), (9, 9), 1.41)
    slopes = np.array([(_steepest(fine, *way, _CELL), _steepest(coarse, *way, _CELL // 2) / 2) for way in _DIRECTIONS])
    # Stripes and horizons have no edge in one direction, which says nothing of their focus.
    counted = slopes[:, 1] > max(slopes[:, 1].max() / 4, 0.1)
    return float(np.max(slopes[counted, 1] / slopes[counted, 0], initial=0).clip(max=1))


def _without_borders(grey: Bytes) -> Bytes:
    """A blurred photo that was padded to a square has two sharp edges."""
    rows, columns = (np.flatnonzero(np.ptp(grey, axis=axis) > 12) for axis in (1, 0))
    if not (len(rows) and len(columns)):
        return grey
    inner = grey[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return inner if inner.size > grey.size / 3 else grey


def _steepest(plane: Plane, down: int, across: int, cell: int) -> float:
    height, width = plane.shape
    ahead, behind = (
        plane[1 + sign * down : height - 1 + sign * down, 1 + sign * across : width - 1 + sign * across]
        for sign in (1, -1)
    )
    rows, columns = (height - 2) // cell, (width - 2) // cell
    steps = cv2.absdiff(ahead, behind)[: rows * cell, : columns * cell]
    by_cell = steps.reshape(rows, cell, -1).max(1).reshape(rows, columns, cell).max(2)
    return float(np.sort(by_cell, axis=None)[-_STRONGEST_CELLS:].mean())


def blockiness(lines: Bytes) -> float:
    """How many grey levels the lines jump at every eighth pixel, beyond what they jump elsewhere."""
    if lines.shape[1] < _SHORTEST_LINE:
        return 0.0
    steps = np.abs(np.diff(lines.astype(np.int16)))
    # The cap keeps the few true edges that lie on the grid from counting for much.
    jumps = (steps[:, 1:-1] - np.maximum(steps[:, 2:], steps[:, :-2])).clip(0, 12).mean(0)
    by_phase = jumps[: len(jumps) // _BLOCK * _BLOCK].reshape(-1, _BLOCK).mean(0)
    # A white backdrop has no blocks at any quality.
    return float(by_phase.max() - np.median(by_phase)) / max(0.4, float(np.mean(lines < 250)))


def detail(rows: Bytes, columns: Bytes) -> float:
    """The mean frequency of the lines' slopes, in cycles a pixel. Enlarging divides it by the factor."""
    weighted = total = 0.0
    for lines in (rows, columns):
        frequencies = fft.rfftfreq(lines.shape[1])
        levels = lines[::2].astype(np.float32)
        power = np.square(np.abs(fft.rfft(np.diff(levels, prepend=levels[:, :1])))).mean(0) / np.sinc(frequencies) ** 2
        weighted, total = weighted + power @ frequencies, total + power.sum()
    return float(weighted / max(total, 1))


def enlargement(rows: Bytes, columns: Bytes) -> float:
    """By what factor the image was enlarged, or 1 if no factor from 2.4 to 26 shows both across and down.

    Enlarging k times mirrors the spectrum about 1/2k cycles a pixel, whatever the interpolation. Blur does not.
    """
    if min(rows.shape[1], columns.shape[1]) < _SHORTEST_LINE:
        return 1.0
    coherence = np.minimum(_mirroring(rows), _mirroring(columns))
    # JPEG's blocks mirror it at every eighth, and nothing else does so as much at three eighths.
    eighths = np.abs(_FREQUENCIES * _BLOCK - np.round(_FREQUENCIES * _BLOCK)) < 0.05
    of_blocks = coherence[eighths & (_FREQUENCIES > 0.3)].max()
    coherence[eighths & (coherence <= 1.05 * of_blocks)] = 0
    if coherence.max() < _LEAST_COHERENCE:
        return 1.0
    # Repeated pixels give peaks at the multiples too.
    peaks, _ = ndimage.label(coherence >= 0.85 * coherence.max())
    frequency = _FREQUENCIES[peaks == 1].mean()
    # A grid of pictures can mirror it too, but is sharp between its lines, and has no peak at the double.
    repeats_pixels = np.interp(2 * frequency, _FREQUENCIES, coherence, right=1) >= _LEAST_COHERENCE / 2
    return float(1 / frequency) if repeats_pixels or _is_smooth(rows, round(1 / frequency)) else 1.0


def _is_smooth(lines: Bytes, reach: int) -> bool:
    """Over `reach` pixels, the squared change across a sharp edge adds up, and across a ramp it multiplies."""
    levels = lines.astype(np.float32)
    return np.square(levels[:, reach:] - levels[:, :-reach]).mean() > 1.5 * reach * np.square(np.diff(levels)).mean()


def _mirroring(lines: Bytes) -> NDArray[np.float64]:
    """For each of `_FREQUENCIES`, how far the phases just below its half foretell those just above."""
    length = min(lines.shape[1], 1024)
    start = (lines.shape[1] - length) // 2
    levels = lines[:, start : start + length].astype(np.float32)
    sums = np.arange(int(length * 0.43))
    spectra = fft.rfft(np.diff(levels, prepend=levels[:, :1]))[:, : len(sums) // 2 + len(_OFFSETS) + 2]
    phases = spectra / (np.abs(spectra) + np.float32(0.05 * length**0.5))
    # Lines of plain backdrop have no phases, and must not water down those of the subject.
    products = phases.T @ phases / max(np.count_nonzero(np.ptp(levels, axis=1) > 12), len(lines) / 2)
    below = sums[:, None] // 2 - _OFFSETS
    coherence = np.abs((products[below.clip(0), sums[:, None] - below] * (below > 0)).mean(1))
    # One straight edge mirrors the spectrum about every frequency alike.
    coherence -= ndimage.median_filter(coherence, 15)
    return np.interp(_FREQUENCIES, (sums - 0.5) / length, ndimage.maximum_filter1d(coherence, 2))
