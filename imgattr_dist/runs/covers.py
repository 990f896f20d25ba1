"""Choosing among the photos of one set."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.errors import InputError
from imgattr_dist.runs.model import Model
from imgattr_dist.runs.screening import Screen
from imgattr_dist.storage.parts import NOT_MEASURED, OK


class Chooser:
    """Scores by the model for within sets, if the run has one. `best` is a class, or for a number "low" or "high".

    `sign` is 1 where a higher score wins, and -1 where a lower one does.
    """

    def __init__(self, model: Model, screen: Screen, best: str | None) -> None:
        output, better = model.target.aim(best)
        if output is None:
            raise InputError(
                f"say which class the cover should be, with the option `best`: {', '.join(model.card.outcomes)}"
            )
        self._model, self._screen, self._output = model, screen, output
        self.sign = -1 if better == "lower" else 1

    def scored(self, rows: pa.Table) -> pa.Table:
        """`image`, `category`, `score`, `faults`, and a `tier`: a photo goes after all those of a lower one."""
        model, unusable = self._model, ~self._model.can_score(rows)
        scores = model.pipeline.predict_within(model.inputs_of(model.values_of(rows), rows))[:, self._output]
        faults, _, tier = self._screen.of(rows)
        faults = pc.if_else(pc.and_(pc.equal(rows["status"], OK), unusable), NOT_MEASURED, faults)
        columns = {"score": pa.array(scores, pa.float64(), mask=unusable), "faults": faults}
        columns["tier"] = pa.array(tier, pa.int8(), mask=unusable)
        return pa.table({"image": rows["image"], "category": rows["category"]} | columns)

    def strays(self, memberships: Sequence[tuple[str, str]], scored: pa.Table) -> dict[str, str]:
        """The images that were `scored` in another category than their set's, such as a new upload, with the set's."""
        known, members = self._model.pipeline.categories, defaultdict[str, list[str]](list)
        if known is None or not self._model.pipeline.uses_categories:
            return {}
        category_of = dict(zip(scored["image"].to_pylist(), scored["category"].to_pylist(), strict=True))
        for name, image in memberships:
            members[name] += [image] if image in category_of else []
        of_sets = ((images, known.commonest(map(category_of.__getitem__, images))) for images in members.values())
        return {image: own for images, own in of_sets for image in images if own and category_of[image] != own}


def ranked_within(memberships: Sequence[tuple[str, str]], scored: pa.Table, sign: int) -> pa.Table:
    """A row for each (set, image) whose image was `scored`. Sets are in order of name, and each has its best first."""
    sets, images = zip(*memberships, strict=True)
    rows = pa.table({"set": sets, "image": images}).join(scored, "image", join_type="inner")
    by_score = ("score", "descending" if sign > 0 else "ascending")
    rows = rows.sort_by([("set", "ascending"), ("tier", "ascending"), by_score, ("image", "ascending")])
    _, first, sizes = np.unique(
        rows["set"].combine_chunks().dictionary_encode().indices, return_index=True, return_counts=True
    )
    ranks = pa.array(1 + np.arange(len(rows)) - np.repeat(first, sizes), mask=rows["score"].is_null().to_numpy())
    return rows.select(["set", "image", "score", "faults"]).add_column(2, "rank", ranks)
