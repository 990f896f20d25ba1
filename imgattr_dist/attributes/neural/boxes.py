"""Geometry of boxes: rows of (left, top, right, bottom), as fractions of the image's width and height."""

import numpy as np
from numpy.typing import NDArray

Boxes = NDArray[np.float64]


def areas(boxes: Boxes) -> NDArray[np.float64]:
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)


def centres(boxes: Boxes) -> NDArray[np.float64]:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def covered(boxes: Boxes, times: int = 1) -> float:
    """The exact share of the image that lies in at least `times` boxes."""
    xs, ys = np.unique(boxes[:, 0::2]), np.unique(boxes[:, 1::2])
    across = (boxes[:, [0]] <= xs[:-1]) & (xs[1:] <= boxes[:, [2]])
    down = (boxes[:, [1]] <= ys[:-1]) & (ys[1:] <= boxes[:, [3]])
    depth = down.T.astype(np.float64) @ across
    return float(np.diff(ys) @ (depth >= times) @ np.diff(xs))


def centre_of_gravity(boxes: Boxes) -> NDArray[np.float64]:
    """The mean centre, weighted by area; the middle of the image when there is no box."""
    weights = areas(boxes)
    return np.average(centres(boxes), axis=0, weights=weights) if weights.any() else np.full(2, 0.5)


def spacing(boxes: Boxes) -> float:
    """The mean distance from a box's centre to the nearest other centre; 0 with fewer than two."""
    if len(boxes) < 2:
        return 0.0
    points = centres(boxes)
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    np.fill_diagonal(distances, np.inf)
    return float(distances.min(axis=1).mean())


def holds(boxes: Boxes, points: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Whether each box holds each point, as (points, boxes)."""
    return np.all((boxes[:, :2] <= points[:, None]) & (points[:, None] <= boxes[:, 2:]), axis=2)


def upper_bodies(people: Boxes, faces: Boxes) -> Boxes:
    """The top half of each person with a face. Of those who hold it, a face goes to the one whose head is nearest."""
    if not len(people):
        return people
    halves = people.copy()
    halves[:, 3] = centres(people)[:, 1]
    crowns = np.column_stack([centres(people)[:, 0], people[:, 1]])
    held = holds(people, centres(faces))
    distances = np.where(held, np.linalg.norm(centres(faces)[:, None] - crowns, axis=2), np.inf)
    return halves[np.unique(distances.argmin(axis=1)[held.any(axis=1)])]
