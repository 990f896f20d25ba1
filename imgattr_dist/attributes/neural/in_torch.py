"""Models as transformers runs them: on cards, and where there is no converted copy. This module imports torch."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.networks import TORCH_EXTRA, Kind, Outputs, Rgb
from imgattr_dist.errors import InputError, first_line

try:
    import torch
    import transformers
except ImportError as error:
    raise InputError(f"a model other than SigLIP, SigLIP 2 and DETR needs torch: {TORCH_EXTRA}") from error


class TorchNetwork:
    """One copy of a model on one device. A card computes in half precision."""

    def __init__(self, kind: Kind, checkpoint: Checkpoint, device: str = "cpu") -> None:
        self._kind, self._device = kind, torch.device(device)
        self._processor = _load(transformers.AutoImageProcessor, checkpoint)
        if kind == Kind.DETECTOR:
            model = _model(transformers.AutoModelForObjectDetection, checkpoint)
        else:
            model = _model(transformers.AutoModel, checkpoint)
            del model.text_model
        self._model = model.to(device)

    @torch.inference_mode()
    def __call__(self, images: Sequence[Rgb]) -> list[Outputs]:
        """The images have one shape, since padding would let its neighbours change an image's values."""
        # A detector that takes any size gets the image as it is: a picture holds no more detail.
        as_it_is = self._kind == Kind.DETECTOR and bool(self._processor.size.get("shortest_edge"))
        options = {"do_resize": not as_it_is, "return_tensors": "pt", "device": self._device}
        pixels = self._processor(images=list(map(Image.fromarray, images)), **options).pixel_values.to(self._device)
        if self._device.type != "cpu":
            # Half precision can overflow, and then full precision does the batch again.
            with suppress(FloatingPointError), torch.autocast(self._device.type, torch.float16):
                return self._outputs(pixels)
        return self._outputs(pixels)

    def _outputs(self, pixels: torch.Tensor) -> list[Outputs]:
        if self._kind == Kind.ENCODER:
            vectors = _finite(self._model.get_image_features(pixel_values=pixels).pooler_output)
            return [(vector,) for vector in vectors.numpy()]
        raw = self._model(pixel_values=pixels)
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
