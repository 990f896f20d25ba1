"""Scoring rows with a saved model, and the order in which they are listed."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.learning.data.attributes import POINTS, block_of
from imgattr_dist.learning.data.points import Clicks
from imgattr_dist.runs.model import Model
from imgattr_dist.storage.parts import OK

log = logging.getLogger(__name__)


class Scorer:
    """Scores rows with a model, and lists them best first. For classes or shares, `best` names the class to lead."""

    def __init__(self, model: Model, best: str | None, clicks: Clicks | None) -> None:
        self.model, self.clicks, target = model, clicks, model.target
        self.classes, self.by_best = target.outcomes if target.in_shares else [], best is not None
        praised = target.best_outcome(best)
        self.first = _leading_class(self.classes, praised, said=self.by_best) if self.classes else None
        taken = {"image", "score", "class", "unfamiliar", "status", *(["points"] if clicks else [])}
        self._share_columns = [f"{name}_share" if name in taken else name for name in self.classes]

    def scored(self, rows: pa.Table) -> pa.Table:
        """`image`, `score`, `class`, `unfamiliar`, `status`, any `points`, then each class's share."""
        model, transform = self.model, self.model.pipeline.outcome
        values, unusable = model.values_of(rows, self.clicks), ~model.can_score(rows)
        predicted, names = model.predict_values(values, rows), np.array(transform.classes, object)
        lacking = pc.and_(pc.equal(rows["status"], OK), unusable)
        scores = predicted[:, self.first] if self.by_best else predicted.max(1)
        columns = {
            "image": rows["image"],
            "score": pa.array(scores, pa.float64(), mask=unusable),
            "class": pa.array(names[transform.class_of(predicted)], pa.string(), mask=unusable),
            "unfamiliar": pa.array(model.unfamiliar(values), pa.bool_(), mask=unusable),
            "status": pc.if_else(lacking, "not measured", rows["status"]),
        }
        if self.clicks:
            columns["points"] = values[:, block_of(model.card.attributes, POINTS)].sum(1).astype(int)
        for name, shares in zip(self._share_columns, predicted.T, strict=False):
            columns[name] = pa.array(shares, pa.float64(), mask=unusable)
        return pa.table(columns)

    def ranked(self, scored: pa.Table) -> pa.Table:
        """Rows that have no score go last."""
        merit = scored["score" if self.first is None else self._share_columns[self.first]]
        keys = {"merit": merit, "image": scored["image"]}
        if self.classes:
            keys = {"place": pc.index_in(scored["class"], self._class_list(scored["class"], merit))} | keys
        directions = [(name, "descending" if name == "merit" else "ascending") for name in keys]
        return scored.take(pc.sort_indices(pa.table(keys), directions))

    def _class_list(self, classes: pa.ChunkedArray, merits: pa.ChunkedArray) -> pa.Array:
        """After the first class come those that are most often taken for it, so that medium comes before low."""
        if self.first is None:
            return pa.array(self.classes)
        scored = pa.table({"class": classes, "merit": merits}).drop_null()
        means = scored.group_by("class").aggregate([("merit", "mean")])
        by_merit = means.sort_by([("merit_mean", "descending"), ("class", "ascending")])["class"].to_pylist()
        return pa.array(list(dict.fromkeys([self.classes[self.first], *by_merit])))


def _leading_class(classes: list[str], best: int | None, *, said: bool) -> int | None:
    if not said:
        log.info("images are listed by class, %r first; --best CLASS names the best one", classes[best or 0])
    # Of two classes, less of one is more of the other.
    return 0 if best is None and len(classes) == 2 else best
