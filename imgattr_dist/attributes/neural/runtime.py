"""Where a network runs: on this machine's cards if it has any, and else on this process's core."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from imgattr_dist.attributes.neural.cards.link import run_on_cards
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.converted import converted_file
from imgattr_dist.attributes.neural.networks import Kind, Network, Outputs, Rgb


def prepare(kind: Kind, checkpoint: Checkpoint) -> None:
    """Fetch and convert the model, or raise now what loading it would raise on a worker."""
    if checkpoint.supported:
        converted_file(checkpoint)
    else:
        _on_this_core(kind, checkpoint)


def run(kind: Kind, checkpoint: Checkpoint, images: Sequence[Rgb]) -> list[Outputs]:
    return run_on_cards(kind, checkpoint, images) or _on_this_core(kind, checkpoint)(images)


def onnx_session(file: Path | bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Either would keep memory for every shape of image.
    options.enable_mem_pattern = options.enable_cpu_mem_arena = False
    return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])


@cache
def _on_this_core(kind: Kind, checkpoint: Checkpoint) -> Network:
    if checkpoint.supported:
        return partial(_one_by_one, onnx_session(converted_file(checkpoint)))
    from imgattr_dist.attributes.neural.in_torch import TorchNetwork

    return TorchNetwork(kind, checkpoint)


def _one_by_one(session: Any, images: Sequence[Rgb]) -> list[Outputs]:
    """Rounding steps follow the range of the whole input, and one image already fills a core."""
    return [tuple(output[0] for output in session.run(None, {"pixels": image[None]})) for image in images]
