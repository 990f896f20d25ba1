"""Watermarks and placeholders, read from the embedding by phrases alone: nothing here was fitted to images."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from imgattr_dist.arrays import Floats
from imgattr_dist.attributes import embedding
from imgattr_dist.attributes.family import Family
from imgattr_dist.attributes.neural.checkpoints import SIGLIP, Checkpoint
from imgattr_dist.attributes.neural.vocabulary import FAULTS, THINGS, concept_vectors, vocabulary
from imgattr_dist.storage.commit import StoredFamily

_RIDGE = 5e-5


def has_known_embedding(families: Iterable[Family | StoredFamily]) -> bool:
    """The thresholds hold for the default model alone."""
    known = embedding.family()
    return any((family.name, family.version) == (known.name, known.version) for family in families)


@cache
def fault_directions() -> Floats:
    """Two unit columns: `embeddings @ fault_directions()` is the likeness to a watermark, and to a placeholder.

    A phrase's cosine mostly follows what an image is of. So each direction is turned away from the ways in which
    the phrases for thousands of things differ, as Fisher's discriminant does with a class's own spread.
    """
    phrases, things = (concept_vectors(Checkpoint(SIGLIP), name) for name in (FAULTS, THINGS))
    groups = np.array([concept.group for concept in vocabulary(FAULTS)])
    contrasts = [
        phrases[groups == fault].mean(0) - phrases[groups == f"not_{fault}"].mean(0)
        for fault in ("watermarked", "placeholder")
    ]
    directions = np.linalg.solve(np.cov(things.T) + _RIDGE * np.eye(things.shape[1]), np.transpose(contrasts))
    return (directions / np.linalg.norm(directions, axis=0)).astype(np.float32)
