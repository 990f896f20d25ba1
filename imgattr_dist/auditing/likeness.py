"""Watermarks and placeholders, read from the embedding along directions that phrases give."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import pyarrow as pa

from imgattr_dist.arrays import Floats
from imgattr_dist.attributes.embedding import supported_encoder
from imgattr_dist.attributes.family import Family
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.supported import EMBEDDING_LENGTH, Encoder
from imgattr_dist.attributes.neural.vocabulary import FAULT_PHRASES, THINGS, concept_vectors, vocabulary
from imgattr_dist.learning.data.phrases import EMBEDDING
from imgattr_dist.storage.commit import StoredFamily
from imgattr_dist.storage.parts import half_vectors

_CONTRASTS = (("watermarked", "not_watermarked"), ("listing", "not_watermarked"), ("placeholder", "not_placeholder"))
_RIDGE = 5e-5
# Set by looking at house photos: where likeness to a listing begins, and how much of a watermark it then excuses.
_LISTING_FROM, _STAMP_SLOPE, _STAMP_LIKENESS = 0.04, 0.6, 0.04


def known_encoder(families: Iterable[Family | StoredFamily]) -> Encoder | None:
    """The model behind the families' embedding, if it is one for which the thresholds hold."""
    return next((supported_encoder(family.version) for family in families if family.name == EMBEDDING), None)


def likenesses(stored: pa.ChunkedArray, encoder: Encoder) -> tuple[Floats, Floats]:
    """How like a watermarked photo, and how like a placeholder, each row of the embedding column is."""
    embeddings = half_vectors(stored, EMBEDDING_LENGTH).astype(np.float32)
    watermark, listing, placeholder = (embeddings @ _directions(encoder) - encoder.fault_offsets).T
    # Property listing services stamp a corner of every photo, which is no fault of the photo. More must show there.
    return watermark - np.clip(_STAMP_SLOPE * (listing - _LISTING_FROM), 0, _STAMP_LIKENESS), placeholder


@cache
def _directions(encoder: Encoder) -> Floats:
    """A unit column for each of `_CONTRASTS`.

    A phrase's cosine mostly follows what an image is of. So each direction is turned away from the ways in which
    the phrases for thousands of things differ, as Fisher's discriminant does with a class's own spread.
    """
    phrases, things = (concept_vectors(Checkpoint(encoder.name), name) for name in (FAULT_PHRASES, THINGS))
    groups = np.array([concept.group for concept in vocabulary(FAULT_PHRASES)])
    contrasts = [phrases[groups == one].mean(0) - phrases[groups == other].mean(0) for one, other in _CONTRASTS]
    directions = np.linalg.solve(np.cov(things.T) + _RIDGE * np.eye(things.shape[1]), np.transpose(contrasts))
    return (directions / np.linalg.norm(directions, axis=0)).astype(np.float32)
