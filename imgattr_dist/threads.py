"""One compute thread a worker: engines run a worker a core, and more threads only fight over it."""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2
from threadpoolctl import threadpool_limits

# For processes that we start.
ONE_THREAD_ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


@contextmanager
def one_thread() -> Iterator[None]:
    """Cap OpenCV, BLAS and OpenMP. Neural families cap their own runtimes as they load them."""
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(opencv_threads)
