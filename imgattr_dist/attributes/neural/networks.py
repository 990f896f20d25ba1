"""What goes into a network and what comes out, wherever it runs."""

from collections.abc import Callable, Sequence
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

TORCH_EXTRA = 'install imgattr with its torch extra, as in `pip install ".[torch]"`'


class Kind(StrEnum):
    """An encoder gives an image's (vector,). A detector gives its (scores, class numbers, boxes), however unsure."""

    ENCODER = "encoder"
    DETECTOR = "detector"


Rgb = NDArray[np.uint8]
Outputs = tuple[NDArray, ...]
Network = Callable[[Sequence[Rgb]], list[Outputs]]
