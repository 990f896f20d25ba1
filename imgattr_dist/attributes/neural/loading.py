"""Checkpoints as transformers objects, loaded once a process. Importing this module imports torch."""

from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers

from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.errors import InputError


def device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


@cache
def image_processor(checkpoint: Checkpoint) -> Any:
    return _load(transformers.AutoImageProcessor, checkpoint, checkpoint.folder)


@cache
def tokenizer(checkpoint: Checkpoint) -> Any:
    return _load(transformers.AutoTokenizer, checkpoint, checkpoint.folder)


@cache
def image_text_model(checkpoint: Checkpoint) -> Any:
    """Weights are mapped from their file, so on a CPU the tower that is not used takes no memory."""
    return _model(transformers.AutoModel, checkpoint)


class ImageEncoder(torch.nn.Module):
    """Pixels to (embeddings,)."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.model = image_text_model(checkpoint)

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return (self.model.get_image_features(pixel_values=pixels).pooler_output,)


class Detector(torch.nn.Module):
    """Pixels to (logits, boxes)."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.model = _model(transformers.AutoModelForObjectDetection, checkpoint)

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        outputs = self.model(pixel_values=pixels)
        return outputs.logits, outputs.pred_boxes


def check(module: type[torch.nn.Module], checkpoint: Checkpoint) -> None:
    """Raise now what loading would raise on a worker."""
    image_processor(checkpoint)
    module(checkpoint)


def _model(loader: Any, checkpoint: Checkpoint) -> Any:
    options = {"use_safetensors": True, "dtype": torch.float32, "output_loading_info": True}
    model, report = _load(loader, checkpoint, checkpoint.with_weights, **options)
    if missing := sorted(report["missing_keys"]):  # transformers would fill them with random numbers.
        raise InputError(f"model {checkpoint.location} lacks weights that it needs here, such as {missing[0]}")
    return model.eval().requires_grad_(False)


def _load(loader: Any, checkpoint: Checkpoint, folder: Path, **options: object) -> Any:
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return loader.from_pretrained(folder, local_files_only=True, trust_remote_code=False, **options)
    except MemoryError:
        raise
    except Exception as error:  # Each file format fails in its own way.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"model {checkpoint.location} cannot be loaded by {loader.__name__}: {cause}") from error
