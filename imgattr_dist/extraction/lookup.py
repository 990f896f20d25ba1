"""Asking the storage whether an object has changed, where a manifest does not say that it has not."""

import logging
from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from imgattr_dist.extraction.compute import Compute
from imgattr_dist.extraction.fetching import tokens_of
from imgattr_dist.extraction.survey import Survey
from imgattr_dist.extraction.tasks import WITNESSES

log = logging.getLogger(__name__)

_IMAGES_A_TASK = 256

# A new image is simply read, unless a killed run may have measured it already.
_IN_DOUBT = """
CREATE TABLE doubtful AS SELECT image FROM objects LEFT JOIN staged USING (image)
WHERE if(part IS NULL, piece IS NOT NULL AND objects.token IS DISTINCT FROM staged.token, objects.token IS NULL);
CREATE TABLE found (image TEXT, token TEXT)
"""
_SETTLE = """
CREATE OR REPLACE TABLE objects AS
SELECT objects.* REPLACE (coalesce(found.token, objects.token) AS token) FROM objects LEFT JOIN found USING (image);
DROP TABLE found; DROP TABLE doubtful
"""


def look_up_tokens(survey: Survey, compute: Compute) -> None:
    """One request for each object in doubt. Those that give no answer keep a null token, and will be read."""
    scratch, progress = survey.scratch, survey.options.progress
    scratch.run(_IN_DOUBT)
    if not (total := scratch.count("doubtful")):
        return
    log.info("asking the storage about the images that no ETag, or size and time, shows to be unchanged")
    witnesses = scratch.sample("doubtful", WITNESSES)
    lots = scratch.stream("FROM doubtful").in_lots(_IMAGES_A_TASK)

    def answers() -> Iterator[pa.Table]:
        done = 0
        progress("checking", done, total)
        for rows in compute.spread(partial(tokens_of, survey.source, lot[0].to_pylist(), witnesses) for lot in lots):
            yield rows
            done += len(rows)
            progress("checking", done, total)

    scratch.add("found", answers())
    scratch.run(_SETTLE)
