"""The order in which scored images are listed."""

import logging
from dataclasses import dataclass

import numpy as np

from imgattr_dist.errors import InputError
from imgattr_dist.learning.arrays import Floats, Integers
from imgattr_dist.learning.trained import Card
from imgattr_dist.names import choices, folded

log = logging.getLogger(__name__)

_PRAISE = ("best", "excellent", "great", "good", "high", "accept", "accepted", "approved", "pass", "ok", "yes", "true")


@dataclass(frozen=True)
class ClassOrder:
    """`first` is the output that leads: a numeric target's only one, or a class. `named`: the user chose it."""

    first: int | None
    named: bool = False

    @classmethod
    def of(cls, card: Card, best: str | None) -> "ClassOrder":
        if card.kind == "score":
            if best is not None:
                raise InputError(f"--best names a class, but {card.target} is a number, and the highest comes first")
            return cls(0)
        names = [folded(name) for name in card.outcomes]
        if best is not None:
            if folded(best) not in names:
                raise InputError(f"this run has no class {best!r}; {choices(best, card.outcomes)}")
            return cls(names.index(folded(best)), named=True)
        first = next((names.index(word) for word in _PRAISE if word in names), None)
        log.info("images are listed by class, %r first; --best CLASS names the best one", card.outcomes[first or 0])
        # Of two classes, less of one is more of the other.
        return cls(0 if first is None and len(names) == 2 else first)

    def scores(self, predicted: Floats) -> Floats:
        return predicted[:, self.first] if self.named else predicted.max(1)

    def places(self, predicted: Floats) -> Integers:
        """Where each image's class comes in the list."""
        classes = predicted.argmax(1)
        return np.where(classes == self.first, -1, classes)

    def merits(self, predicted: Floats) -> Floats:
        """Within a class, the largest comes first."""
        return predicted.max(1) if self.first is None else predicted[:, self.first]
