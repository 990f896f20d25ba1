"""Planning: which objects must be read and for which families, and the account of it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from imgattr_dist.attributes.family import Family
from imgattr_dist.extraction import guards
from imgattr_dist.extraction.batching import cost_ms
from imgattr_dist.extraction.compute import worker_count
from imgattr_dist.extraction.goal import Goal
from imgattr_dist.extraction.summary import Summary
from imgattr_dist.extraction.survey import Survey
from imgattr_dist.extraction.tasks import VANISHED, WITNESSES
from imgattr_dist.storage.parts import NOT_AN_IMAGE, NOT_MEASURABLE, OK, UNREADABLE

# The rows of `plan` that wait for a worker.
TO_READ = "plan WHERE needs <> 0 AND piece IS NULL AND failure IS NULL"

_CREATE = """
CREATE TABLE unstaged (image TEXT, status TEXT, error TEXT);
CREATE VIEW settled AS FROM objects WHERE ({missing}) = 0 AND NOT is_moved AND NOT is_retimed
"""
_PLAN = """
CREATE OR REPLACE TABLE plan AS
WITH unsettled AS (FROM objects WHERE ({missing}) <> 0 OR is_moved OR is_retimed),
known AS (
    -- What was read is newer than what was listed.
    SELECT unsettled.* REPLACE (if(staged.fresh, staged.token, unsettled.token) AS token),
           staged.token AS staged_token, staged.held AS staged_held, staged.piece AS staged_piece, staged.fresh,
           staged.status AS staged_status, staged.error AS staged_error,
           unstaged.status AS unstaged_status, unstaged.error AS unstaged_error
    FROM unsettled LEFT JOIN staged USING (image) LEFT JOIN unstaged USING (image)
    WHERE unstaged.status IS DISTINCT FROM '{vanished}'
),
judged AS (
    SELECT *, {missing} AS missing, missing & {measured} AS needs,
           needs <> 0 AND staged_token = token AND ((needs & ~staged_held) = 0 OR staged_status <> '{ok}') AS is_staged,
           needs <> 0 AND is_staged IS NOT TRUE AS is_unstaged
    FROM known
)
SELECT image, token, bytes, category, part, before, was_kept, was_image, is_moved, misread, needs, fresh, stored_token,
       -- A time vouches for a row, so one that is not up to date has none.
       if(is_unstaged, NULL, modified) AS modified, is_retimed AND NOT is_unstaged AS is_retimed,
       coalesce(token = stored_token, false) AS is_unchanged,
       missing <> 0 AND needs = 0 AS derives,
       if(is_staged, staged_piece, NULL) AS piece,
       if(is_staged, staged_status, NULL) AS outcome,
       CASE WHEN is_unstaged THEN coalesce(unstaged_status, if(problem IS NULL, NULL, '{unreadable}'))
            WHEN outcome NOT IN ('{ok}', '{not_an_image}') THEN outcome END AS failure,
       if(failure IS NULL, NULL, if(is_staged, staged_error, coalesce(unstaged_error, problem))) AS cause
FROM judged
"""


class Plan:
    """Splits a survey's `objects` into the `settled` ones, which need nothing, and the table `plan`.

    There, `needs` has a bit for each wanted family that takes reading the object, and `derives` says that a derived
    one is all that is missing. A `piece` has done that work, with the status `outcome`. A `failure` is the status of
    one that could not be measured, whether a piece says so or a row of `unstaged`.
    """

    def __init__(self, survey: Survey) -> None:
        self.survey, self._scratch = survey, survey.scratch
        self.removed = 0
        self._scratch.run(_CREATE.format(missing=_missing(survey.goal)))
        self.update()

    def update(self) -> None:
        """Take in what has been learnt since. Refuses a plan that would remove most of the table."""
        survey, goal = self.survey, self.survey.goal
        statuses = {"ok": OK, "not_an_image": NOT_AN_IMAGE, "unreadable": UNREADABLE, "vanished": VANISHED}
        measured = goal.bits(family.name for family in goal.wanted if family.measure)
        self._scratch.run(_PLAN.format(missing=_missing(goal), measured=measured, **statuses))
        self.removed = survey.stored_images - self._count("was_image") + self._surely_gone()
        lost = sum(part.rows for part in survey.stored.damaged)
        guards.check_removals(survey.options, self.removed, survey.stored_images + lost)

    def work(self) -> Iterator[tuple[int, list[Family], int]]:
        """For each set of objects that must be read: its `needs`, those families, and how many there are."""
        for needs, count in self._scratch.run(f"SELECT needs, count(*) FROM {TO_READ} GROUP BY ALL ORDER BY ALL"):
            yield needs, [family for bit, family in enumerate(self.survey.goal.wanted) if needs >> bit & 1], count

    def witnesses(self) -> list[str]:
        """A few at random, so that a bad draw cannot stop every run. Those that were read before are the likeliest."""
        was_read = f"before = '{OK}' AND NOT was_kept AND token = stored_token"
        for condition in (was_read, "part IS NULL", "true"):
            if images := self._scratch.sample(f"objects WHERE {condition}", WITNESSES):
                return images
        return []

    def summary(self, measured: int, failed: int) -> Summary:
        """The account of a run that commits nothing, so its path and number are the old snapshot's."""
        listed = self._count("true")
        base = self.survey.stored.commit
        skipped = self._scratch.count(f"settled WHERE before = '{NOT_AN_IMAGE}'")
        skipped += self._scratch.count(f"plan WHERE if(needs = 0, before, outcome) = '{NOT_AN_IMAGE}'")
        path, number = (f"{self.survey.stored.store.url}/{base.folder}", base.number) if base else (None, None)
        reused = listed - measured - failed - skipped
        moved = self._scratch.count("plan WHERE is_moved AND was_image")
        return Summary(listed, measured, reused, self.removed, failed, skipped, path, number, moved=moved)

    def estimate(self) -> Summary:
        """What a dry run says."""
        wanted = self.survey.goal.wanted
        work = list(self.work())
        core_seconds = sum(cost_ms(families) * count for _, families, count in work) / 1000
        seconds = round(core_seconds / worker_count(self.survey.options, wanted), 1)
        counts = {f.name: sum(count for _, families, count in work if f in families) for f in wanted}
        failed = self._scratch.count("plan WHERE failure IS NOT NULL AND piece IS NULL")
        summary = self.summary(self._scratch.count(TO_READ), failed)
        return replace(summary, dry_run=True, estimated_seconds=seconds, families=counts)

    def _count(self, condition: str) -> int:
        return sum(self._scratch.count(f"{table} WHERE {condition}") for table in ("settled", "plan"))

    def _surely_gone(self) -> int:
        """How many rows of the damaged parts cannot be among the listed objects that no whole part has."""
        stored = self.survey.stored
        if not (stored.commit and stored.damaged):
            return 0
        lost = Counter[str]()
        for part in stored.damaged:
            lost[part.category] += part.rows
        by_category = self._scratch.run("SELECT category, count(*) FROM plan WHERE part IS NULL GROUP BY ALL")
        unknown = Counter(dict(by_category))
        if stored.commit.category_depth != self.survey.depth:
            return max(0, lost.total() - unknown.total())
        return (lost - unknown).total()


def _missing(goal: Goal) -> str:
    """In SQL, the bits of the families that an object's stored row lacks or has out of date."""
    everything = goal.bits(family.name for family in goal.wanted)
    outdated = everything if goal.rebuild else goal.bits(goal.stale)
    row_stands = f"token = stored_token AND NOT was_kept AND before NOT IN ('{UNREADABLE}', '{NOT_MEASURABLE}')"
    return f"""
    CASE WHEN ({row_stands}) IS NOT TRUE THEN {everything}
         WHEN before = '{OK}' OR {goal.retry_failed} THEN ({everything} & ~held) | {outdated}
         ELSE 0 END
    """
