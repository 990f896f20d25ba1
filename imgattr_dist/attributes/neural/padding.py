"""Lets DETR take images of any shapes in one batch, with the values that each has alone. This module imports torch.

DETR's own mask hides the padding from its transformer only. Its ResNet would carry the padding into the image's edge.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch

from imgattr_dist.attributes.neural.networks import Rgb

_CELL = 32  # Pixels to one cell of the last feature map.


class PaddedDetr:
    """Before each layer that looks at its neighbours, the padding is set to the zeros that lie round a lone image."""

    def __init__(self, model: Any) -> None:
        self._model, self._mask = model, torch.empty(0)
        for layer in model.model.backbone.modules():
            if isinstance(layer, torch.nn.Conv2d | torch.nn.MaxPool2d) and layer.kernel_size != (1, 1):
                layer.register_forward_pre_hook(self._clear_padding)

    def __call__(self, pixel_values: torch.Tensor, pixel_mask: torch.Tensor) -> Any:
        self._mask = pixel_mask.bool()
        return self._model(pixel_values=pixel_values, pixel_mask=pixel_mask)

    def _clear_padding(self, layer: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> torch.Tensor:
        (features,) = inputs
        stride = self._mask.shape[-1] // features.shape[-1]
        return features * self._mask[:, None, ::stride, ::stride]


def square_for(images: Sequence[Rgb]) -> dict[str, int]:
    """Always a square, since a card spends time on each shape that is new to it."""
    longest = max(length for image in images for length in image.shape[:2])
    side = math.ceil(longest / _CELL) * _CELL
    return {"height": side, "width": side}
