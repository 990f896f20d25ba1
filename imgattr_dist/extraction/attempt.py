"""Doing: measure what was planned, assemble the parts, commit. Readers see nothing before the last step."""

import logging
from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.engines import Engine
from imgattr_dist.errors import InputError, JobError
from imgattr_dist.extraction import guards
from imgattr_dist.extraction.failures import Failures, weigh_failures
from imgattr_dist.extraction.layout import Layout, assemble_tasks, make_layout
from imgattr_dist.extraction.plan import (
    is_among,
    measure_tasks,
    outcomes,
    work_of,
)
from imgattr_dist.extraction.review import find_suspects, review_tasks
from imgattr_dist.extraction.staging import Staging
from imgattr_dist.extraction.summary import Summary
from imgattr_dist.extraction.survey import Survey
from imgattr_dist.extraction.tasks import Failure
from imgattr_dist.extraction.work import Work, plan_work
from imgattr_dist.extraction.worker import run_tasks
from imgattr_dist.imaging.decode import RECIPE
from imgattr_dist.storage.commit import Commit
from imgattr_dist.storage.parts import UNREADABLE
from imgattr_dist.storage.store import new_folder, now
from imgattr_dist.version import __version__

log = logging.getLogger(__name__)

# An object that changes while it is measured is read again, this many times in all.
_READ_ROUNDS = 3


class Attempt:
    """One try at the next snapshot. `work` is planned again whenever it learns something new."""

    def __init__(self, work: Work, staging: Staging, engine: Callable[[], Engine]) -> None:
        self.work, self.staging, self.engine = work, staging, engine
        self.failed: dict[str, Failure] = {}

    def run(self) -> Summary | None:
        """None if another run committed first."""
        resumed, out_of_reach = len(self.work.staged), self.work.survey.out_of_reach
        self.work.survey.store.remove(self.staging.damaged)
        reviewed = self._review()
        images = self.work.plan.listing["image"]
        for image in images.filter(self.work.plan.to_read & is_among(images, out_of_reach)).to_pylist():
            self.failed[image] = Failure(UNREADABLE, out_of_reach[image])
        for _ in range(_READ_ROUNDS):
            plan = self.work.plan
            if (rows := plan.to_read & ~is_among(plan.listing["image"], self.failed)).any():
                self._measure(rows)
        return self._finish(resumed, reviewed)

    def _review(self) -> bool:
        """Plan to measure again what an earlier release misread. True if there was anything to look at."""
        survey = self.work.survey
        suspects = find_suspects(survey.store.objects, survey.stored)
        misread = set(suspects.refused)
        unsure = survey.objects.filter(is_among(survey.objects["image"], suspects.blank | suspects.unusual))
        if len(unsure):
            log.info("checking %d images that an earlier release may have misread", len(unsure))
            tasks = review_tasks(unsure, suspects.blank, survey.source.url, self.work.witnesses())
            misread.update(*run_tasks(self.engine(), tasks))
        if misread:
            log.info("%d images were misread by an earlier release, and are measured again", len(misread))
            self.work = plan_work(replace(survey, stored=survey.stored.with_misread(misread)), self.work.staged)
        return bool(misread or len(unsure))

    def _measure(self, rows: np.ndarray) -> None:
        survey, engine, witnesses = self.work.survey, self.engine(), self.work.witnesses()
        versions, source, staging = survey.goal.versions, survey.source.url, self.staging.url
        tasks = chain.from_iterable(
            measure_tasks(versions, families, listing, source, staging, engine.slots, witnesses)
            for families, listing in work_of(survey.goal, self.work.plan, rows)
        )
        gone: list[str] = []
        done, total = 0, int(rows.sum())
        survey.options.progress("measuring", 0, total)
        for result in run_tasks(engine, tasks):
            if result.piece:
                self.staging.add(result.piece, result.rows)
            gone += result.vanished
            self.failed |= result.failed
            done += len(result)
            survey.options.progress("measuring", done, total)
        # What was read is newer than what was listed.
        objects, read = survey.objects, self.staging.index.slice(len(self.work.staged))
        tokens = pc.coalesce(read["token"].take(pc.index_in(objects["image"], read["image"])), objects["token"])
        objects = objects.set_column(1, "token", tokens).filter(~is_among(objects["image"], gone))
        self.work = plan_work(replace(survey, objects=objects), self.staging.index)

    def _finish(self, resumed: int, reviewed: bool) -> Summary | None:
        """`resumed` counts the staged rows that an earlier run left."""
        survey, plan, staged = self.work.survey, self.work.plan, self.work.staged
        stored, base = survey.stored, survey.stored.commit
        used = plan.staged_at[plan.staged_at >= 0]
        ok, broken = outcomes(staged.take(used))
        failures = weigh_failures(plan, stored, staged, self.failed)
        summary = self.work.summary(measured=int((ok & (used >= resumed)).sum()), failed=failures.count)
        self._check_failures(summary, failures, staged.take(used[broken]), int(ok.sum()))

        layout = make_layout(survey.goal, plan, stored, staged, failures.rows, survey.depth)
        described = base and (base.source, base.families) == (survey.source.url, survey.goal.families)
        if layout.changed or reviewed or stored.damaged or not described:
            commit = _commit(survey, self.engine(), layout, failures, summary)
            if commit is None:
                return None
            path = f"{survey.store.url}/{commit.folder}"
            summary = replace(summary, path=path, snapshot=commit.number, committed=True)
        survey.store.remove(pc.unique(staged["file"].take(used)).to_pylist())
        return summary

    def _check_failures(self, summary: Summary, failures: Failures, broken: pa.Table, good: int) -> None:
        survey, base = self.work.survey, self.work.survey.stored.commit
        usable = good + (sum(part.rows - part.failed for part in base.parts) if base else 0)
        images = summary.listed - summary.skipped + sum(part.rows for part in survey.stored.out_of_scope)
        try:
            guards.check_failures(survey.options, failures, good + failures.count, images, usable)
        except JobError:
            # So many failures may be the workers' fault: the next run must judge these files afresh.
            survey.store.remove(pc.unique(broken["file"]).to_pylist())
            raise
        if failures.new:
            log.warning("%d new failures, such as %s", failures.new, "; ".join(failures.examples))
        if not usable and not base:
            survey.store.remove(pc.unique(self.work.staged["file"]).to_pylist())
            raise InputError(f"none of the files in {survey.source.url} is an image")


def _commit(survey: Survey, engine: Engine, layout: Layout, failures: Failures, summary: Summary) -> Commit | None:
    store, stored, base = survey.store, survey.stored, survey.stored.commit
    number, old_folder = (base.number + 1, base.folder) if base else (1, "")
    if not store.is_next(number):
        return None
    folder = new_folder(number)
    written = list(run_tasks(engine, assemble_tasks(survey.goal, layout, stored, failures.rows, store.url, folder)))
    store.copy_parts(layout.kept, old_folder, folder)
    commit = Commit(
        number=number,
        parent=base.number if base else None,
        created=now(),
        writer=__version__,
        source=survey.source.url,
        folder=folder,
        category_depth=survey.depth,
        recipe=base.recipe if base and stored.out_of_scope else RECIPE,
        families=survey.goal.families,
        parts=tuple(sorted(layout.kept + written, key=lambda part: part.file)),
        summary=summary.counts,
    )
    if store.publish(commit):
        return commit
    store.remove([entry.key for entry in store.objects.list(folder)])
    return None
