"""Finding the stored images that the first release misread, so that those alone are measured again."""

import logging
from collections.abc import Iterator

import pyarrow as pa

from imgattr_dist.extraction.compute import Compute
from imgattr_dist.extraction.plan import Plan
from imgattr_dist.extraction.tasks import ReviewTask
from imgattr_dist.imaging.decode import MENDS, NEAR_WHITE
from imgattr_dist.storage.parts import OK
from imgattr_dist.storage.store import Snapshot

log = logging.getLogger(__name__)

_JPEG_NAME = r"(?i)\.(jpe?g|jpe|jfif|mpo)$"
_EVERYDAY_NAME = r"(?i)\.(jpe?g|jpe|jfif|mpo|a?png|webp|gif|bmp)$"
_TASK_IMAGES = 128

_CREATE = "CREATE TABLE unmended (image TEXT, status TEXT, error TEXT, perceptual_hash TEXT, light FLOAT)"
# A blank picture must be decoded to tell. For one of an unusual name, a glance may do.
_SUSPECT = f"""
CREATE TABLE misread AS SELECT image FROM unmended WHERE contains(error, 'MAX_TEXT');
CREATE TABLE unsure AS
SELECT image, coalesce(bytes, 0) AS bytes,
       (perceptual_hash IS NULL OR (light >= {NEAR_WHITE / 255}::FLOAT) IS TRUE)
           AND NOT regexp_matches(image, '{_JPEG_NAME}') AS is_blank
FROM unmended JOIN objects USING (image)
WHERE status = '{OK}' AND (is_blank OR NOT regexp_matches(image, '{_EVERYDAY_NAME}'));
DROP TABLE unmended
"""
# Without their tokens, these images count as changed.
_FORGET = """
CREATE OR REPLACE TABLE objects AS
SELECT * EXCLUDE (is_misread) REPLACE (if(is_misread, NULL, stored_token) AS stored_token, is_misread AS misread)
FROM (SELECT *, image IN (SELECT image FROM misread) AS is_misread FROM objects)
"""


def review(plan: Plan, compute: Compute) -> bool:
    """Plan to measure again what an earlier release misread.

    True if it wrote any of the parts. A snapshot then records this look, so that no later run repeats it.
    """
    scratch, stored = plan.survey.scratch, plan.survey.stored
    parts = [part for part in stored.in_scope if part.mends < MENDS]
    if not (stored.commit and parts):
        return False
    columns = ["image", "status", "error", "perceptual_hash", *(["light"] if stored.commit.family("colour") else [])]
    scratch.run(_CREATE)
    scratch.add("unmended", Snapshot(stored.store.objects, stored.commit).scan(columns, parts))
    scratch.run(_SUSPECT)
    if unsure := scratch.count("unsure"):
        log.info("checking %d images that an earlier release may have misread", unsure)
        found = compute.run(_review_tasks(plan))
        scratch.add("misread", (pa.table({"image": pa.array(images, pa.string())}) for images in found))
    if misread := scratch.count("misread"):
        log.info("%d images were misread by an earlier release, and are measured again", misread)
        scratch.run(_FORGET)
        plan.update()
    return True


def _review_tasks(plan: Plan) -> Iterator[ReviewTask]:
    witnesses = plan.witnesses()
    for rows in plan.survey.scratch.stream("FROM unsure").in_lots(_TASK_IMAGES):
        blank = set(rows["image"].filter(rows["is_blank"]).to_pylist())
        yield ReviewTask(plan.survey.source, rows["image"].to_pylist(), rows["bytes"].to_pylist(), blank, witnesses)
