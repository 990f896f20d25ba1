"""The one process of a machine that uses its cards. The first worker starts it, and it ends soon after the last."""

import os
import socket
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection

from imgattr_dist.attributes.neural.cards.channel import address, trusted
from imgattr_dist.attributes.neural.cards.dispatch import Dispatcher, problem_of

# Long enough for a job's workers to start once its driver has looked at the cards.
_LINGER_SECONDS = 20


def serve(listener: socket.socket) -> None:
    dispatcher, threads = _dispatcher(), list[threading.Thread]()
    listener.settimeout(1)
    needed_at = time.monotonic()
    while time.monotonic() - needed_at < _LINGER_SECONDS:
        with suppress(TimeoutError, PermissionError), listener.accept()[0] as channel:
            threads.append(threading.Thread(target=_answer, args=(trusted(channel), dispatcher), daemon=True))
            threads[-1].start()
        if threads:
            threads, needed_at = [thread for thread in threads if thread.is_alive()], time.monotonic()


def _dispatcher() -> Dispatcher:
    try:
        from imgattr_dist.attributes.neural.cards.torch_card import find_cards
    except Exception as error:  # A broken installation of torch raises any kind.
        return Dispatcher([], [problem_of("torch", error)])
    return Dispatcher(*find_cards())


def _answer(worker: Connection, dispatcher: Dispatcher) -> None:
    with worker, suppress(EOFError, OSError):
        worker.send(dispatcher.cards)
        while True:
            worker.send(dispatcher.run(*worker.recv()) or dispatcher.cards)


if __name__ == "__main__":
    # Of several that start at once, all but one stop here, before they load torch.
    with socket.socket(socket.AF_UNIX) as own, suppress(OSError):
        own.bind(address())
        own.listen(socket.SOMAXCONN)
        serve(own)
    os._exit(0)  # A card's thread may be stuck in its driver.
