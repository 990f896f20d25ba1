"""What a run's failures mean for the table, and for the budget."""

from imgattr_dist.extraction.summary import Failures
from imgattr_dist.extraction.survey import Survey
from imgattr_dist.storage.parts import OK, UNREADABLE

_JUDGE = f"""
CREATE VIEW judged AS
SELECT *,
       -- A good row gives way only to a verdict on the file: the decoder's, or any on a new version that was read.
       (before = '{OK}' AND piece IS NULL AND (is_unchanged OR failure = '{UNREADABLE}')) IS TRUE AS keeps_values,
       -- A manifest may not have told the token when it failed before.
       (before = failure AND (before = '{UNREADABLE}' OR stored_token = '')) IS TRUE AS fails_as_before,
       (was_kept OR (is_unchanged AND before <> '{OK}') OR fails_as_before) IS TRUE AS is_known,
       (before = failure AND (is_unchanged OR before = '{UNREADABLE}')) IS TRUE AS is_recorded,
       failure IS NOT NULL AND piece IS NULL AND NOT if(keeps_values, was_kept, is_recorded) AS records_failure
FROM plan
"""
_FAILED = "judged WHERE failure IS NOT NULL"
_NEW = f"{_FAILED} AND NOT is_known AND NOT misread"


def weigh_failures(survey: Survey) -> Failures:
    """This also makes the view `judged`: the plan, with what the table must record of each failure."""
    scratch = survey.scratch
    scratch.run(_JUDGE)
    new = scratch.count(_NEW)
    # A damaged part takes with it the knowledge of which files had failed.
    forgotten = sum(part.failed + part.kept for part in survey.stored.damaged)
    examples = scratch.run(f"SELECT image, failure, cause FROM {_NEW if new else _FAILED} ORDER BY image LIMIT 3")
    return Failures(
        count=scratch.count(_FAILED),
        new=max(0, new - forgotten),
        spoiled=scratch.count(f"{_NEW} AND is_unchanged AND NOT keeps_values"),
        examples=[f"{image} ({status}: {cause})" for image, status, cause in examples],
    )
