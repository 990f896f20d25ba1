"""One try at a snapshot: list, plan, measure, assemble, commit. Readers see nothing before the last step."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.engines import Engine
from imgattr_dist.errors import InputError, JobError
from imgattr_dist.extraction import guards
from imgattr_dist.extraction.failures import Failures, weigh_failures
from imgattr_dist.extraction.goal import ExtractOptions, Goal
from imgattr_dist.extraction.layout import Layout, assemble_tasks, make_layout
from imgattr_dist.extraction.listing import UNCATEGORISED, guess_depth, list_images
from imgattr_dist.extraction.plan import (
    Plan,
    cost_ms,
    draw_witnesses,
    equal,
    is_among,
    make_plan,
    measure_tasks,
    not_images,
    outcomes,
    rows_at,
    work_of,
)
from imgattr_dist.extraction.review import find_suspects, review_tasks
from imgattr_dist.extraction.staging import Staging
from imgattr_dist.extraction.stored import Stored
from imgattr_dist.extraction.summary import Summary
from imgattr_dist.extraction.tasks import Failure
from imgattr_dist.extraction.worker import run_tasks
from imgattr_dist.imaging.decode import MENDS, RECIPE
from imgattr_dist.progress import Progress
from imgattr_dist.storage.commit import Commit
from imgattr_dist.storage.health import Effort
from imgattr_dist.storage.objects import Objects
from imgattr_dist.storage.parts import OK, UNREADABLE, digest, is_kept
from imgattr_dist.storage.store import Store, new_folder, now
from imgattr_dist.version import __version__

log = logging.getLogger(__name__)

# An object that changes while it is measured is read again, this many times in all.
_READ_ROUNDS = 3


class Attempt:
    """A try at the snapshot after `base`."""

    def __init__(
        self,
        source: Objects,
        store: Store,
        options: ExtractOptions,
        base: Commit | None,
        rebuilt: int | None,
        effort: Effort,
        progress: Progress,
    ) -> None:
        self.source, self.store, self.options, self.base, self.progress = source, store, options, base, progress
        self.goal = Goal.of(options, base)
        guards.check_request(options, self.goal, source.url, store.url, base)
        depth = base.category_depth if base and options.category_depth is None else options.category_depth
        if depth == 0 and set(options.categories) - {UNCATEGORISED}:
            raise InputError("this store has no categories (its --category-depth is 0): run without --category")
        self.stored = Stored.read(store, base, options.categories, effort)

        listing = list_images(source, store.url, self.stored.categories, 1 if depth is None else depth)
        names = listing.objects["image"]
        self.depth = depth if depth is not None else 1 if options.categories else guess_depth(names)
        if depth is None and self.depth == 0:
            log.info("the top folders look like products, so no categories are made; --category-depth 1 makes them")
        guards.check_listing(
            options, listing.objects, self.stored.in_scope + self.stored.damaged, source.url, self.depth
        )

        self.staging = Staging(store, digest(source.url, sorted(self.goal.recipe.versions.items()), rebuilt, MENDS))
        self.resumed = len(self.staging.index)
        objects, self.out_of_reach = listing.with_hidden(self.stored.index)
        self.failed: dict[str, Failure] = {}
        self.plan = self._planned(objects)

    def _planned(self, listing: pa.Table) -> Plan:
        plan = make_plan(self.goal, listing, self.stored.index, self.staging.index)
        # The row of a folder that could not be listed has an empty token.
        is_image = ~not_images(self.stored.index) & ~equal(self.stored.index["token"], "")
        self.removed = int(is_image.sum() - is_image[plan.stored_at[plan.stored_at >= 0]].sum())
        self.removed += self.stored.surely_gone(listing["image"].filter(plan.stored_at < 0))
        guards.check_removals(
            self.options, self.removed, int(is_image.sum()) + sum(p.rows for p in self.stored.damaged)
        )
        return plan

    def estimate(self, workers: int) -> Summary:
        work = list(work_of(self.goal, self.plan, self.plan.to_read))
        seconds = sum(cost_ms(families) * len(rows) for families, rows in work) / 1000 / workers
        counts = {f.name: sum(len(rows) for families, rows in work if f in families) for f in self.goal.wanted}
        summary = self._summary(measured=int(self.plan.to_read.sum()))
        return replace(summary, dry_run=True, estimated_seconds=round(seconds, 1), families=counts)

    def run(self, engine: Callable[[], Engine]) -> Summary | None:
        """None if another run committed first."""
        self.store.remove(self.staging.damaged)
        reviewed = self._review(engine)
        unreachable = self.plan.to_read & is_among(self.plan.listing["image"], self.out_of_reach)
        for image in self.plan.listing["image"].filter(unreachable).to_pylist():
            self.failed[image] = Failure(UNREADABLE, self.out_of_reach[image])
        for _ in range(_READ_ROUNDS):
            if (rows := self.plan.to_read & ~is_among(self.plan.listing["image"], self.failed)).any():
                self._measure(engine(), rows)

        staged = self.staging.index
        used = self.plan.staged_at[self.plan.staged_at >= 0]
        ok, broken = outcomes(staged.take(used))
        failures = weigh_failures(self.plan, self.stored, staged, self.failed)
        summary = self._summary(measured=int((ok & (used >= self.resumed)).sum()), failed=failures.count)
        self._check_failures(summary, failures, staged.take(used[broken]), int(ok.sum()))

        layout = make_layout(self.goal, self.plan, self.stored, staged, failures.rows, self.depth)
        described = self.base and (self.base.source, self.base.families) == (self.source.url, self.goal.families)
        if layout.changed or reviewed or self.stored.damaged or not described:
            commit = self._commit(engine(), layout, failures, summary)
            if commit is None:
                return None
            summary = replace(summary, path=f"{self.store.url}/{commit.folder}", snapshot=commit.number, committed=True)
        self.store.remove(pc.unique(staged["file"].take(used)).to_pylist())
        return summary

    def _witnesses(self) -> list[str]:
        """Images that were read before if there are any, or else new ones, or else any."""
        listing, before = self.plan.listing, rows_at(self.stored.index, self.plan.stored_at)
        was_read = equal(before["status"], OK) & ~is_kept(before) & equal(before["token"], listing["token"])
        for likely in (was_read, self.plan.stored_at < 0):
            if likely.any():
                return draw_witnesses(listing["image"].filter(likely))
        return draw_witnesses(listing["image"])

    def _review(self, engine: Callable[[], Engine]) -> bool:
        """Plan to measure again what an earlier release misread. True if there was anything to look at."""
        suspects = find_suspects(self.store.objects, self.stored)
        misread, listing = set(suspects.refused), self.plan.listing
        unsure = listing.filter(is_among(listing["image"], suspects.blank | suspects.unusual))
        if len(unsure):
            log.info("checking %d images that an earlier release may have misread", len(unsure))
            for found in run_tasks(engine(), review_tasks(unsure, suspects.blank, self.source.url, self._witnesses())):
                misread.update(found)
        if misread:
            log.info("%d images were misread by an earlier release, and are measured again", len(misread))
            self.stored = self.stored.with_misread(misread)
            self.plan = self._planned(listing)
        return bool(misread or len(unsure))

    def _measure(self, engine: Engine, rows: np.ndarray) -> None:
        gone: list[str] = []
        first_new, done, total, witnesses = len(self.staging.index), 0, int(rows.sum()), self._witnesses()
        self.progress("measuring", 0, total)
        tasks = (
            task
            for families, listing in work_of(self.goal, self.plan, rows)
            for task in measure_tasks(
                self.goal.recipe, families, listing, self.source.url, self.staging.url, engine.slots, witnesses
            )
        )
        for result in run_tasks(engine, tasks):
            if result.piece:
                self.staging.add(result.piece, result.rows)
            gone += result.vanished
            self.failed |= result.failed
            done += len(result)
            self.progress("measuring", done, total)
        # What was read is newer than what was listed.
        listing, read = self.plan.listing, self.staging.index.slice(first_new)
        tokens = pc.coalesce(read["token"].take(pc.index_in(listing["image"], read["image"])), listing["token"])
        listing = listing.set_column(1, "token", tokens)
        self.plan = self._planned(listing.filter(~is_among(listing["image"], gone)))

    def _check_failures(self, summary: Summary, failures: Failures, broken: pa.Table, good: int) -> None:
        usable = good + (sum(part.rows - part.failed for part in self.base.parts) if self.base else 0)
        images = summary.listed - summary.skipped + sum(part.rows for part in self.stored.out_of_scope)
        try:
            guards.check_failures(self.options, failures, good + failures.count, images, usable)
        except JobError:
            # So many failures may be the workers' fault: the next run must judge these files afresh.
            self.store.remove(pc.unique(broken["file"]).to_pylist())
            raise
        if failures.new:
            log.warning("%d new failures, such as %s", failures.new, "; ".join(failures.examples))
        if not usable and not self.base:
            self.store.remove(pc.unique(self.staging.index["file"]).to_pylist())
            raise InputError(f"none of the files in {self.source.url} is an image")

    def _commit(self, engine: Engine, layout: Layout, failures: Failures, summary: Summary) -> Commit | None:
        store, base = self.store, self.base
        number, old_folder = (base.number + 1, base.folder) if base else (1, "")
        if not store.is_next(number):
            return None
        folder = new_folder(number)
        written = list(
            run_tasks(engine, assemble_tasks(self.goal, layout, self.stored, failures.rows, store.url, folder))
        )
        store.copy_parts(layout.kept, old_folder, folder)
        commit = Commit(
            number=number,
            parent=base.number if base else None,
            created=now(),
            writer=__version__,
            source=self.source.url,
            folder=folder,
            category_depth=self.depth,
            recipe=base.recipe if base and self.stored.out_of_scope else RECIPE,
            families=self.goal.families,
            parts=tuple(sorted(layout.kept + written, key=lambda part: part.file)),
            summary=summary.counts,
        )
        if store.publish(commit):
            return commit
        store.remove([entry.key for entry in store.objects.list(folder)])
        return None

    def _summary(self, measured: int, failed: int = 0) -> Summary:
        plan, staged = self.plan, self.staging.index
        # Position -1 lands on the False at the end.
        skipped_before = np.append(not_images(self.stored.index), False)[plan.stored_at] & (plan.needs == 0)
        skipped = int((skipped_before | np.append(not_images(staged), False)[plan.staged_at]).sum())
        listed = len(plan.listing)
        path, number = (f"{self.store.url}/{self.base.folder}", self.base.number) if self.base else (None, None)
        return Summary(
            listed, measured, listed - measured - failed - skipped, self.removed, failed, skipped, path, number
        )
