"""The categories that a run knows, and which of them an image to be scored belongs to."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from imgattr_dist.arrays import Integers
from imgattr_dist.learning.data.dataset import Dataset, content_numbers
from imgattr_dist.learning.portable import Portable
from imgattr_dist.names import folded
from imgattr_dist.storage.parts import UNCATEGORISED


@dataclass(frozen=True)
class KnownCategories(Portable, tag="known categories"):
    """Where the `names` came from a sheet, no folder tells them. The run then keeps the sorted `contents` of its own
    images, with the `codes` of their categories.
    """

    names: list[str]
    contents: Integers
    codes: Integers

    @classmethod
    def of(cls, data: Dataset) -> "KnownCategories":
        names, codes = np.unique(data.categories, return_inverse=True)
        remembered = data.contents if data.question.has_own_categories else data.contents[:0]
        contents, first = np.unique(remembered, return_index=True)
        return cls(names.tolist(), contents, codes[first])

    def spelled(self, name: str | None) -> str | None:
        """A category as training had it, or None if it did not. `Shoes` is `shoes`, unless both exist."""
        return self._spellings.get(name or "") or self._spellings.get(folded(name or ""))

    def of_images(
        self, hashes: Sequence[str | None], folders: Iterable[list[str]], defaults: Iterable[str]
    ) -> list[str]:
        """That of the same file in training, or its default if known, or else the last of its `folders` that is."""
        return [
            self._remembered(content) or self.spelled(default) or self._nearest(own) or default
            for content, own, default in zip(content_numbers(hashes), folders, defaults, strict=True)
        ]

    def commonest(self, names: Iterable[str]) -> str | None:
        """The one category for a set, whose photos could not be compared under different ones."""
        counts = Counter(sorted(filter(self.spelled, names)))
        return counts.most_common(1)[0][0] if counts else None

    def _remembered(self, content: np.integer) -> str | None:
        place = int(np.searchsorted(self.contents, content))
        return self.names[self.codes[place]] if content and content in self.contents[place : place + 1] else None

    def _nearest(self, folders: list[str]) -> str | None:
        return next(filter(None, map(self.spelled, reversed(folders))), None)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        names = [name for name in self.names if name != UNCATEGORISED]
        return {folded(name): name for name in names} | {name: name for name in names}
