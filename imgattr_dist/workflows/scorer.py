"""`Scorer`: a run kept in memory, for a program that scores one upload after another."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
from joblib import cpu_count

from imgattr_dist.attributes.registry import Settings
from imgattr_dist.errors import InputError
from imgattr_dist.extraction.unstored import measure_files, measure_picture
from imgattr_dist.imaging.picture import Picture
from imgattr_dist.records import Record
from imgattr_dist.runs.covers import Chooser
from imgattr_dist.runs.ranking import Ranker
from imgattr_dist.storage.objects import Location
from imgattr_dist.storage.parts import OK
from imgattr_dist.workflows.scoring_facts import categorised, warn_of_unknown_categories
from imgattr_dist.workflows.scoring_inputs import families_of, usable_model


class Scored(Record):
    """As in a row of `score`. `shares` is empty where the target is a number."""

    score: float
    predicted_class: str
    unfamiliar: bool
    shares: dict[str, float]
    category: str
    faults: list[str]


class Scorer:
    """Loads a run and its networks once. Any number of threads may then call it, with the bytes of image files.

    At most `workers` images are measured at a time, by default one a core. `best` and `settings` are as in `pick`.

    >>> scorer = Scorer("run")
    >>> scorer.score(upload).score
    0.041
    >>> scorer.pick([front, side, back], category="shoes")
    [1, 0, 2]
    """

    def __init__(
        self, run: Location, *, best: str | None = None, workers: int | None = None, settings: Settings | None = None
    ) -> None:
        if workers is not None and workers < 1:
            raise InputError("workers must be at least 1")
        self._model = usable_model(run)
        self._best = best
        self._workers = workers or cpu_count()
        self._model.target.aim(best)  # Refuses a wrong `best` now, and not at the first call.
        self._families = families_of(self._model, settings or {})
        self._screen = self._model.screen(self._families, {})
        self._ranker = Ranker(self._model, self._screen, best if self._model.target.in_shares else None, None)
        # By process, as a server may fork after loading, and threads do not come along.
        self._pools: dict[int, ThreadPoolExecutor] = {}
        # Networks load on first use, which must not be in two threads at once.
        measure_picture(Picture(np.full((256, 256, 3), 128, np.uint8), 256, 256), self._families)

    def score(self, image: bytes, category: str | None = None) -> Scored:
        """Raises `InputError` if the bytes are no image that can be read."""
        rows = self._measured([image], category)
        if (status := rows["status"][0].as_py()) != OK:
            raise InputError(f"cannot read the image: {status}")
        (row,) = self._ranker.scored(rows).to_pylist()
        shares = {name: row[column] for name, column in self._ranker.share_columns.items()}
        return Scored(
            score=row["score"],
            predicted_class=row["class"],
            unfamiliar=row["unfamiliar"],
            shares=shares,
            category=row["category"],
            faults=row["faults"].split(";") if row["faults"] else [],
        )

    def pick(self, images: Sequence[bytes], category: str | None = None) -> list[int]:
        """The places of one listing's photos in `images`, with the cover first, less any that cannot be read."""
        if isinstance(images, bytes | str):
            raise InputError("pick takes a list of the photos' bytes")
        chooser = Chooser(self._model, self._screen, self._best)
        images = list(images)
        if not images:
            return []
        places = np.array([f"{place:09d}" for place in range(len(images))])  # Ties go by name.
        photos = chooser.scored(self._measured(images, category))._replace(images=places)
        ranked = chooser.ranked([("", image) for image in photos.images], photos)
        return [int(row["image"]) for row in ranked.to_pylist() if row["rank"]]

    def _measured(self, images: Sequence[bytes], category: str | None) -> pa.Table:
        # Text is never taken for a path: in a service it may come from anyone.
        if wrong := [image for image in images if not isinstance(image, bytes | bytearray | memoryview)]:
            raise InputError(f"a Scorer takes the bytes of an image file, not {type(wrong[0]).__name__}")
        # Threads of its own, as each keeps a decoding process, and a server may start a thread for every request.
        if (process := os.getpid()) not in self._pools:
            self._pools.setdefault(process, ThreadPoolExecutor(self._workers, "imgattr"))
        measured = self._pools[process].map(
            lambda image: next(measure_files({"": bytes(image)}, self._families)), images
        )
        rows = categorised(self._model, pa.concat_tables(measured), "", category)
        known = self._model.pipeline.categories
        if known and not category:
            return categorised(self._model, rows, "", known.commonest(rows["category"].to_pylist()))
        warn_of_unknown_categories(self._model, rows["category"])
        return rows
