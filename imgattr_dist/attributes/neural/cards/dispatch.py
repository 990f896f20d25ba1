"""Gathers the images of many workers into batches, for whichever card is free."""

import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from typing import NamedTuple, Protocol

from imgattr_dist.attributes.neural.cards.channel import Cards, Model
from imgattr_dist.attributes.neural.networks import Outputs, Rgb

LARGEST_BATCH = 64


class Card(Protocol):
    name: str

    def run(self, model: Model, images: Sequence[Rgb]) -> list[Outputs]:
        """The images have one shape. Raises `MemoryError` if the card has no room for so many."""

    def unload(self) -> None: ...


class _Waiting(NamedTuple):
    model: Model
    image: Rgb
    outputs: Future[Outputs | None]


class Dispatcher:
    """A card that runs out of memory takes smaller batches. One that fails otherwise leaves its work to the rest."""

    def __init__(self, cards: Sequence[Card], problems: Sequence[str] = ()) -> None:
        self._working, self._problems = list(cards), list(problems)
        self._queue: deque[_Waiting] = deque()
        self._changed = threading.Condition()
        for card in cards:
            threading.Thread(target=self._feed, args=(card,), daemon=True).start()

    @property
    def cards(self) -> Cards:
        with self._changed:
            return Cards([card.name for card in self._working], list(self._problems))

    def run(self, model: Model, images: Sequence[Rgb]) -> list[Outputs] | None:
        """Waits for the outputs. None if no card is left."""
        waiting = [_Waiting(model, image, Future()) for image in images]
        with self._changed:
            self._queue.extend(waiting)
            self._wake_cards()
        outputs = [found for one in waiting if (found := one.outputs.result()) is not None]
        return outputs if len(outputs) == len(images) else None

    def _feed(self, card: Card) -> None:
        limit = LARGEST_BATCH
        while limit:
            batch = self._next_batch(limit)
            try:
                outputs = card.run(batch[0].model, [one.image for one in batch])
            except Exception as error:
                limit = len(batch) // 2 if isinstance(error, MemoryError) else 0
                self._put_back(batch, card, None if limit else problem_of(card.name, error))
            else:
                for one, found in zip(batch, outputs, strict=True):
                    one.outputs.set_result(found)
        card.unload()

    def _next_batch(self, limit: int) -> list[_Waiting]:
        """The image that has waited longest, and those that can run with it."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue)
            first, batch, rest = self._queue[0], list[_Waiting](), deque[_Waiting]()
            for one in self._queue:
                fits = (one.model, one.image.shape) == (first.model, first.image.shape) and len(batch) < limit
                (batch if fits else rest).append(one)
            self._queue = rest
            return batch

    def _put_back(self, batch: list[_Waiting], card: Card, problem: str | None) -> None:
        with self._changed:
            self._queue.extendleft(reversed(batch))
            if problem:
                self._working.remove(card)
                self._problems.append(problem)
            self._wake_cards()

    def _wake_cards(self) -> None:
        while self._queue and not self._working:
            self._queue.popleft().outputs.set_result(None)
        self._changed.notify_all()


def problem_of(card: str, error: Exception) -> str:
    cause = str(error).strip().partition("\n")[0] or type(error).__name__
    return f"{card} cannot run the models ({cause})"
