"""Faces and eyes by MTCNN (Zhang, Zhang, Li and Qiao, 2016): three small networks, each judging what the last let by.

Boxes are in pixels here, counted from 1 as they were when the networks were trained.
"""

from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from imgattr_dist.attributes.neural.boxes import Boxes, centres
from imgattr_dist.attributes.neural.networks import Rgb
from imgattr_dist.attributes.neural.runtime import onnx_session
from imgattr_dist.compiled import Integers, compiled

NETWORKS = Path(__file__).with_name("mtcnn")
FACE_CONFIDENCE = 0.9

_SMALLEST_FACE, _WINDOW, _STRIDE, _PYRAMID_STEP = 20, 12, 2, 0.709
_PROPOSED, _REFINED = 0.6, 0.7
_CROPS_AT_ONCE = 32


def find_faces(rgb: Rgb) -> tuple[Boxes, NDArray[np.float64]]:
    """Each face's box as shares of the image, and the angle in degrees between its eye line and the horizontal."""
    sums = cv2.integral(rgb)
    boxes = _squared(_proposals(sums))

    boxes, scores, shifts = _judged("refine", sums, boxes, 24, _REFINED)
    kept = _distinct(boxes, scores, 0.7)
    boxes = _squared(_shifted(boxes[kept], shifts[kept], 1))

    boxes, scores, shifts, marks = _judged("output", sums, boxes, 48, FACE_CONFIDENCE)
    run, rise = (np.abs(marks[:, [1, 6]] - marks[:, [0, 5]]) * (boxes[:, 2:] - boxes[:, :2] + 1)).astype(float).T
    boxes = _shifted(boxes, shifts, 1)
    kept = _distinct(boxes + np.array([0, 0, 1, 1]), scores, 0.7, of_the_smaller=True)
    return (boxes[kept] / np.tile(rgb.shape[1::-1], 2)).clip(0, 1), np.degrees(np.arctan2(rise, run))[kept]


def _proposals(sums: Integers) -> NDArray:
    """The first network slides its window over ever smaller copies of the image."""
    rows, columns, scale = sums.shape[0] - 1, sums.shape[1] - 1, _WINDOW / _SMALLEST_FACE
    whole, found = np.array([[0, 0, columns, rows]], np.int32), [np.empty((0, 9), np.float32)]
    while min(rows, columns) * scale >= _WINDOW:
        shrunk = _resampled(sums, whole, int(rows * scale + 1), int(columns * scale + 1))
        chances, shifts = (output[0] for output in _network("propose").run(None, {"pixels": shrunk}))
        down, across = np.nonzero(chances[1] >= _PROPOSED)
        corners = _STRIDE * np.column_stack([across, down]).astype(np.float32)
        boxes, scores = np.floor(np.hstack([corners + 1, corners + _WINDOW]) / scale), chances[1, down, across]
        found.append(np.column_stack([boxes, shifts[:, down, across].T, scores])[_distinct(boxes, scores, 0.5)])
        scale *= _PYRAMID_STEP
    boxes, shifts, scores = np.split(np.concatenate(found), [4, 8], axis=1)
    kept = _distinct(boxes, scores[:, 0], 0.7)
    return _shifted(boxes[kept], shifts[kept], 0)


def _judged(name: str, sums: Integers, boxes: NDArray, side: int, least: float) -> list[NDArray]:
    """The boxes that a network takes for faces, their scores, and its other outputs for them."""
    limits = sums.shape[1] - 1, sums.shape[0] - 1
    crops = np.hstack([np.maximum(boxes[:, :2], 1) - 1, np.minimum(boxes[:, 2:], limits)]).astype(np.int32)
    in_view = (crops[:, 2:] > crops[:, :2]).all(axis=1)
    outputs = []
    for batch in np.array_split(crops[in_view], 1 + len(crops) // _CROPS_AT_ONCE):
        # The runtime's own arrays, if kept, would hold on to the memory of the whole run.
        outputs.append(
            [one.copy() for one in _network(name).run(None, {"pixels": _resampled(sums, batch, side, side)})]
        )
    chances, *others = map(np.concatenate, zip(*outputs, strict=True))
    return [values[chances[:, 1] >= least] for values in (boxes[in_view], chances[:, 1], *others)]


def _shifted(boxes: NDArray, shifts: NDArray, extra_pixels: int) -> NDArray:
    return boxes + shifts * np.tile(boxes[:, 2:] - boxes[:, :2] + extra_pixels, 2)


def _squared(boxes: NDArray) -> NDArray:
    half = (boxes[:, 2:] - boxes[:, :2]).max(axis=1, keepdims=True) / 2
    return np.hstack([centres(boxes) - half, centres(boxes) + half])


def _distinct(boxes: NDArray, scores: NDArray, most: float, *, of_the_smaller: bool = False) -> NDArray[np.intp]:
    """The boxes that no better one overlaps by more than `most` of their union, or `of_the_smaller` box."""
    order, kept = np.argsort(-scores, kind="stable"), np.ones(len(boxes), bool)
    _suppress(np.ascontiguousarray(boxes[order], np.float32), most, of_the_smaller, kept)
    return order[kept]


@compiled
def _suppress(boxes: NDArray[np.float32], most: float, of_the_smaller: bool, kept: NDArray[np.bool_]) -> None:
    for better in range(len(boxes)):
        if kept[better]:
            left, top, right, bottom = boxes[better, 0], boxes[better, 1], boxes[better, 2], boxes[better, 3]
            for worse in range(better + 1, len(boxes)):
                width = min(right, boxes[worse, 2]) - max(left, boxes[worse, 0])
                height = min(bottom, boxes[worse, 3]) - max(top, boxes[worse, 1])
                if width > 0 and height > 0:
                    area = (right - left) * (bottom - top)
                    other = (boxes[worse, 2] - boxes[worse, 0]) * (boxes[worse, 3] - boxes[worse, 1])
                    whole = min(area, other) if of_the_smaller else area + other - width * height
                    kept[worse] &= width * height / whole <= most


def _resampled(sums: Integers, crops: Integers, rows: int, columns: int) -> NDArray[np.float32]:
    means = np.empty((len(crops), rows, columns, 3), np.float32)
    _fill_means(sums, crops, means)
    return means


@compiled
def _fill_means(sums: Integers, crops: Integers, means: NDArray[np.float32]) -> None:
    """Each new pixel is the plain mean of all the old ones that it touches, from the integral image."""
    count, rows, columns, _ = means.shape
    for crop in range(count):
        left, top = crops[crop, 0], crops[crop, 1]
        width, height = crops[crop, 2] - left, crops[crop, 3] - top
        for y in range(rows):
            above, below = top + y * height // rows, top + ((y + 1) * height + rows - 1) // rows
            for x in range(columns):
                start, end = left + x * width // columns, left + ((x + 1) * width + columns - 1) // columns
                share = np.float32(1) / np.float32((below - above) * (end - start))
                for c in range(3):
                    total = sums[below, end, c] - sums[below, start, c] - sums[above, end, c] + sums[above, start, c]
                    means[crop, y, x, c] = np.float32(total) * share


@cache
def _network(name: str) -> Any:
    return onnx_session(NETWORKS / f"{name}.onnx")
