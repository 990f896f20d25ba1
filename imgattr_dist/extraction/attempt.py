"""Doing: measure what was planned, assemble the parts, commit. Readers see nothing before the last step."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from imgattr_dist.errors import InputError, JobError
from imgattr_dist.extraction import guards
from imgattr_dist.extraction.batching import measure_tasks
from imgattr_dist.extraction.compute import Compute
from imgattr_dist.extraction.failures import weigh_failures
from imgattr_dist.extraction.layout import Layout, assemble_tasks, make_layout
from imgattr_dist.extraction.plan import TO_READ, Plan
from imgattr_dist.extraction.review import review
from imgattr_dist.extraction.staging import Staging
from imgattr_dist.extraction.summary import Failures, Summary
from imgattr_dist.extraction.tasks import FamilyVersions, MeasureTask, failures_of
from imgattr_dist.imaging.decode import RECIPE
from imgattr_dist.storage.commit import Commit
from imgattr_dist.storage.locations import normalise
from imgattr_dist.storage.parts import OK
from imgattr_dist.storage.store import new_folder, now
from imgattr_dist.version import __version__

log = logging.getLogger(__name__)

# An object that changes while it is measured is read again, this many times in all.
_READ_ROUNDS = 3
_FAILURES_AT_ONCE = 10_000


class Attempt:
    """One try at the next snapshot. The `plan` is updated whenever it learns something new."""

    def __init__(self, plan: Plan, staging: Staging, compute: Compute) -> None:
        self.plan, self.staging, self.compute = plan, staging, compute
        self.survey, self.scratch = plan.survey, plan.survey.scratch
        self.store, self.base = plan.survey.stored.store, plan.survey.stored.commit

    def run(self) -> Summary | None:
        """None if another run committed first."""
        self.store.remove(self.staging.damaged)
        reviewed = review(self.plan, self.compute)
        for _ in range(_READ_ROUNDS):
            if not (total := self.scratch.count(TO_READ)):
                break
            self.staging.add(self._measured(total))
            self.plan.update()
        return self._finish(reviewed)

    def _tasks(self, versions: FamilyVersions) -> Iterator[MeasureTask]:
        blank = MeasureTask(versions, self.survey.source, self.staging.url, self.plan.witnesses())
        for needs, families, count in self.plan.work():
            # In the order of the parts, so that each of those is made from few pieces.
            query = f"SELECT image, bytes FROM {TO_READ} AND needs = {needs} ORDER BY category, part, image"
            yield from measure_tasks(blank, families, self.scratch.stream(query), count, self.compute.slots)

    def _measured(self, total: int) -> Iterator[tuple[str, pa.Table]]:
        """The pieces that the workers write. What fails without one goes to `unstaged`."""
        options = self.survey.options
        done = 0
        failures: list[dict[str, str]] = []
        results = self.compute.run(self._tasks(self.compute.prepared_to_measure(self.survey.goal.wanted)))
        options.progress("measuring", done, total)
        for result in results:
            if result.piece:
                yield result.piece, result.rows
            failures += failures_of(result, by_manifest=bool(options.manifest))
            done += len(result)
            options.progress("measuring", done, total)
            if len(failures) >= _FAILURES_AT_ONCE:
                self.scratch.add("unstaged", [pa.Table.from_pylist(failures)])
                failures = []
        if failures:
            self.scratch.add("unstaged", [pa.Table.from_pylist(failures)])

    def _finish(self, reviewed: bool) -> Summary | None:
        survey, base = self.survey, self.base
        failures = weigh_failures(survey)
        measured = self.scratch.count(f"plan WHERE outcome = '{OK}' AND fresh")
        summary = self.plan.summary(measured, failures.count)
        self._check_failures(summary, failures)

        layout = make_layout(survey)
        described = (survey.source, survey.goal.families, survey.depth)
        is_described = base and (base.images, base.families, base.category_depth) == described
        if layout.changed or reviewed or survey.stored.damaged or not is_described:
            commit = self._commit(layout, summary)
            if commit is None:
                return None
            summary = replace(summary, path=f"{self.store.url}/{commit.folder}", snapshot=commit.number, committed=True)
        self.staging.remove("(SELECT piece FROM staged WHERE fresh UNION ALL SELECT piece FROM plan) WHERE piece <> ''")
        return summary

    def _check_failures(self, summary: Summary, failures: Failures) -> None:
        survey, base = self.survey, self.base
        good = self.scratch.count(f"plan WHERE outcome = '{OK}'")
        usable = good + (sum(part.rows - part.failed for part in base.parts) if base else 0)
        images = summary.listed - summary.skipped + sum(part.rows for part in survey.stored.out_of_scope)
        try:
            guards.check_failures(survey.options, failures, good + failures.count, images, usable)
        except JobError:
            # So many failures may be the workers' fault: the next run must judge these files afresh.
            self.staging.remove("plan WHERE piece IS NOT NULL AND failure IS NOT NULL")
            raise
        if failures.new:
            count = "1 new failure:" if failures.new == 1 else f"{failures.new:,} new failures, such as"
            log.warning("%s %s", count, "; ".join(failures.examples))
        if not usable and not base:
            self.staging.remove("staged")
            raise InputError(f"none of the files in {survey.source.url} is an image")

    def _commit(self, layout: Layout, summary: Summary) -> Commit | None:
        survey, store, base = self.survey, self.store, self.base
        number, old_folder = (base.number + 1, base.folder) if base else (1, "")
        versions = self.compute.prepared(survey.goal.wanted)
        if not store.is_next(number):
            return None
        folder = new_folder(number)
        written = list(self.compute.run(assemble_tasks(survey, layout, self.staging, versions, folder)))
        store.copy_parts(layout.kept, old_folder, folder)
        commit = Commit(
            number=number,
            parent=base.number if base else None,
            created=now(),
            writer=__version__,
            source=survey.source.url,
            access=survey.source.access,
            manifest=normalise(survey.options.manifest) if survey.options.manifest else None,
            manifest_columns=dict(survey.options.manifest_columns),
            has_given_categories=survey.has_given_categories,
            folder=folder,
            category_depth=survey.depth,
            recipe=base.recipe if base and survey.stored.out_of_scope else RECIPE,
            families=survey.goal.families,
            parts=tuple(sorted(layout.kept + written, key=lambda part: part.file)),
            summary=summary.counts,
        )
        if store.publish(commit):
            return commit
        store.remove([entry.key for entry in store.objects.list(folder)])
        return None
