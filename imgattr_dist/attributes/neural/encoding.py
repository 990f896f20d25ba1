"""Images and phrases as unit vectors in an image-text model's shared space."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from imgattr_dist.attributes.neural import runtime, text_model
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.networks import Kind, Rgb
from imgattr_dist.attributes.neural.supported import ENCODER_SIDE
from imgattr_dist.imaging.picture import Picture

_PHRASES_AT_ONCE = 16


def encode_pictures(checkpoint: Checkpoint, pictures: Sequence[Picture]) -> NDArray[np.float32]:
    outputs = runtime.run(Kind.ENCODER, checkpoint, [encoder_input(checkpoint, picture.rgb) for picture in pictures])
    return _unit_rows(np.array([vector for (vector,) in outputs]))


def encoder_input(checkpoint: Checkpoint, rgb: Rgb) -> Rgb:
    """Any other model's own processor resizes it."""
    if encoder := checkpoint.encoder:
        return np.asarray(Image.fromarray(rgb).resize((ENCODER_SIDE, ENCODER_SIDE), encoder.resampling))
    return rgb


def encode_phrases(checkpoint: Checkpoint, phrases: Sequence[str]) -> NDArray[np.float32]:
    if checkpoint.encoder:
        features_of = text_model.phrase_features
    else:
        from imgattr_dist.attributes.neural import in_torch

        features_of = in_torch.phrase_features
    batches = (phrases[start : start + _PHRASES_AT_ONCE] for start in range(0, len(phrases), _PHRASES_AT_ONCE))
    return _unit_rows(np.concatenate([features_of(checkpoint, batch) for batch in batches]))


def _unit_rows(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
