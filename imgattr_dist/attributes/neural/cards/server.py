"""The one process of a machine that uses its cards. A worker starts it, and it ends once none asks any more."""

import os
import socket
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection

from imgattr_dist.attributes.neural.cards.channel import Cards, address, trusted
from imgattr_dist.attributes.neural.cards.dispatch import Dispatcher, NoCard, problem_of

# Long enough for the pauses within a job. After it, the cards are free for other programs.
_IDLE_SECONDS = 60


def serve(listener: socket.socket, cards: Cards, dispatcher: Dispatcher) -> None:
    """Answer each connection's one request, until there has been none for a while."""
    answering: list[threading.Thread] = []
    needed_at = time.monotonic()
    listener.settimeout(1)
    while time.monotonic() - needed_at < _IDLE_SECONDS:
        with suppress(TimeoutError, PermissionError), listener.accept()[0] as channel:
            answering.append(threading.Thread(target=_answer, args=(trusted(channel), cards, dispatcher), daemon=True))
            answering[-1].start()
        if answering:
            needed_at = time.monotonic()
            answering = [thread for thread in answering if thread.is_alive()]


def _answer(worker: Connection, cards: Cards, dispatcher: Dispatcher) -> None:
    with worker, suppress(EOFError, OSError):
        worker.send(cards)
        try:
            worker.send(dispatcher.run(*worker.recv()))
        except NoCard as refusal:
            worker.send(refusal)


def _start_cards() -> tuple[Cards, Dispatcher]:
    try:
        from imgattr_dist.attributes.neural.cards.torch_card import find_cards
    except Exception as error:  # A broken installation of torch raises any kind.
        return Cards([], [problem_of("torch", error)]), Dispatcher([])
    working, problems = find_cards()
    return Cards([card.name for card in working], problems), Dispatcher(working)


if __name__ == "__main__":
    # Of several that start at once, all but one stop at the bind, before they load torch.
    with socket.socket(socket.AF_UNIX) as own, suppress(OSError):
        own.bind(address())
        own.listen(socket.SOMAXCONN)
        serve(own, *_start_cards())
    os._exit(0)  # A card's thread may be stuck in its driver.
