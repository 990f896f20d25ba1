"""From rows of the table to each image's faults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.arrays import Floats, Integers, Mask
from imgattr_dist.attributes import quality
from imgattr_dist.attributes.family import Family
from imgattr_dist.attributes.kernels.exposure import ON_BACKDROP
from imgattr_dist.attributes.quality import MINIATURE, MINIATURE_LENGTH
from imgattr_dist.auditing.likeness import known_encoder, likenesses
from imgattr_dist.duplicates.alignment import planes_of
from imgattr_dist.learning.data.phrases import EMBEDDING
from imgattr_dist.options.thresholds import SIGNS
from imgattr_dist.storage.commit import StoredFamily
from imgattr_dist.storage.parts import OK, UNREADABLE, half_vectors

BLANK = "blank"
FAULTS = (*dict.fromkeys(sign.fault for sign in SIGNS.values()), UNREADABLE)
# What each counts for when photos are compared. A marked one can at least be seen.
WEIGHTS = np.array([1 if fault == "watermarked" else 2 for fault in FAULTS])
_FAULT_OF_SIGN = np.array([sign.fault for sign in SIGNS.values()])
# An image that had this many pixels on its long side before it was enlarged has detail enough.
_AMPLE_SIDE = 1000


@dataclass(frozen=True)
class Inspection:
    """A column of `readings` for each of `SIGNS`, NaN where it does not apply or was not measured."""

    readings: Floats
    unreadable: Mask
    thresholds: Mapping[str, float]

    @classmethod
    def joined(cls, parts: Sequence["Inspection"], content_hashes: pa.ChunkedArray) -> "Inspection":
        """Of many images at once, which shows how often each file is repeated."""
        readings = np.concatenate([part.readings for part in parts])
        contents = content_hashes.combine_chunks().dictionary_encode("encode").indices.to_numpy()
        readings[:, list(SIGNS).index("repeated")] *= np.bincount(contents)[contents]
        return cls(readings, np.concatenate([part.unreadable for part in parts]), parts[0].thresholds)

    @cached_property
    def severities(self) -> Floats:
        """For each image and sign, 0 if it does not show, and up to 1 at its worst."""
        limits = np.array([self.thresholds.get(name, sign.threshold) for name, sign in SIGNS.items()], np.float32)
        ways = np.array([np.sign(sign.worst - sign.threshold) for sign in SIGNS.values()], np.float32)
        spans = np.array([abs(sign.worst - sign.threshold) for sign in SIGNS.values()], np.float32).clip(max=1e6)
        severities = np.nan_to_num((self.readings - limits) * ways / spans).clip(0, 1)
        # An empty frame is also dark or soft, and repeated pixels are also blocks, but neither is the trouble.
        severities[np.ix_(severities[:, _FAULT_OF_SIGN == BLANK].any(1), _FAULT_OF_SIGN != BLANK)] = 0
        severities[severities[:, list(SIGNS).index("enlarged")] > 0, list(SIGNS).index("blocky")] = 0
        return severities

    def severity(self, fault: str) -> Floats:
        if fault == UNREADABLE:
            return self.unreadable.astype(np.float32)
        return self.severities[:, fault == _FAULT_OF_SIGN].max(1)

    @cached_property
    def faults(self) -> Mask:
        """A column for each of `FAULTS`."""
        return np.column_stack([self.severity(fault) > 0 for fault in FAULTS])

    def shared_stamps(self, rows: Integers, starts: Integers) -> Mask:
        """Which photos are marked hardly more than all others of their set, as by an agency's stamp on each.

        `rows` holds one set after another, and they begin at `starts`.
        """
        threshold = self.thresholds.get("watermarked", SIGNS["watermarked"].threshold)
        readings = self.readings[rows, list(SIGNS).index("watermarked")]
        faintest = np.repeat(np.fmin.reduceat(readings, starts), np.diff(starts, append=len(rows)))
        return (faintest > threshold / 2) & (readings - faintest < threshold)

    def reasons(self, row: int, fault: str | None = None) -> list[str]:
        """What was measured, in words, for each sign that shows."""
        shown = compress(zip(SIGNS.values(), self.readings[row], strict=True), self.severities[row])
        return list(dict.fromkeys(sign.words.format(value) for sign, value in shown if fault in (None, sign.fault)))


def named(faults: Mask) -> pa.Array:
    """Each row's faults, joined by `;`."""
    codes, rows = np.unique(faults @ (1 << np.arange(len(FAULTS))), return_inverse=True)
    texts = [";".join(fault for bit, fault in enumerate(FAULTS) if code >> bit & 1) for code in codes]
    return pa.array(texts, pa.string()).take(rows)


class Inspector:
    """Looks for whatever faults the `families` can show. `columns` are those that it needs of each row."""

    def __init__(self, families: Sequence[Family | StoredFamily], thresholds: Mapping[str, float]) -> None:
        known = quality.family()
        self.thresholds, self._encoder = thresholds, known_encoder(families)
        self.sees_watermarks = self._encoder is not None
        self.sees_quality = any((own.name, own.version) == (known.name, known.version) for own in families)
        self.columns = ["status", "width", "height"]
        self.columns += [column.name for column in known.columns] if self.sees_quality else []
        self.columns += [EMBEDDING] if self.sees_watermarks else []

    def inspect(self, rows: pa.Table) -> Inspection:
        unknown = np.full(len(rows), np.nan, np.float32)

        def measured(name: str) -> Floats:
            return rows[f"quality_{name}"].to_numpy() if self.sees_quality else unknown

        watermark, placeholder = likenesses(rows[EMBEDDING], self._encoder) if self._encoder else (unknown, unknown)
        side = np.maximum(rows["width"].to_numpy(), rows["height"].to_numpy())
        flat, tones, factor = measured("flat"), measured("range"), measured("enlargement")
        has_ground = (flat > 0.7) | (measured("backdrop") >= ON_BACKDROP)
        # A pale subject on a pale ground has no shadows either, and nor has a mid-grey wall.
        may_be_washed_out = ~has_ground & (measured("highlights") > 0.9)
        # Too little light makes any photo flat and grey.
        is_unshaded = (flat > 0.7) & (measured("shading") < 0.004) & (measured("highlights") > 0.3)
        # A ring or a chain is as thin as print, but has many greys.
        is_drawing = is_unshaded & (measured("one_ink") > 0.18)
        # Unless the embedding speaks against it, a soft grey drawing is a placeholder whatever it says.
        is_soft_grey = self._is_light_grey(rows) & (tones < 0.8) & ~(placeholder < 0)
        readings = {
            "blurred": measured("blur"),
            "dark": measured("highlights"),
            "overexposed": np.where(is_drawing, np.nan, measured("burnt")),
            "washed_out": np.where(may_be_washed_out, measured("shadows"), np.nan),
            "small": side,
            "enlarged": np.where(side / factor < _AMPLE_SIDE, factor, np.nan),
            "compressed": measured("jpeg"),
            "blocky": measured("blocks"),
            "watermarked": watermark,
            "blank": np.where(flat > 0.9995, np.minimum(tones, 0.01), tones),
            "cut_off": measured("missing"),
            "placeholder": np.select([is_drawing & is_soft_grey, is_unshaded], [1, placeholder], np.nan),
            "repeated": np.where(is_drawing, 1, np.nan),
        }
        unreadable = pc.not_equal(rows["status"], OK).to_numpy().astype(bool)
        columns = np.column_stack([readings[name] for name in SIGNS]).astype(np.float32)
        columns[unreadable] = np.nan
        return Inspection(columns, unreadable, self.thresholds)

    def _is_light_grey(self, rows: pa.Table) -> Mask:
        if not self.sees_quality:
            return np.zeros(len(rows), bool)
        grey, colour = planes_of(half_vectors(rows[MINIATURE], MINIATURE_LENGTH))
        return (grey.mean((1, 2)) > 128) & (np.abs(colour).max((1, 2, 3)) <= 5)
