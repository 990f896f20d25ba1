"""The order in which scored images are listed."""

import logging
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.errors import InputError
from imgattr_dist.learning.arrays import Floats
from imgattr_dist.names import choices, folded
from imgattr_dist.runs.model import Card

log = logging.getLogger(__name__)

_PRAISE = ("best", "excellent", "great", "good", "high", "accept", "accepted", "approved", "pass", "ok", "yes", "true")


@dataclass(frozen=True)
class ClassOrder:
    """A numeric target has no `classes`. `first` is the one that leads, and `named` says that the user chose it."""

    classes: list[str]
    first: int | None = None
    named: bool = False

    @classmethod
    def of(cls, card: Card, best: str | None) -> "ClassOrder":
        if card.kind == "score":
            if best is not None:
                raise InputError(f"--best names a class, but {card.target} is a number, and the highest comes first")
            return cls([])
        names = [folded(name) for name in card.outcomes]
        if best is not None:
            if folded(best) not in names:
                raise InputError(f"this run has no class {best!r}; {choices(best, card.outcomes)}")
            return cls(card.outcomes, names.index(folded(best)), named=True)
        first = next((names.index(word) for word in _PRAISE if word in names), None)
        log.info("images are listed by class, %r first; --best CLASS names the best one", card.outcomes[first or 0])
        # Of two classes, less of one is more of the other.
        return cls(card.outcomes, 0 if first is None and len(names) == 2 else first)

    def scores(self, predicted: Floats) -> Floats:
        return predicted[:, self.first] if self.named else predicted.max(1)

    def sorted(self, ranked: pa.Table) -> pa.Table:
        """`ranked` has `image`, `score` and `class`, and ends in a column for each class. Nulls go last."""
        keys = {"merit": ranked["score"], "image": ranked["image"]}
        if self.classes:
            if self.first is not None:
                keys["merit"] = ranked.column(self.first - len(self.classes))
            keys = {"place": pc.index_in(ranked["class"], self._class_list(ranked["class"], keys["merit"]))} | keys
        directions = [(name, "descending" if name == "merit" else "ascending") for name in keys]
        return ranked.take(pc.sort_indices(pa.table(keys), directions))

    def _class_list(self, classes: pa.ChunkedArray, merits: pa.ChunkedArray) -> pa.Array:
        """After the first class come those that are most often taken for it, so that medium comes before low."""
        if self.first is None:
            return pa.array(self.classes)
        means = (
            pa.table({"class": classes, "merit": merits}).drop_null().group_by("class").aggregate([("merit", "mean")])
        )
        by_merit = means.sort_by([("merit_mean", "descending"), ("class", "ascending")])["class"].to_pylist()
        return pa.array(list(dict.fromkeys([self.classes[self.first], *by_merit])))
