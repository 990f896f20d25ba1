"""Gradients, Canny edges and edge directions."""

import cv2
import numpy as np
from numpy import float32 as f32

from imgattr_dist.compiled import Bytes, Integers, Plane, compiled
from imgattr_dist.imaging.picture import Picture, shared_view

DIRECTIONS = 16

_LOW, _HIGH = f32(0.1), f32(0.2)
_EDGE, _WEAK, _STRONG = 1, 2, 3
_GAUSSIAN = cv2.getGaussianKernel(9, 1, cv2.CV_32F).ravel()
_DIFFERENCE, _BOX = np.array([-1, 0, 1], f32), np.ones(3, f32)
# Slightly low, so that a gradient exactly on a border falls in the bin that starts there.
_BIN_SLOPES = tuple(f32(np.tan(step * np.pi / DIRECTIONS) - 1e-5) for step in range(1, DIRECTIONS // 2))


def difference(plane: Plane | Bytes, axis: int) -> Plane:
    """The central difference, with mirrored borders."""
    return cv2.Sobel(plane, cv2.CV_32F, axis, 1 - axis, ksize=1, scale=0.5, borderType=cv2.BORDER_REFLECT)


def gradient(plane: Plane | Bytes) -> tuple[Plane, Plane]:
    """The central differences to the right and downward."""
    return difference(plane, axis=1), difference(plane, axis=0)


def magnitude(dx: Plane, dy: Plane) -> Plane:
    """Not OpenCV's, whose last digit depends on where the arrays lie in memory, and so differs from run to run."""
    squares = dx * dx
    squares += dy * dy
    return np.sqrt(squares, out=squares)


def sobel(plane: Plane, scale: float = 1) -> tuple[Plane, Plane]:
    """The gradients to the right and downward, with mirrored borders."""
    dx, dy = (cv2.Sobel(plane, -1, x, 1 - x, scale=scale, borderType=cv2.BORDER_REFLECT) for x in (1, 0))
    return dx, dy


def canny(plane: Plane) -> Bytes:
    """1 on the edges of a 0..1 plane, as scikit-image finds them: sigma 1, thresholds 0.1 and 0.2.

    OpenCV's own Canny rounds directions to 45 degrees, and so finds other pixels.
    """
    dx, dy = sobel(_smooth(plane))
    marks = np.zeros(plane.shape, np.uint8)
    _mark_ridges(dx, dy, magnitude(dx, dy), marks)
    _follow_edges(marks.ravel(), plane.shape[1], np.empty(plane.size, np.int32))
    marks &= _EDGE
    return marks


@shared_view
def edge_map(picture: Picture) -> Bytes:
    return canny(picture.grey)


def direction_bins(plane: Plane, threshold: float) -> Bytes:
    """Each Prewitt gradient's bin of the half turn, or `DIRECTIONS` where (|dx| + |dy|) / 2 is under `threshold`."""
    dx = cv2.sepFilter2D(plane, -1, _DIFFERENCE, _BOX, borderType=cv2.BORDER_REFLECT)
    dy = cv2.sepFilter2D(plane, -1, _BOX, _DIFFERENCE, borderType=cv2.BORDER_REFLECT)
    bins = np.empty(plane.shape, np.uint8)
    _bin_directions(dx.ravel(), dy.ravel(), f32(2 * threshold), bins.ravel())
    return bins


def _smooth(plane: Plane) -> Plane:
    """A Gaussian blur that averages over the pixels inside the frame only."""
    smooth = cv2.sepFilter2D(plane, -1, _GAUSSIAN, _GAUSSIAN, borderType=cv2.BORDER_CONSTANT)
    reach = len(_GAUSSIAN) // 2
    for lines in (smooth, smooth.T):
        inside = np.convolve(np.ones(len(lines), f32), _GAUSSIAN)[reach:-reach, None]
        for margin in (slice(reach), slice(max(reach, len(lines) - reach), None)):
            lines[margin] /= inside[margin]
    return smooth


@compiled
def _mark_ridges(dx: Plane, dy: Plane, size: Plane, marks: Bytes) -> None:
    """Mark the pixels whose gradient is at least as large as those one step ahead of it and behind it."""

    def peak(lean: float, centre: float, ahead: float, behind: float, corner: float, opposite: float) -> bool:
        return (centre >= ahead + lean * (corner - ahead)) & (centre >= behind + lean * (opposite - behind))

    for y in range(size.shape[0] - 2):
        above, level, below = size[y], size[y + 1], size[y + 2]
        for x in range(size.shape[1] - 2):
            centre, across, down = level[x + 1], dx[y + 1, x + 1], dy[y + 1, x + 1]
            steep, falling = abs(down) > abs(across), across * down >= f32(0)
            lean = abs((across if steep else down) / (down if steep else across))
            # Trying all four octants is faster than branching, as the loop then runs eight pixels at a time.
            ridge = steep & falling & peak(lean, centre, below[x + 1], above[x + 1], below[x + 2], above[x])
            ridge |= steep & ~falling & peak(lean, centre, below[x + 1], above[x + 1], below[x], above[x + 2])
            ridge |= ~steep & falling & peak(lean, centre, level[x + 2], level[x], below[x + 2], above[x])
            ridge |= ~steep & ~falling & peak(lean, centre, level[x], level[x + 2], below[x], above[x + 2])
            marks[y + 1, x + 1] = (ridge & (centre >= _LOW)) * (_WEAK + (centre >= _HIGH))


@compiled
def _follow_edges(marks: Bytes, columns: int, stack: Integers) -> None:
    """Turn into `_EDGE` each strong pixel and all that is joined to it. The frame is unmarked, so steps stay inside."""
    for start in range(marks.size):
        if marks[start] != _STRONG:
            continue
        marks[start], stack[0], depth = _EDGE, start, 1
        while depth:
            depth -= 1
            corner = stack[depth] - columns - 1
            for row in range(3):
                for column in range(3):
                    neighbour = np.uint32(corner + row * columns + column)
                    if marks[neighbour] >= _WEAK:
                        marks[neighbour], stack[depth] = _EDGE, neighbour
                        depth += 1


@compiled
def _bin_directions(dx: Plane, dy: Plane, threshold: np.float32, bins: Bytes) -> None:
    for i in range(dx.size):
        across, down = abs(dx[i]), abs(dy[i])
        # Gradients from 90 to 180 degrees are turned back by a quarter.
        turned = (dx[i] * dy[i] < f32(0)) | (across == f32(0))
        run, rise = (down, across) if turned else (across, down)
        step = f32(DIRECTIONS // 2) if turned else f32(0)
        for k in range(len(_BIN_SLOPES)):
            step += f32(1) if rise >= run * _BIN_SLOPES[k] else f32(0)
        bins[i] = np.int32(step if across + down >= threshold else f32(DIRECTIONS))
