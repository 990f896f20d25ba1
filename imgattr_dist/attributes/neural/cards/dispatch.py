"""Gathers the images of many workers into batches, for whichever card is free."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from typing import NamedTuple, Protocol

from imgattr_dist.attributes.neural.cards.channel import Model
from imgattr_dist.attributes.neural.networks import Outputs, Rgb
from imgattr_dist.errors import first_line

LARGEST_BATCH = 64
# A card that was short of memory doubles its batches again over this many, as the shortage may have passed.
_RECOVERY_BATCHES = 100


class Card(Protocol):
    name: str

    def run(self, model: Model, images: Sequence[Rgb]) -> list[Outputs]:
        """Raises `MemoryError` if the card has no room for so many."""

    def unload(self, model: Model) -> None: ...


class NoCard(Exception):
    """No card can run a model. The message says why."""


class _Waiting(NamedTuple):
    model: Model
    image: Rgb
    outputs: Future[Outputs]


class Dispatcher:
    """A card that runs out of memory takes smaller batches. One that fails otherwise leaves that model to the rest."""

    def __init__(self, cards: Sequence[Card]) -> None:
        self._cards = cards
        self._problems: dict[Model, dict[Card, str]] = defaultdict(dict)
        self._queue: list[_Waiting] = []
        self._changed = threading.Condition()
        for card in cards:
            threading.Thread(target=self._feed, args=(card,), daemon=True).start()

    def run(self, model: Model, images: Sequence[Rgb]) -> list[Outputs]:
        """Waits for the outputs, or raises `NoCard`."""
        waiting = [_Waiting(model, image, Future()) for image in images]
        with self._changed:
            self._queue += waiting
            self._wake_cards(model)
        return [one.outputs.result() for one in waiting]

    def _feed(self, card: Card) -> None:
        limits: dict[Model, float] = defaultdict(lambda: LARGEST_BATCH)
        while True:
            batch = self._next_batch(card, limits)
            model = batch[0].model
            try:
                answered = list(zip(batch, card.run(model, [one.image for one in batch]), strict=True))
            except Exception as error:
                if isinstance(error, MemoryError) and len(batch) > 1:
                    limits[model] = len(batch) // 2
                    self._put_back(batch, {})
                else:
                    self._put_back(batch, {card: problem_of(card.name, error)})
            else:
                limits[model] = min(LARGEST_BATCH, limits[model] * 2 ** (1 / _RECOVERY_BATCHES))
                for one, outputs in answered:
                    one.outputs.set_result(outputs)
            if card in self._problems[model]:  # Only here, as the error held on to the model.
                card.unload(model)

    def _next_batch(self, card: Card, limits: dict[Model, float]) -> list[_Waiting]:
        """The image that has waited longest, and those that can run with it."""

        def first_for_card() -> _Waiting | None:
            return next((one for one in self._queue if card not in self._problems[one.model]), None)

        with self._changed:
            while (first := first_for_card()) is None:
                self._changed.wait()
            batch: list[_Waiting] = []
            rest: list[_Waiting] = []
            for one in self._queue:
                fits = one.model == first.model and len(batch) < int(limits[first.model])
                (batch if fits else rest).append(one)
            self._queue = rest
            return batch

    def _put_back(self, batch: list[_Waiting], problems: dict[Card, str]) -> None:
        with self._changed:
            self._queue = batch + self._queue
            self._problems[batch[0].model] |= problems
            self._wake_cards(batch[0].model)

    def _wake_cards(self, model: Model) -> None:
        """If every card has given up on the model, its images go back to their workers."""
        if len(self._problems[model]) == len(self._cards):
            for one in self._queue:
                if one.model == model:
                    one.outputs.set_exception(NoCard("; ".join(self._problems[model].values())))
            self._queue = [one for one in self._queue if one.model != model]
        self._changed.notify_all()


def problem_of(card: str, error: Exception) -> str:
    cause = first_line(error) or type(error).__name__
    return f"{card} failed ({cause})"
