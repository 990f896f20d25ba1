"""Converts a supported model: `python -m imgattr_dist.attributes.neural.graphs.conversion NAME FOLDER TARGET`."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import skimage.data
from numpy.typing import NDArray
from PIL import Image
from safetensors import safe_open

from imgattr_dist.attributes.neural.graphs import detr, siglip
from imgattr_dist.attributes.neural.graphs.builder import Value
from imgattr_dist.attributes.neural.graphs.layers import IntegerLayers, Layers, Range, Weights
from imgattr_dist.attributes.neural.runtime import onnx_session
from imgattr_dist.attributes.neural.supported import DETR, ENCODER_SIDE, WEIGHTS_FILE

Network = Callable[[Layers], list[Value]]

# Installed with scikit-image. They only set the range of each layer's values, but other photos or another size would
# give other steps, and so move every value by rounding.
_CALIBRATION = ("astronaut", "coffee", "chelsea", "rocket", "camera", "page", "colorwheel")
_DETECTOR_SIZE = (320, 224)


def convert(name: str, folder: Path, target: Path) -> None:
    network, size = (detr.network, _DETECTOR_SIZE) if name == DETR else (siglip.network, (ENCODER_SIDE, ENCODER_SIDE))
    photos = [Image.fromarray(getattr(skimage.data, photo)()).convert("RGB").resize(size) for photo in _CALIBRATION]
    with safe_open(folder / WEIGHTS_FILE, "numpy") as file:
        layers = IntegerLayers(file.get_tensor, _ranges(network, file.get_tensor, map(np.asarray, photos)))
        target.write_bytes(layers.finish(network(layers)))


def _ranges(network: Network, weights: Weights, photos: Iterable[NDArray[np.uint8]]) -> dict[str, Range]:
    layers = Layers(weights)
    network(layers)
    watched, outputs = layers.watched, [layers.add("Identity", value) for value in layers.watched.values()]
    file = layers.finish(outputs)
    del layers  # A copy of the weights.
    session = onnx_session(file)
    lows, highs = [], []
    for photo in photos:
        values = [value.reshape(-1, value.shape[-1]) for value in session.run(None, {"pixels": photo[None]})]
        lows.append([value.min(0) for value in values])
        highs.append([value.max(0) for value in values])
    by_layer = zip(watched, zip(*lows, strict=True), zip(*highs, strict=True), strict=True)
    return {name: Range(np.min(low, 0), np.max(high, 0)) for name, low, high in by_layer}


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
