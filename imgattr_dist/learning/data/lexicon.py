"""When an image counts as showing a phrase.

A cosine alone will not do: it varies also among images that do not show the thing, and is high for near misses. So
each image ranks all the phrases, and shows those that stand out from the rest and are not far behind its best.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from imgattr_dist.arrays import Floats, Integers, Mask, Sparse
from imgattr_dist.learning.portable import Portable

_CHUNK_ROWS = 1024
# An image clearly lacks a phrase that stands out by less than this.
_ABSENT = 2.0
# For a quality, this much cosine beyond its step is clear, on either side.
_CLEAR_OF_STEP = 0.025
# A concept is clear only if it is this close to the image's best phrase, or this much akin to it, as a dog is to a
# beagle. A film poster with "dog" in its title is neither.
_CLOSE, _AKIN = 0.75, 0.1


class Kind(IntEnum):
    """A built-in concept, a discovered thing, a user's own phrase, or a quality: a concept with an opposite."""

    CONCEPT = 0
    THING = 1
    OWN = 2
    QUALITY = 3


# By kind: how far a phrase must stand out, and how far it may lie behind the image's best concept and its best phrase
# of all. The unit is the deviation of that image's cosines. Concepts are broad, so that only other concepts are their
# rivals: "a dog" does not lose to "a beagle".
_SHOWN = np.array([[2.75, 1, np.inf], [3.25, np.inf, 0.5], [2.75, 1, np.inf], [np.inf, 0, 0]], np.float32)
_CLEARLY_SHOWN = np.array([[3.25, 0.5, np.inf], [4, np.inf, 0.2], [3.25, np.inf, 0.5], [np.inf, 0, 0]], np.float32)


class Reading(NamedTuple):
    """Each is (images, phrases). `strength` is 0 where a phrase is not shown, and else the greater the clearer."""

    strength: Floats
    clearly_shown: Mask
    clearly_absent: Mask


@dataclass(frozen=True)
class Lexicon(Portable, tag="lexicon"):
    """A vector for each phrase, with its `Kind`. `steps` has the cosine from which an image has a quality, or NaN.

    A saved run carries its lexicon, so the limits above are part of the run format.
    """

    vectors: Floats
    kinds: Integers
    steps: Floats

    def readings(self, embeddings: Floats) -> Iterator[Reading]:
        """A chunk of images at a time."""
        for start in range(0, max(1, len(embeddings)), _CHUNK_ROWS):
            chunk = embeddings[start : start + _CHUNK_ROWS].astype(np.float32)
            yield self._reading(chunk @ self._float32_vectors.T)

    def shown(self, embeddings: Floats) -> Sparse:
        """(images, phrases): the `strength` of all the readings."""
        return sparse.vstack([sparse.csr_array(reading.strength) for reading in self.readings(embeddings)], "csr")

    @cached_property
    def _float32_vectors(self) -> Floats:
        return self.vectors.astype(np.float32)

    @cached_property
    def _akin(self) -> Mask:
        """(listed phrases, concepts): whether they are alike, beyond what all phrases share."""
        listed = self.kinds <= Kind.THING
        centred = self._float32_vectors - self._float32_vectors[listed].mean(0)
        centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9
        return centred[listed] @ centred[self.kinds == Kind.CONCEPT].T >= _AKIN

    def _reading(self, cosines: Floats) -> Reading:
        listed = cosines.compress(self.kinds <= Kind.THING, axis=1)
        mean, deviation = listed.mean(1, keepdims=True), listed.std(1, keepdims=True) + 1e-9
        standing = (cosines - mean) / deviation
        concepts = np.flatnonzero(self.kinds == Kind.CONCEPT)
        best_concept = standing[:, concepts].max(1, keepdims=True)
        best = (listed.max(1, keepdims=True) - mean) / deviation

        def reaches(limits: Floats) -> Mask:
            least, behind_concept, behind_all = limits.T
            bars = np.maximum(least, np.maximum(best_concept - behind_concept, best - behind_all))
            return standing >= bars.take(self.kinds, axis=1)

        reading = Reading(standing * reaches(_SHOWN), reaches(_CLEARLY_SHOWN), standing < _ABSENT)
        reading.clearly_shown[:, concepts] &= (standing[:, concepts] >= best - _CLOSE) | self._akin[listed.argmax(1)]
        qualities = np.flatnonzero(np.isfinite(self.steps))
        beyond = (cosines[:, qualities] - self.steps[qualities]) / _CLEAR_OF_STEP
        reading.strength[:, qualities] = (1 + beyond) * (beyond >= 0)
        reading.clearly_shown[:, qualities] = beyond >= 1
        reading.clearly_absent[:, qualities] = beyond <= -1
        return reading
