"""Pictures as the models want them."""

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.loading import image_processor
from imgattr_dist.imaging.formats import SIDE

_SHORTEST_SIDE = 32  # One cell of a detector's last feature map.


def at_working_size(rgb: NDArray[np.uint8]) -> Image.Image:
    """Enlarged to `SIDE`, so that what a detector finds does not hang on a file's resolution."""
    scale = SIDE / max(rgb.shape[:2])
    rows, columns = (max(_SHORTEST_SIDE, round(side * scale)) for side in rgb.shape[:2])
    return Image.fromarray(rgb).resize((columns, rows), Image.Resampling.BICUBIC)


def encoder_input(checkpoint: Checkpoint, rgb: NDArray[np.uint8]) -> torch.Tensor:
    """A batch of one."""
    return image_processor(checkpoint)(images=Image.fromarray(rgb), return_tensors="pt").pixel_values


def detector_input(checkpoint: Checkpoint, image: Image.Image) -> torch.Tensor:
    """A batch of one. A detector that takes any size gets the image as it is: a picture holds no more detail."""
    processor = image_processor(checkpoint)
    takes_any_size = bool(processor.size.get("shortest_edge"))
    return processor(images=image, do_resize=not takes_any_size, return_tensors="pt").pixel_values
