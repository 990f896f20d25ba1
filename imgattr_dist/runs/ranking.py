"""Scoring rows with a saved model, and the order in which they are listed."""

import logging
from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.arrays import Floats
from imgattr_dist.auditing.faults import named
from imgattr_dist.learning.data.attributes import POINTS, block_of
from imgattr_dist.learning.data.points import Clicks
from imgattr_dist.learning.data.sets import codes_of_names
from imgattr_dist.runs.model import Model
from imgattr_dist.runs.screening import Screen
from imgattr_dist.storage.parts import NOT_MEASURED, OK

log = logging.getLogger(__name__)

_OWN_COLUMNS = {"image", "score", "class", "unfamiliar", "status", "category", "faults"}


class Ranker:
    """Scores rows with a model, and lists them best first. For classes or shares, `best` names the class to lead."""

    def __init__(self, model: Model, screen: Screen, best: str | None, clicks: Clicks | None) -> None:
        self.model, self.screen, self.clicks = model, screen, clicks
        target = model.target
        self.classes = target.outcomes if target.in_shares else []
        self.by_best = best is not None
        praised = target.best_outcome(best)
        self.first = _leading_class(self.classes, praised, said=self.by_best) if self.classes else None
        taken = _OWN_COLUMNS | {"points"} if clicks else _OWN_COLUMNS
        self.share_columns = {name: f"{name}_share" if name in taken else name for name in self.classes}

    def scored(self, rows: pa.Table) -> pa.Table:
        """`image`, `score`, `class`, `unfamiliar`, `status`, any `points`, each class's share, `category`, `faults`."""
        values = self.model.values_of(rows, self.clicks)
        return self._table(self._facts(rows, values), self.model.predict_values(values, rows))

    def scored_together(self, batches: Iterable[pa.Table], bag_of: Mapping[str, str]) -> pa.Table:
        """The same, where each image gets the one score of all the readable images in its bag."""
        facts = []
        parts = []
        pipeline = self.model.pipeline
        for rows in batches:
            values = self.model.values_of(rows, self.clicks)
            facts.append(self._facts(rows, values))
            parts.append(pipeline.parts_of_bags(self.model.inputs_of(values, rows)))
        if not facts:
            return pa.table({})
        whole = pa.concat_tables(facts)
        pairs = zip(whole["image"].to_pylist(), whole["unfamiliar"].is_valid().to_pylist(), strict=True)
        names = [bag_of.get(image, "") if is_usable else "" for image, is_usable in pairs]
        bags = codes_of_names(np.array(names, object))
        return self._table(whole, pipeline.predict_bags(np.concatenate(parts), bags))

    def _facts(self, rows: pa.Table, values: Floats) -> pa.Table:
        unusable = ~self.model.can_score(rows)
        faults = self.screen.inspector.inspect(rows).faults
        unfamiliar = self.model.unfamiliar(values) | self.screen.unfamiliar(faults)
        columns = {
            "image": rows["image"],
            "unfamiliar": pa.array(unfamiliar, pa.bool_(), mask=unusable),
            "status": pc.if_else(pc.and_(pc.equal(rows["status"], OK), unusable), NOT_MEASURED, rows["status"]),
        }
        if self.clicks:
            columns["points"] = values[:, block_of(self.model.card.attributes, POINTS)].sum(1).astype(int)
        return pa.table(columns | {"category": rows["category"], "faults": named(faults)})

    def _table(self, facts: pa.Table, predicted: Floats) -> pa.Table:
        transform = self.model.pipeline.outcome
        unusable = facts["unfamiliar"].is_null().to_numpy()
        scores = predicted[:, self.first] if self.by_best else predicted.max(1)
        classes = np.array(transform.classes, object)[transform.class_of(predicted)]
        table = facts.add_column(1, "score", pa.array(scores, pa.float64(), mask=unusable))
        table = table.add_column(2, "class", pa.array(classes, pa.string(), mask=unusable))
        for name, shares in zip(self.share_columns.values(), predicted.T, strict=False):
            table = table.add_column(table.num_columns - 2, name, pa.array(shares, pa.float64(), mask=unusable))
        return table

    def ranked(self, scored: pa.Table) -> pa.Table:
        """Rows that have no score go last."""
        merit = scored["score" if self.first is None else self.share_columns[self.classes[self.first]]]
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
