"""Images and phrases as unit vectors in an image-text model's shared space."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from imgattr_dist.attributes.neural import runtime
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.inputs import encoder_input
from imgattr_dist.attributes.neural.loading import ImageEncoder, device, image_text_model, tokenizer
from imgattr_dist.imaging.picture import Picture

_PHRASES_AT_ONCE = 16


def encode_pictures(checkpoint: Checkpoint, pictures: Sequence[Picture]) -> NDArray[np.float32]:
    inputs = [encoder_input(checkpoint, picture.rgb) for picture in pictures]
    return _unit_rows([vector for (vector,) in runtime.network(ImageEncoder, checkpoint)(inputs)])


@torch.inference_mode()
def encode_phrases(checkpoint: Checkpoint, phrases: Sequence[str]) -> NDArray[np.float32]:
    model, tokenize = image_text_model(checkpoint).to(device()), tokenizer(checkpoint)
    # SigLIP reads the last position, and was trained with every text padded to the full length.
    length = model.config.text_config.max_position_embeddings
    tokens = tokenize(list(phrases), padding="max_length", max_length=length, truncation=True, return_tensors="pt")
    batches = tokens.input_ids.to(device()).split(_PHRASES_AT_ONCE)
    return _unit_rows([model.get_text_features(input_ids=batch).pooler_output for batch in batches])


def _unit_rows(batches: list[torch.Tensor]) -> NDArray[np.float32]:
    return torch.nn.functional.normalize(torch.cat(batches)).cpu().numpy()
