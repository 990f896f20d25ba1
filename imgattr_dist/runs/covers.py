"""Choosing among the photos of one set."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.arrays import Floats, Mask
from imgattr_dist.auditing.faults import FAULTS, Inspection, named
from imgattr_dist.auditing.twins import evidence_of, faults_beside_twins
from imgattr_dist.errors import InputError
from imgattr_dist.runs.model import Model
from imgattr_dist.runs.screening import Screen
from imgattr_dist.storage.parts import NOT_MEASURED, UNREADABLE


class Photos(NamedTuple):
    """A row for each photo. `contents` are their hashes, and `scores` are NaN where there is none.

    `readings` and `unreadable` are those of an `Inspection`, and `evidence` is for `faults_beside_twins`.
    """

    images: np.ndarray
    categories: np.ndarray
    contents: np.ndarray
    scores: Floats
    readings: Floats
    unreadable: Mask
    evidence: Floats

    @classmethod
    def joined(cls, batches: Sequence["Photos"]) -> "Photos":
        return cls(*map(np.concatenate, zip(*batches, strict=True)))

    def without(self, images: Collection[str]) -> "Photos":
        stays = np.array([image not in images for image in self.images])
        return Photos(*(np.compress(stays, np.asarray(column), axis=0) for column in self))


class Chooser:
    """Scores by the model for within sets, if the run has one. `best` is a class, or for a number "low" or "high"."""

    def __init__(self, model: Model, screen: Screen, best: str | None) -> None:
        output, better = model.target.aim(best)
        if output is None:
            raise InputError(
                f"say which class the cover should be, with the option `best`: {', '.join(model.card.outcomes)}"
            )
        self._model, self._screen, self._output = model, screen, output
        self._sign = -1 if better == "lower" else 1

    def scored(self, rows: pa.Table) -> Photos:
        """What `ranked` needs to know of these rows of an attribute table."""
        model, inspector = self._model, self._screen.inspector
        scores = model.pipeline.predict_within(model.inputs_of(model.values_of(rows), rows))[:, self._output]
        inspection = inspector.inspect(rows)
        return Photos(
            images=rows["image"].to_numpy(),
            categories=rows["category"].to_numpy(),
            contents=rows["content_hash"].to_numpy(),
            scores=np.where(model.can_score(rows), scores, np.nan),
            readings=inspection.readings,
            unreadable=inspection.unreadable,
            evidence=evidence_of(rows, inspection) if inspector.sees_quality else np.empty((len(rows), 0)),
        )

    def strays(self, memberships: Sequence[tuple[str, str]], photos: Photos) -> dict[str, str]:
        """The photos that were scored in another category than their set's, such as a new upload, with the set's."""
        known = self._model.pipeline.categories
        members = defaultdict[str, list[str]](list)
        if known is None or not self._model.pipeline.uses_categories:
            return {}
        category_of = dict(zip(photos.images, photos.categories, strict=True))
        for name, image in memberships:
            images = members[name]
            if image in category_of:
                images.append(image)
        strays: dict[str, str] = {}
        for images in members.values():
            if commonest := known.commonest(category_of[image] for image in images):
                strays |= {image: commonest for image in images if category_of[image] != commonest}
        return strays

    def ranked(self, memberships: Sequence[tuple[str, str]], photos: Photos) -> pa.Table:
        """A row for each (set, image) among the `photos`. Sets are in order of name, with the best first."""
        row_of = {image: row for row, image in enumerate(photos.images)}
        inspector = self._screen.inspector
        members = sorted(pair for pair in memberships if pair[1] in row_of)
        names = pa.array([name for name, _ in members], pa.string())
        rows = np.array([row_of[image] for _, image in members], int)
        sets = names.dictionary_encode().indices.to_numpy()
        _, starts, sizes = np.unique(sets, return_index=True, return_counts=True)

        each = Inspection(photos.readings, photos.unreadable, inspector.thresholds)
        faults = Inspection.joined([each], pa.chunked_array([photos.contents], pa.string())).faults[rows]
        scores = photos.scores[rows]
        counting = faults.copy()
        counting[each.shared_stamps(rows, starts), FAULTS.index("watermarked")] = False
        if inspector.sees_quality:
            beside_twins = faults_beside_twins(photos.evidence, rows, starts, inspector.thresholds)
            faults |= beside_twins
            counting |= beside_twins
        order = np.lexsort([-self._sign * scores, self._screen.tiers(counting), np.isnan(scores), sets])
        faults, scores = faults[order], scores[order]
        unscored = np.isnan(scores)
        return pa.table(
            {
                "set": names,
                "image": pa.array(photos.images[rows[order]], pa.string()),
                "rank": pa.array(1 + np.arange(len(rows)) - np.repeat(starts, sizes), mask=unscored),
                "score": pa.array(scores, pa.float64(), mask=unscored),
                "faults": pc.if_else(unscored & ~faults[:, FAULTS.index(UNREADABLE)], NOT_MEASURED, named(faults)),
            }
        )
