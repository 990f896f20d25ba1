"""Averaging a sheet's rows: one label for each image in each context, such as a listing or a period."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from imgattr_dist.arrays import Floats, Integers, Sparse, codes_of, flags_of, paired


class Pool:
    """Averages by weight. A label's `images` entry is a position in the table, and `first_rows` has one of its rows.

    Rows are added up by slot first, which is a key in a context, as slots are few and one key may name many images.
    `key_links` pairs each label with each key that names it.
    """

    def __init__(
        self, keys: Integers, images_of_key: list[list[int]], contexts: Sequence[Integers], weights: Floats
    ) -> None:
        context = paired(*contexts) if contexts else None
        self.slots = codes_of(keys) if context is None else paired(keys, context)
        row_of_slot = np.empty(self.slots.max() + 1, int)
        row_of_slot[self.slots] = np.arange(len(keys))
        # Made after `row_of_slot`, so that only one array as long as the sheet is added at a time.
        self._by_slot = flags_of(self.slots, weights).T

        key_of_slot = keys[row_of_slot]
        found = [images_of_key[key] for key in key_of_slot.tolist()]
        slot_of_pair = np.repeat(np.arange(len(found)), list(map(len, found)))
        images = np.array([image for images in found for image in images])
        label_of_pair = codes_of(images) if context is None else paired(images, context[row_of_slot][slot_of_pair])
        first = np.unique(label_of_pair, return_index=True)[1]
        self.images = images[first]
        self.first_rows = row_of_slot[slot_of_pair[first]]
        self.key_links = (label_of_pair, key_of_slot[slot_of_pair])
        self._by_label = sparse.csr_array((np.ones(len(images)), (label_of_pair, slot_of_pair)))
        self.weights = self._by_label @ np.bincount(self.slots, weights)

    def __len__(self) -> int:
        return len(self.images)

    def mean(self, values: Floats | Sparse) -> Floats | Sparse:
        """From (rows, columns) to (labels, columns)."""
        return sparse.diags_array(1 / self.weights) @ (self._by_label @ (self._by_slot @ values))

    def links(self, codes: Integers) -> tuple[Integers, Integers]:
        """Each label, with each code that one of its rows has. -1 is no code."""
        in_slot = sparse.csr_array((np.ones(len(codes), bool), (self.slots, codes + 1)))
        labels, found = (self._by_label @ in_slot).nonzero()
        return labels[found > 0], found[found > 0]
