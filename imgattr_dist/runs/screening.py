"""What an image's faults mean for a model that may never have seen their like."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.arrays import Integers, Mask
from imgattr_dist.auditing.faults import BLANK, FAULTS, Inspector, named
from imgattr_dist.storage.store import Snapshot

# A model is trusted with a fault that this share of its training images had, and this many.
_FAMILIAR_SHARE, _FAMILIAR_IMAGES = 0.05, 20


def fault_list(joined: str) -> list[str]:
    return joined.split(";") if joined else []


class Screened(NamedTuple):
    """For each row: its `faults` joined by `;`, whether one is `unfamiliar`, and a `tier` that is 0 if it may win."""

    faults: pa.Array
    unfamiliar: Mask
    tier: Integers

    def faults_of(self, row: int) -> list[str]:
        return fault_list(self.faults[row].as_py())


class Screen(NamedTuple):
    """The `inspector` of the images to score, and the faults that are `familiar` to the model."""

    inspector: Inspector
    familiar: Collection[str]

    def of(self, rows: pa.Table) -> Screened:
        faults = self.inspector.inspect(rows).faults
        unfamiliar = faults[:, [fault not in self.familiar for fault in FAULTS]].sum(1) > 0
        # However common placeholders are, any photo of the product is a better cover.
        return Screened(named(faults), unfamiliar, np.where(faults[:, FAULTS.index(BLANK)], 2, unfamiliar))


def familiar_faults(snapshot: Snapshot, images: Collection[str], thresholds: Mapping[str, float]) -> list[str]:
    """Those that enough of the training `images` have."""
    inspector, wanted = Inspector(snapshot.commit.families, thresholds), pa.array(set(images), pa.string())
    is_wanted = pc.is_in(snapshot.read(["image"])["image"], wanted)
    counts, done = np.zeros(len(FAULTS)), 0
    for rows in snapshot.scan(inspector.columns):
        counts += inspector.inspect(rows.filter(is_wanted[done : done + len(rows)])).faults.sum(0)
        done += len(rows)
    enough = max(_FAMILIAR_SHARE * len(wanted), _FAMILIAR_IMAGES)
    return [fault for fault, count in zip(FAULTS, counts, strict=True) if count >= enough]
