"""Finding the stored images that the first release misread, so that those alone are measured again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from imgattr_dist.extraction.fetching import prefetched
from imgattr_dist.extraction.plan import equal
from imgattr_dist.extraction.stored import Stored
from imgattr_dist.extraction.tasks import ReviewTask
from imgattr_dist.imaging.code_points import may_name_a_colour_space
from imgattr_dist.imaging.decode import MENDS, NEAR_WHITE
from imgattr_dist.imaging.formats import MAX_BYTES, UnreadableImage
from imgattr_dist.imaging.sandbox import decode_safely
from imgattr_dist.storage.objects import ObjectRefused, Objects
from imgattr_dist.storage.parts import OK
from imgattr_dist.storage.store import Snapshot

_JPEG_NAME = r"(?i)\.(jpe?g|jpe|jfif|mpo)$"
_EVERYDAY_NAME = r"(?i)\.(jpe?g|jpe|jfif|mpo|a?png|webp|gif|bmp)$"
_JPEG_START, _TIFF_STARTS = b"\xff\xd8", (b"II", b"MM")
_TASK_IMAGES = 128


@dataclass(frozen=True)
class Suspects:
    """`refused` must be measured again. `blank` must be decoded to tell, and of `unusual` a glance may clear some."""

    refused: set[str] = field(default_factory=set)
    blank: set[str] = field(default_factory=set)
    unusual: set[str] = field(default_factory=set)


def find_suspects(objects: Objects, stored: Stored) -> Suspects:
    """From the table alone."""
    parts, suspects = [part for part in stored.in_scope if part.mends < MENDS], Suspects()
    if stored.commit is None:
        return suspects
    lightness = ["light"] if stored.commit.family("colour") else []
    columns = ["image", "status", "error", "perceptual_hash", *lightness]
    for table in Snapshot(objects, stored.commit).scan(columns, parts):
        images, ok = table["image"], equal(table["status"], OK)
        blank = table["perceptual_hash"].is_null().to_numpy()
        if lightness:
            blank = blank | (table["light"].to_numpy() >= NEAR_WHITE / 255)
        suspects.refused.update(images.filter(_matches(table["error"], "MAX_TEXT")).to_pylist())
        suspects.blank.update(images.filter(ok & blank & ~_matches(images, _JPEG_NAME)).to_pylist())
        suspects.unusual.update(images.filter(ok & ~_matches(images, _EVERYDAY_NAME)).to_pylist())
    return suspects


def review_tasks(listing: pa.Table, blank: set[str], source: str, witnesses: Sequence[str]) -> Iterator[ReviewTask]:
    for start in range(0, len(listing), _TASK_IMAGES):
        rows = listing.slice(start, _TASK_IMAGES).to_pydict()
        yield ReviewTask(source, rows["image"], rows["bytes"], blank.intersection(rows["image"]), witnesses)


def review_images(task: ReviewTask) -> list[str]:
    """The misread ones. Of those that cannot be looked at, the blank ones count, so that later runs try them again."""
    misread = []
    for image, download in prefetched(task, lambda head, size: size <= MAX_BYTES and not head.startswith(_JPEG_START)):
        try:
            data = download.result().data
            if data.startswith(_JPEG_START):
                continue
            worth_decoding = image in task.blank or data.startswith(_TIFF_STARTS) or may_name_a_colour_space(data)
            if worth_decoding and decode_safely(data).mended:
                misread.append(image)
        except (FileNotFoundError, ObjectRefused, UnreadableImage) as error:
            refused_by_a_mend = isinstance(error, UnreadableImage) and error.reason == "unsupported"
            if refused_by_a_mend or image in task.blank:
                misread.append(image)
    return misread


def _matches(texts: pa.ChunkedArray, pattern: str) -> NDArray[np.bool_]:
    return pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy()
