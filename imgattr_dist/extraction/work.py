"""Planning: the work that a survey leaves to do, and the account of it."""

from dataclasses import dataclass, replace

import pyarrow as pa

from imgattr_dist.extraction import guards
from imgattr_dist.extraction.compute import worker_count
from imgattr_dist.extraction.plan import (
    Plan,
    cost_ms,
    draw_witnesses,
    equal,
    flags_at,
    make_plan,
    not_images,
    rows_at,
    work_of,
)
from imgattr_dist.extraction.summary import Summary
from imgattr_dist.extraction.survey import Survey
from imgattr_dist.storage.parts import OK, is_kept


@dataclass(frozen=True)
class Work:
    """A `plan` made from these `staged` rows, and how many stored images it would leave `removed`."""

    survey: Survey
    staged: pa.Table
    plan: Plan
    removed: int

    def summary(self, measured: int, failed: int = 0) -> Summary:
        plan, base = self.plan, self.survey.stored.commit
        known_before = flags_at(not_images(self.survey.stored.index), plan.stored_at) & (plan.needs == 0)
        found_now = flags_at(not_images(self.staged), plan.staged_at)
        listed, skipped = len(plan.listing), int((known_before | found_now).sum())
        reused = listed - measured - failed - skipped
        path, number = (f"{self.survey.store.url}/{base.folder}", base.number) if base else (None, None)
        return Summary(listed, measured, reused, self.removed, failed, skipped, path, number)

    def estimate(self) -> Summary:
        """What a dry run says."""
        goal = self.survey.goal
        sets = list(work_of(goal, self.plan, self.plan.to_read))
        core_seconds = sum(cost_ms(families) * len(rows) for families, rows in sets) / 1000
        seconds = round(core_seconds / worker_count(self.survey.options, goal.wanted), 1)
        counts = {f.name: sum(len(rows) for families, rows in sets if f in families) for f in goal.wanted}
        summary = self.summary(measured=int(self.plan.to_read.sum()))
        return replace(summary, dry_run=True, estimated_seconds=seconds, families=counts)

    def witnesses(self) -> list[str]:
        """Images that were read before if there are any, or else new ones, or else any."""
        listing, before = self.plan.listing, rows_at(self.survey.stored.index, self.plan.stored_at)
        was_read = equal(before["status"], OK) & ~is_kept(before) & equal(before["token"], listing["token"])
        for likely in (was_read, self.plan.stored_at < 0):
            if likely.any():
                return draw_witnesses(listing["image"].filter(likely))
        return draw_witnesses(listing["image"])


def plan_work(survey: Survey, staged: pa.Table) -> Work:
    """Refuses a plan that would remove most of the table."""
    stored = survey.stored
    plan = make_plan(survey.goal, survey.objects, stored.index, staged)
    # The row of a folder that could not be listed has an empty token.
    is_image = ~not_images(stored.index) & ~equal(stored.index["token"], "")
    images, still_listed = int(is_image.sum()), int(flags_at(is_image, plan.stored_at).sum())
    removed = images - still_listed + stored.surely_gone(survey.objects["image"].filter(plan.stored_at < 0))
    guards.check_removals(survey.options, removed, images + sum(part.rows for part in stored.damaged))
    return Work(survey, staged, plan, removed)
