"""Runs a network: as 8-bit integers in ONNX Runtime for the default models on a CPU, otherwise in torch."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial

import onnxruntime
import torch

from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.converted import converted_file
from imgattr_dist.attributes.neural.loading import device

Outputs = Sequence[torch.Tensor]
# Inputs and outputs are batches of one, since images differ in shape.
Network = Callable[[Sequence[torch.Tensor]], list[Outputs]]


@cache
def network(module: type[torch.nn.Module], checkpoint: Checkpoint) -> Network:
    # What rounding costs in accuracy has been measured for the default models only.
    if checkpoint.default_name is None or device() != "cpu":
        return partial(run_in_torch, module(checkpoint).to(device()))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # It would keep a plan for every shape of image.
    session = onnxruntime.InferenceSession(converted_file(checkpoint), options, providers=["CPUExecutionProvider"])
    return partial(_run_in_onnx, session)


@torch.inference_mode()
def run_in_torch(module: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> list[Outputs]:
    """Inputs of one shape run together. None is padded, which would let its neighbours change its values."""
    by_shape = defaultdict(list)
    for index, pixels in enumerate(inputs):
        by_shape[pixels.shape].append(index)
    results: dict[int, Outputs] = {}
    for indices in by_shape.values():
        outputs = module(torch.cat([inputs[index] for index in indices]).to(device()))
        results.update(zip(indices, zip(*(output.cpu().split(1) for output in outputs), strict=True), strict=True))
    return [results[index] for index in range(len(inputs))]


def _run_in_onnx(session: onnxruntime.InferenceSession, inputs: Sequence[torch.Tensor]) -> list[Outputs]:
    """One at a time: rounding steps follow the range of the whole input, and one image already fills a core."""
    return [[torch.from_numpy(output) for output in session.run(None, {"pixels": one.numpy()})] for one in inputs]
