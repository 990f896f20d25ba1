"""What a run's failures mean for the table, and for the budget. Pure."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from imgattr_dist.extraction.plan import Plan, flags_at, is_among, outcomes, rows_at
from imgattr_dist.extraction.stored import Stored
from imgattr_dist.extraction.tasks import FailedRow, Failure
from imgattr_dist.storage.parts import OK, UNREADABLE, is_kept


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


@dataclass(frozen=True)
class _Case:
    """One failed image. `before` is the status of its stored row, if it has one."""

    image: str
    token: str
    size: int
    failure: Failure
    before: str | None
    unchanged: bool
    was_kept: bool
    staged: bool

    @property
    def keeps_values(self) -> bool:
        """A good row gives way only to a verdict on the file: the decoder's, or any on a new version that was read."""
        return self.before == OK and not self.staged and (self.unchanged or self.failure.status == UNREADABLE)

    @property
    def is_known(self) -> bool:
        return (
            self.was_kept or (self.unchanged and self.before != OK) or self.before == self.failure.status == UNREADABLE
        )

    @property
    def new_row(self) -> FailedRow | None:
        """None if the table, or a staged piece, says this already."""
        if self.keeps_values:
            return None if self.was_kept else FailedRow(*self.failure)
        if self.staged or (self.is_known and self.before == self.failure.status):
            return None
        return FailedRow(*self.failure, self.token, self.size)


def weigh_failures(plan: Plan, stored: Stored, staged: pa.Table, unstaged: Mapping[str, Failure]) -> Failures:
    """`unstaged` are the failures for which no task wrote a row."""
    cases = list(_cases(plan, stored, staged, unstaged))
    new = [case for case in cases if not case.is_known and case.image not in stored.misread]
    # A damaged part takes with it the knowledge of which files had failed.
    forgotten = sum(part.failed + part.kept for part in stored.damaged)
    return Failures(
        count=len(cases),
        new=max(0, len(new) - forgotten),
        spoiled=sum(case.unchanged and not case.keeps_values for case in new),
        rows={case.image: row for case in cases if (row := case.new_row)},
        examples=[f"{case.image} ({case.failure.status}: {case.failure.error})" for case in (new or cases)[:3]],
    )


def _cases(plan: Plan, stored: Stored, staged: pa.Table, unstaged: Mapping[str, Failure]) -> Iterator[_Case]:
    staged_broken = flags_at(outcomes(staged)[1], plan.staged_at)
    failed = np.flatnonzero(staged_broken | is_among(plan.listing["image"], unstaged))
    before = rows_at(stored.index, plan.stored_at[failed])
    verdicts = rows_at(staged.select(["status", "error"]), plan.staged_at[failed])
    columns = (plan.listing.take(failed).to_pylist(), before.to_pylist(), verdicts.to_pylist(), is_kept(before))
    for listed, old, verdict, was_kept in zip(*columns, strict=True):
        image, token = listed["image"], listed["token"]
        failure = unstaged.get(image) or Failure(**verdict)
        unchanged = old["token"] == token
        yield _Case(image, token, listed["bytes"], failure, old["status"], unchanged, was_kept, image not in unstaged)
