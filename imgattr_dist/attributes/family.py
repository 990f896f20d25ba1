"""What a family of attributes is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgattr_dist.imaging.decode import RECIPE
from imgattr_dist.imaging.picture import Picture

# Column name -> one value an image, or one row an image for a vector column. NaN is stored as null.
Values = Mapping[str, NDArray[np.floating]]
Measure = Callable[[Sequence[Picture]], Values]
Derive = Callable[[Values], Values]


@dataclass(frozen=True)
class Column:
    """One column of the table.

    `label` names what there is more of when the value is high, and fits the sentence "More <label> goes with a
    higher score". `description` is one plain sentence, with the answer on degenerate input where that is special.
    A `length` makes it a vector of that many half-precision floats, which `train` does not treat as an attribute.
    """

    name: str
    label: str
    description: str
    unit: str
    length: int | None = None


@dataclass(frozen=True)
class Family:
    """Columns that are computed, versioned and brought up to date together.

    A family has either `measure`, a function of a batch of pictures, or `derive`, a function of the stored columns
    of the families in `reads`. Building one must be cheap: models load on the first call and then stay loaded.

    `revision` changes whenever the same input would give other values, so it covers the models used and every
    setting that matters. `settings` are the keyword arguments that build this family again on a worker.
    `prepare` runs on the driver before any work, to fetch models or raise an `InputError` that says what to do.
    `model_files` gives a setting's value, and the files that a cluster's workers get as a folder in its place.
    `cost_ms` (CPU time an image) and `memory_mb` (beyond a bare worker) size tasks, clusters and estimates.
    With `at_full_size`, a picture that was shrunk also has its `full_size`.
    """

    name: str
    revision: str
    description: str
    columns: tuple[Column, ...]
    measure: Measure | None = None
    derive: Derive | None = None
    reads: tuple[str, ...] = ()
    settings: Mapping[str, str] = field(default_factory=dict)
    prepare: Callable[[], object] | None = None
    batch_size: int = 1
    cost_ms: float = 5
    memory_mb: int = 0
    at_full_size: bool = False
    model_files: Callable[[], tuple[str, Sequence[Path]]] | None = None

    @property
    def version(self) -> str:
        """What must be equal for two values of a column to be comparable."""
        return f"{self.revision}+decode{RECIPE}"


def need_full_size(families: Sequence[Family]) -> bool:
    return any(family.at_full_size for family in families)


def each_picture(function: Callable[[Picture], Mapping[str, ArrayLike]]) -> Measure:
    """Make a family's `measure` from a function of one picture."""

    def measure(pictures: Sequence[Picture]) -> Values:
        rows = [function(picture) for picture in pictures]
        return {name: np.array([row[name] for row in rows], dtype=np.float32) for name in rows[0]}

    return measure
