"""What an image's faults mean for a model that may never have seen their like."""

from collections.abc import Collection, Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from imgattr_dist.arrays import Floats, Integers, Mask, sample_rows
from imgattr_dist.attributes import quality
from imgattr_dist.auditing.faults import BLANK, FAULTS, WEIGHTS, Inspector
from imgattr_dist.extraction.unstored import measure_files
from imgattr_dist.storage.objects import Source
from imgattr_dist.storage.sampling import read_images
from imgattr_dist.storage.store import Snapshot
from imgattr_dist.threads import one_thread

# A model is trusted with a fault that this share of its training images had, and this many.
_FAMILIAR_SHARE, _FAMILIAR_IMAGES = 0.05, 10
_SAMPLED_IMAGES = 200


class Screen(NamedTuple):
    """The `inspector` of the images to score, and the faults that are `familiar` to the model.

    A run of format 1 does not know those. No fault makes an image unfamiliar to it, but each counts against a cover.
    """

    inspector: Inspector
    familiar: Collection[str] | None

    def unfamiliar(self, faults: Mask) -> Mask:
        """Which images have a fault that is not familiar."""
        familiar = FAULTS if self.familiar is None else self.familiar
        return faults[:, [fault not in familiar for fault in FAULTS]].sum(1) > 0

    def tiers(self, faults: Mask) -> Integers:
        """A photo goes after all those of a lower tier."""
        counts = faults @ np.where(np.isin(FAULTS, list(self.familiar or ())), 0, WEIGHTS)
        # However common placeholders are, any photo of the product is a better cover.
        return np.where(faults[:, FAULTS.index(BLANK)], WEIGHTS.sum(), counts)


def familiar_faults(snapshot: Snapshot, images: Collection[str], thresholds: Mapping[str, float]) -> list[str]:
    """Those that enough of the training `images` have."""
    inspector = Inspector(snapshot.commit.families, thresholds)
    wanted = sorted(set(images))
    counts = np.zeros(len(FAULTS))
    for rows in snapshot.rows_of(set(wanted), inspector.columns):
        counts += inspector.inspect(rows).faults.sum(0)
    if not inspector.sees_quality:
        counts = np.maximum(counts, _shares_in_a_sample(snapshot.commit.images, wanted, thresholds) * len(wanted))
    return list(compress(FAULTS, counts >= max(_FAMILIAR_SHARE * len(wanted), _FAMILIAR_IMAGES)))


def _shares_in_a_sample(source: Source, images: list[str], thresholds: Mapping[str, float]) -> Floats:
    """New images are always checked for faults, so a table without `quality` must not make usual ones look strange."""
    families = [quality.family()]
    files = read_images(source, [images[row] for row in sample_rows(len(images), _SAMPLED_IMAGES, seed=0)])
    with one_thread():
        rows = [row for image, data in files for row in measure_files({image: data}, families)]
    if not rows:
        return np.zeros(len(FAULTS))
    return Inspector(families, thresholds).inspect(pa.concat_tables(rows)).faults.mean(0)
