"""Loops compiled by numba.

Every worker without a cache compiles them again, so they hold plain loops only: callers allocate the arrays, and
always pass the same types. They use no fast-math, so every processor gives the same values.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

Plane = NDArray[np.float32]
Bytes = NDArray[np.uint8]
Integers = NDArray[np.int32]


def compiled(loop: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile `loop` on its first call, so that listing the families does not import numba."""

    @cache
    def machine_code() -> Callable[Arguments, Result]:
        import numba

        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        try:
            return numba.njit(loop, cache=True, **options)
        except RuntimeError:  # There is no writable folder for the cache.
            return numba.njit(loop, **options)

    @wraps(loop)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        return machine_code()(*arguments, **keywords)

    return call
