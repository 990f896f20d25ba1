"""Ctrl-C and a scheduler's stop, while an engine starts."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def interrupts_held_back() -> Iterator[None]:
    """The first interrupt waits for the end of the block, since a half-started engine cannot be closed.

    Processes that the block starts stay deaf to Ctrl-C, which a terminal sends to all: the driver ends them, in order.
    """
    received: list[int] = []

    def restore() -> None:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)

    def hold(number: int, frame: object) -> None:
        received.append(number)
        restore()

    stops = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {stop: signal.signal(stop, hold) for stop in stops}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        restore()
        if received:
            signal.raise_signal(received[0])
