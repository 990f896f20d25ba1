"""Faults that are too slight to tell from one photo, but plain beside another copy of the same picture."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pyarrow as pa

from imgattr_dist.arrays import Floats, Integers, Mask
from imgattr_dist.attributes.kernels.exposure import ON_BACKDROP
from imgattr_dist.attributes.quality import MINIATURE
from imgattr_dist.auditing.faults import FAULTS, Inspection
from imgattr_dist.duplicates.alignment import halved, planes_of
from imgattr_dist.duplicates.copies import miniatures_of
from imgattr_dist.options.thresholds import SIGNS

_SIGNS = ("overexposed", "watermarked")
# How far a copy's reading must lie above its twin's, as a share of the threshold.
_MARGIN = 0.4
_LEAST_CORRELATION = 0.8
_LARGEST_SET = 2000


def evidence_of(rows: pa.Table, inspection: Inspection) -> Floats:
    """A row for each image: its readings, whether others may be judged by it, and its picture as a unit vector."""
    grey = halved(planes_of(miniatures_of(rows[MINIATURE]))[0])
    pictures = (grey - grey.mean((1, 2), keepdims=True)).reshape(len(grey), grey.shape[1] ** 2)
    pictures /= np.linalg.norm(pictures, axis=1, keepdims=True) + 1
    readings = inspection.readings[:, [list(SIGNS).index(name) for name in _SIGNS]]
    # A product's front and back look alike on a backdrop, and only one of them may have a print.
    is_standard = (rows["quality_backdrop"].to_numpy() < ON_BACKDROP) & ~inspection.faults.any(1)
    return np.column_stack([readings, is_standard, pictures]).astype(np.float16)


def faults_beside_twins(evidence: Floats, rows: Integers, starts: Integers, thresholds: Mapping[str, float]) -> Mask:
    """A column for each of `FAULTS`. `rows` holds one set after another, and they begin at `starts`."""
    found = np.zeros((len(rows), len(FAULTS)), bool)
    margins = _MARGIN * np.array([thresholds.get(name, SIGNS[name].threshold) for name in _SIGNS])
    margins[[thresholds.get(name) == SIGNS[name].worst for name in _SIGNS]] = np.inf  # Turned off.
    columns = [FAULTS.index(SIGNS[name].fault) for name in _SIGNS]
    for start, stop in pairwise([*starts, len(rows)]):
        if 1 < stop - start <= _LARGEST_SET:
            own = evidence[rows[start:stop]].astype(np.float32)
            readings, is_standard, pictures = np.split(own, [len(_SIGNS), len(_SIGNS) + 1], axis=1)
            twins = (pictures @ pictures.T > _LEAST_CORRELATION) & (is_standard.T > 0)
            worse = (readings[:, None] - readings > margins) & (readings[:, None] > 0)
            found[start:stop, columns] = (worse & twins[..., None]).any(1)
    return found
