"""Converts a default model to 8-bit ONNX: `python -m imgattr_dist.attributes.neural.conversion FOLDER TARGET`.

Weights use seven bits, since processors without VNNI add pairs of products in 16 bits and would overflow with eight.
"""

import gc
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnxruntime
import skimage.data
import torch
from onnxruntime import quantization
from PIL import Image

from imgattr_dist.attributes.neural.checkpoints import DETR, SIGLIP, Checkpoint
from imgattr_dist.attributes.neural.inputs import detector_input, encoder_input
from imgattr_dist.attributes.neural.loading import Detector, ImageEncoder

_LARGEST_WEIGHT = 64
_TINY = 1e-12
_BACKBONE_OPERATORS = ["Conv", "Relu", "MaxPool", "Add"]
# Installed with scikit-image. They only set the range of each layer's values.
_CALIBRATION = ("astronaut", "coffee", "chelsea", "rocket", "camera", "page", "colorwheel")
# Small, as calibration holds every layer's output at once; oblong, or the exporter takes the sides to be equal.
_SAMPLE_SIZE = (320, 224)


class _IntegerLinear(torch.nn.Module):
    """A linear layer with a scale for each token and each output.

    A few tokens of a vision transformer are far larger than the rest, which one shared scale would round away.
    """

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        steps = linear.weight.abs().amax(dim=1).clamp(min=_TINY) / _LARGEST_WEIGHT
        self.register_buffer("steps", steps)
        self.register_buffer("weight", (linear.weight.T / steps).round().to(torch.int8).contiguous())
        self.bias = linear.bias

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        peaks = tokens.abs().amax(dim=-1, keepdim=True).clamp(min=_TINY)
        product = torch.onnx.ops.symbolic(
            "com.microsoft::DynamicQuantizeMatMul",
            (tokens / peaks, self.weight, self.steps),
            dtype=tokens.dtype,
            shape=(*tokens.shape[:-1], len(self.steps)),
            version=1,
        )
        return product * peaks + self.bias


def convert_encoder(checkpoint: Checkpoint, target: Path) -> None:
    encoder = ImageEncoder(checkpoint)
    layers = encoder.model.vision_model.encoder
    for name, layer in list(layers.named_modules()):
        if isinstance(layer, torch.nn.Linear):
            layers.set_submodule(name, _IntegerLinear(layer))
    _export(encoder, encoder_input(checkpoint, skimage.data.coffee()), target, external_data=False)


def convert_detector(checkpoint: Checkpoint, target: Path) -> None:
    """Only the convolutional backbone, which is most of the work, becomes integers."""
    photos = [Image.fromarray(getattr(skimage.data, name)()).convert("RGB") for name in _CALIBRATION]
    samples = [detector_input(checkpoint, photo.resize(_SAMPLE_SIZE)) for photo in photos]
    with TemporaryDirectory() as scratch:
        exported, folded = Path(scratch, "exported.onnx"), Path(scratch, "folded.onnx")
        any_size = {2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC}
        _export(Detector(checkpoint), samples[0], exported, dynamic_shapes=(any_size,))
        gc.collect()  # The exporter leaves copies of the weights in reference cycles.
        _fold_batch_norms(exported, folded)
        quantization.quantize_static(
            folded,
            target,
            _Samples(samples),
            op_types_to_quantize=_BACKBONE_OPERATORS,
            nodes_to_quantize=_backbone(onnx.load(folded).graph),
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,
        )


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, samples: list[torch.Tensor]) -> None:
        self.feeds = ({"pixels": sample.numpy()} for sample in samples)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


def _export(module: torch.nn.Module, sample: torch.Tensor, target: Path, **options: object) -> None:
    torch.onnx.export(module.eval(), (sample,), target, input_names=["pixels"], **options)


def _fold_batch_norms(source: Path, target: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def _backbone(graph: onnx.GraphProto) -> list[str]:
    """The nodes between the pixels and the last convolution, which feeds the transformer."""
    last = max(index for index, node in enumerate(graph.node) if node.op_type == "Conv")
    reached, names = {"pixels"}, []
    for node in graph.node[:last]:
        if node.op_type in _BACKBONE_OPERATORS and node.input[0] in reached:
            reached.update(node.output)
            names.append(node.name)
    return names


if __name__ == "__main__":
    source = Checkpoint(sys.argv[1])
    {SIGLIP: convert_encoder, DETR: convert_detector}[str(source.default_name)](source, Path(sys.argv[2]))
