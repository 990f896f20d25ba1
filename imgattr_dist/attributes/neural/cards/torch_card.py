"""A card as torch drives it. Importing this module imports torch."""

import gc
import os
import threading
from collections.abc import Sequence
from contextlib import suppress

import torch

from imgattr_dist.attributes.neural.cards.channel import DEVICES_VARIABLE, Model
from imgattr_dist.attributes.neural.cards.dispatch import problem_of
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.in_torch import TorchNetwork
from imgattr_dist.attributes.neural.networks import Outputs, Rgb

# While it loads a model, transformers changes settings of the whole process.
_loading = threading.Lock()


class TorchCard:
    def __init__(self, device: str) -> None:
        # torch lists a card that is too old for its kernels, and fails only on using it.
        trial = torch.ones((1, 3, 8, 8), dtype=torch.float16, device=device)
        torch.nn.functional.conv2d(trial, trial).item()
        self.name = f"{device} ({torch.cuda.get_device_name(device)})" if trial.is_cuda else device
        self._device = device
        self._networks: dict[Model, TorchNetwork] = {}

    def run(self, model: Model, images: Sequence[Rgb]) -> list[Outputs]:
        try:
            if model not in self._networks:
                with _loading:
                    self._networks[model] = TorchNetwork(model.kind, Checkpoint(model.folder), self._device)
            return self._networks[model](images)
        except torch.OutOfMemoryError as error:
            raise MemoryError("it has too little free memory") from error

    def unload(self, model: Model) -> None:
        self._networks.pop(model, None)
        gc.collect()  # A model and its hooks refer to each other.
        with suppress(RuntimeError):  # A broken card fails at this too.
            torch.cuda.empty_cache()


def find_cards() -> tuple[list[TorchCard], list[str]]:
    """Those that work, and what is wrong with the others."""
    named = os.environ.get(DEVICES_VARIABLE)
    devices = named.split(",") if named else [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    cards, problems = [], [] if devices else [f"torch {torch.__version__} finds no card"]
    for device in map(str.strip, devices):
        try:
            cards.append(TorchCard(device))
        except Exception as error:  # Drivers and builds of torch each fail in their own way.
            problems.append(problem_of(device, error))
    return cards, problems
