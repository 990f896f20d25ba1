"""Models as transformers runs them: on cards, and where there is no converted copy. This module imports torch."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.networks import TORCH_EXTRA, Kind, Outputs, Rgb
from imgattr_dist.attributes.neural.supported import DETECTOR
from imgattr_dist.errors import InputError, first_line

try:
    import torch
    import transformers

    from imgattr_dist.attributes.neural.padding import PaddedDetr, square_for
except ImportError as error:
    raise InputError(f"a model other than SigLIP, SigLIP 2 and DETR needs torch: {TORCH_EXTRA}") from error


class TorchNetwork:
    """One copy of a model: on a `card`, which computes in half precision, or else on this core."""

    def __init__(self, kind: Kind, checkpoint: Checkpoint, card: str | None = None) -> None:
        self._kind, self._device = kind, torch.device(card or "cpu")
        self._in_half_precision = self._device.type != "cpu"
        self._processor = _load(transformers.AutoImageProcessor, checkpoint)
        if kind == Kind.DETECTOR:
            model = _model(transformers.AutoModelForObjectDetection, checkpoint)
        else:
            model = _model(transformers.AutoModel, checkpoint)
            del model.text_model
        self._model = model.to(self._device)
        if card and kind == Kind.DETECTOR and checkpoint.supported == DETECTOR:
            self._model = PaddedDetr(self._model)

    @torch.inference_mode()
    def __call__(self, images: Sequence[Rgb]) -> list[Outputs]:
        if self._kind == Kind.ENCODER:
            return self._batch(images)
        if isinstance(self._model, PaddedDetr):
            return self._batch(images, do_resize=False, pad_size=square_for(images))
        # Any other detector takes each shape apart, since padding would change an image's values.
        by_shape, results = defaultdict(list), dict[int, Outputs]()
        for index, image in enumerate(images):
            by_shape[image.shape].append(index)
        # One that takes any size gets the image as it is: a picture holds no more detail.
        takes_any_size = bool(self._processor.size.get("shortest_edge"))
        for indices in by_shape.values():
            outputs = self._batch([images[index] for index in indices], do_resize=not takes_any_size)
            results |= dict(zip(indices, outputs, strict=True))
        return [results[index] for index in range(len(images))]

    def _batch(self, images: Sequence[Rgb], **options: object) -> list[Outputs]:
        pictures = list(map(Image.fromarray, images))
        inputs = self._processor(images=pictures, return_tensors="pt", device=self._device, **options).to(self._device)
        if self._in_half_precision:
            # Half precision can overflow, and then full precision does the batch again.
            with suppress(FloatingPointError), torch.autocast(self._device.type, torch.float16):
                return self._outputs(inputs)
        return self._outputs(inputs)

    def _outputs(self, inputs: Any) -> list[Outputs]:
        if self._kind == Kind.ENCODER:
            vectors = _finite(self._model.get_image_features(pixel_values=inputs.pixel_values).pooler_output)
            return [(vector,) for vector in vectors.numpy()]
        is_padded = isinstance(self._model, PaddedDetr)
        raw = self._model(**inputs) if is_padded else self._model(pixel_values=inputs.pixel_values)
        raw.logits, raw.pred_boxes = _finite(raw.logits), _finite(raw.pred_boxes)
        found = self._processor.post_process_object_detection(raw, 0)
        return [(one["scores"].numpy(), one["labels"].numpy(), one["boxes"].numpy()) for one in found]


def _finite(outputs: torch.Tensor) -> torch.Tensor:
    if not outputs.isfinite().all():
        raise FloatingPointError("the model's outputs are not finite")
    return outputs.float().cpu()


@torch.inference_mode()
def phrase_features(checkpoint: Checkpoint, phrases: Sequence[str]) -> NDArray[np.float32]:
    model, tokenize = _text_side(checkpoint)
    # SigLIP reads the last position, and was trained with every text padded to the full length.
    length = model.config.text_config.max_position_embeddings
    tokens = tokenize(list(phrases), padding="max_length", max_length=length, truncation=True, return_tensors="pt")
    return model.get_text_features(input_ids=tokens.input_ids).pooler_output.numpy()


@cache
def _text_side(checkpoint: Checkpoint) -> tuple[Any, Any]:
    """Weights are mapped from their file, so the side that is not used takes no memory."""
    return _model(transformers.AutoModel, checkpoint), _load(transformers.AutoTokenizer, checkpoint)


def _model(loader: Any, checkpoint: Checkpoint) -> Any:
    model, report = _load(loader, checkpoint, use_safetensors=True, dtype=torch.float32, output_loading_info=True)
    if missing := sorted(report["missing_keys"]):  # transformers would fill them with random numbers.
        raise InputError(f"model {checkpoint.location} lacks weights that it needs here, such as {missing[0]}")
    return model.eval().requires_grad_(False)


def _load(loader: Any, checkpoint: Checkpoint, **options: object) -> Any:
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder = checkpoint.with_weights
    try:
        return loader.from_pretrained(folder, local_files_only=True, trust_remote_code=False, **options)
    except MemoryError:
        raise
    except Exception as error:  # Each file format fails in its own way.
        cause = first_line(error)
        raise InputError(f"model {checkpoint.location} cannot be loaded by {loader.__name__}: {cause}") from error
