"""The images of a store, as items to recommend."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.arrays import Floats, Integers, sample_rows
from imgattr_dist.learning.data.attributes import Attribute, is_measured, matrix_of
from imgattr_dist.recommendation.events import Events
from imgattr_dist.recommendation.features import FeatureSpace
from imgattr_dist.storage.store import Snapshot

# Tests rank the sold items among this many unsold ones at most, so that their cost follows the purchases.
_MOST_UNSOLD = 20_000


def scan_values(snapshot: Snapshot, attributes: Sequence[Attribute]) -> Iterator[tuple[pa.ChunkedArray, Floats]]:
    """Each part's images and their values, all NaN for one that was not measured."""
    families = list({attribute.family for attribute in attributes})
    for table in snapshot.scan(["image", "status", "families", *(attribute.name for attribute in attributes)]):
        values = matrix_of(table, attributes, None)
        values[~is_measured(table, families)] = np.nan
        yield table["image"], values


def narrowed(events: Events, images: Sequence[str]) -> tuple[Events, list[str]]:
    """The same purchases, over the items that training and testing use."""
    unsold = np.flatnonzero(events.sales() == 0)
    kept = np.union1d(events.items, unsold[sample_rows(len(unsold), _MOST_UNSOLD, seed=0)])
    events = replace(events, items=np.searchsorted(kept, events.items), shape=(events.shape[0], len(kept)))
    return events, [images[item] for item in kept]


def values_of(snapshot: Snapshot, attributes: Sequence[Attribute], images: Sequence[str]) -> Floats:
    """The attributes of these images, a row each."""
    values = np.empty((len(images), len(attributes)), np.float32)
    row_of = {image: row for row, image in enumerate(images)}
    for names, found in scan_values(snapshot, attributes):
        rows = places_in(row_of, names.to_pylist())
        values[rows[rows >= 0]] = found[rows >= 0]
    return values


def measured_features(
    snapshot: Snapshot, attributes: Sequence[Attribute], space: FeatureSpace, also: Sequence[str]
) -> tuple[list[str], Floats]:
    """The images that were measured or are named in `also`, in order, and their features."""
    images: list[str] = []
    features = [np.empty((0, space.axes.shape[1]), np.float32)]
    named = pa.array(also, pa.string())
    for names, values in scan_values(snapshot, attributes):
        kept = ~np.isnan(values).all(1) | pc.is_in(names, named).to_numpy()
        images += names.filter(kept).to_pylist()
        features.append(space.features(values[kept]))
    order = sorted(range(len(images)), key=images.__getitem__)
    return [images[row] for row in order], np.concatenate(features)[order]


def places_in(row_of: dict[str, int], images: Sequence[str]) -> Integers:
    """Each image's row, or -1 where it has none."""
    return np.array([row_of.get(image, -1) for image in images], np.int64)
