"""What a run's failures mean for the table, and for the budget. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from imgattr_dist.extraction.plan import Plan, equal, is_among, outcomes, rows_at
from imgattr_dist.extraction.stored import Stored
from imgattr_dist.extraction.tasks import FailedRow, Failure
from imgattr_dist.storage.parts import NOT_MEASURABLE, OK, UNREADABLE, is_kept


@dataclass(frozen=True)
class Failures:
    """`new` counts the failures that the table did not know of, and `spoiled` those of them that would cost an
    unchanged image its good row. `rows` are what the table must add or change for images that have no staged row.
    """

    count: int
    new: int
    spoiled: int
    rows: dict[str, FailedRow]
    examples: list[str]


def weigh_failures(plan: Plan, stored: Stored, staged: pa.Table, unstaged: Mapping[str, Failure]) -> Failures:
    """`unstaged` are the failures for which no task wrote a row."""
    staged_broken = np.append(outcomes(staged)[1], False)[plan.staged_at]
    failed = np.flatnonzero(staged_broken | is_among(plan.listing["image"], unstaged))
    listed, before = plan.listing.take(failed), rows_at(stored.index, plan.stored_at[failed])
    staged_rows = rows_at(staged.select(["status", "error"]), plan.staged_at[failed]).to_pylist()
    was_ok, was_kept = equal(before["status"], OK), is_kept(before)
    unchanged, statuses_before = equal(before["token"], listed["token"]), before["status"].to_pylist()

    rows, new, old, spoiled = {}, [], [], 0
    for row, (image, token, size) in enumerate(zip(*listed.to_pydict().values(), strict=True)):
        failure = unstaged.get(image) or Failure(**staged_rows[row])
        may_pass = failure.status == UNREADABLE or (failure.status == NOT_MEASURABLE and unchanged[row])
        keeps_values = was_ok[row] and may_pass
        recorded = was_kept[row] if keeps_values else unchanged[row] and statuses_before[row] == failure.status
        if image in unstaged and not recorded:
            rows[image] = FailedRow(*failure) if keeps_values else FailedRow(*failure, token, size)

        known = was_kept[row] or (unchanged[row] and not was_ok[row])
        if known or image in stored.misread:
            old.append((image, failure))
        else:
            new.append((image, failure))
            spoiled += bool(unchanged[row] and not keeps_values)
    examples = [f"{image} ({failure.status}: {failure.error})" for image, failure in (new or old)[:3]]
    # A damaged part takes with it the knowledge of which files had failed.
    forgotten = sum(part.failed + part.kept for part in stored.damaged)
    return Failures(len(failed), max(0, len(new) - forgotten), spoiled, rows, examples)
