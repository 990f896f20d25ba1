"""One compute thread a worker: engines run a worker a core, and more threads only fight over it."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import cv2
from threadpoolctl import threadpool_limits

# For processes that we start.
ONE_THREAD_ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class _Cap:
    """The limits are the whole process's, so only the last thread to leave lifts them."""

    lock = threading.Lock()
    holders = 0
    lifting = ExitStack()


@contextmanager
def one_thread() -> Iterator[None]:
    """Cap OpenCV, BLAS and OpenMP. Neural families cap their own runtimes as they load them."""
    with _Cap.lock:
        if not _Cap.holders:
            _Cap.lifting.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
            _Cap.lifting.enter_context(threadpool_limits(1))
        _Cap.holders += 1
    try:
        yield
    finally:
        with _Cap.lock:
            _Cap.holders -= 1
            if not _Cap.holders:
                _Cap.lifting.close()
