"""A quadtree fractal coder: each block is a turned, scaled and shifted copy of a halved block of the same plane."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from imgattr_dist.compiled import Bytes, Plane, compiled

# The first and last level of the tree. Level l has 2**l blocks a side.
DEPTHS = {"Low": (2, 4), "Medium": (2, 5), "High": (3, 6)}

_TOLERATED_RMSE = 8
_LATTICE = 8
_LEAF_BITS = 21
_BATCH = 128  # Blocks whose products fit in the processor's cache.


class Code(NamedTuple):
    """What a coder made of a plane: the error in grey levels, and the size."""

    rmse: float
    bytes: float


def fractal_codes(levels: Bytes) -> list[Code]:
    """The code of a square plane, whose side is a multiple of 256, at each of `DEPTHS`."""
    plane = levels.astype(np.float32)
    halved = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    errors = {level: _block_errors(plane, halved, len(plane) >> level) for level in range(2, 7)}
    return [_quadtree(errors, first, last) for first, last in DEPTHS.values()]


def _quadtree(errors: dict[int, Plane], first: int, last: int) -> Code:
    visited = np.ones(errors[first].shape, bool)
    mean_square, bits = 0.0, 0
    for level in range(first, last + 1):
        split = visited & (errors[level] > _TOLERATED_RMSE**2) & (level < last)
        leaves = errors[level][visited & ~split]
        mean_square += leaves.sum(dtype=np.float64) / visited.size
        bits += _LEAF_BITS * leaves.size + int(visited.sum())
        visited = split.repeat(2, axis=0).repeat(2, axis=1)
    return Code(mean_square**0.5, bits / 8)


def _block_errors(plane: Plane, halved: Plane, side: int) -> Plane:
    """Each block's mean squared error under its best candidate.

    A flip only changes the signs of a block's four symmetry parts, so four products of a quarter of the size give
    the fits to all four flips. With the transposed candidates that makes the eight turns.
    """
    candidates = _blocks(halved, side)
    step = max(1, len(candidates) // _LATTICE)
    candidates = candidates[::step, ::step]
    sources = _symmetry_parts(np.concatenate([candidates, candidates.swapaxes(2, 3)]))
    targets = _symmetry_parts(_blocks(plane, side))
    lengths = np.sqrt(_energies(sources))
    sources /= np.maximum(lengths, 1e-6)
    explained = np.zeros(targets.shape[2], np.float32)
    sources = np.ascontiguousarray(sources.transpose(0, 2, 1))
    for start in range(0, len(explained), _BATCH):
        _best_fits(sources @ targets[..., start : start + _BATCH], lengths, explained[start : start + _BATCH])
    return np.maximum(_energies(targets) - explained, 0).reshape(len(plane) // side, -1) / side**2


def _blocks(plane: Plane, side: int) -> Plane:
    """(block row, block column, row, column)."""
    return plane.reshape(len(plane) // side, side, -1, side).swapaxes(1, 2)


def _symmetry_parts(blocks: Plane) -> Plane:
    """(4, pixels of a quarter, blocks): the even and odd parts along both axes, without the mean. Lengths are kept."""
    pixels = np.ascontiguousarray(blocks.transpose(2, 3, 0, 1))
    half = len(pixels) // 2
    top, bottom = pixels[:half], pixels[: half - 1 : -1]
    parts = np.empty((2, 2, half, half, *blocks.shape[:2]), np.float32)
    for (even, odd), rows in zip(parts, ((top + bottom) / 2, (top - bottom) / 2), strict=True):
        np.add(rows[:, :half], rows[:, : half - 1 : -1], out=even)
        np.subtract(rows[:, :half], rows[:, : half - 1 : -1], out=odd)
    parts[0, 0] -= parts[0, 0].mean(axis=(0, 1))
    return parts.reshape(4, half * half, -1)


def _energies(parts: Plane) -> NDArray[np.float32]:
    return np.einsum("kpb,kpb->b", parts, parts)


@compiled
def _best_fits(products: Plane, lengths: Plane, explained: Plane) -> None:
    """The most of each block's energy that a candidate explains, with its contrast scaled by -1 to 1."""
    for source in range(products.shape[1]):
        length = lengths[source]
        for block in range(products.shape[2]):
            a, b = products[0, source, block], products[1, source, block]
            c, d = products[2, source, block], products[3, source, block]
            same, flipped = abs(a + b) + abs(c + d), abs(a - b) + abs(c - d)
            wanted = same if same > flipped else flipped
            allowed = wanted if wanted < length else length
            gain, best = allowed * (wanted + wanted - allowed), explained[block]
            explained[block] = gain if gain > best else best
