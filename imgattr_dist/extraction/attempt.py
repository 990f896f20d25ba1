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
from imgattr_dist.extraction.goal import ExtractOptions, Goal
from imgattr_dist.extraction.layout import Layout, assemble_tasks, make_layout
from imgattr_dist.extraction.listing import UNCATEGORISED, guess_depth, list_images
from imgattr_dist.extraction.plan import (
    Plan,
    cost_ms,
    make_plan,
    measure_tasks,
    not_images,
    outcomes,
    positions,
    work_of,
)
from imgattr_dist.extraction.staging import Staging, read_index
from imgattr_dist.extraction.summary import Summary
from imgattr_dist.extraction.worker import run_tasks
from imgattr_dist.imaging.decode import RECIPE
from imgattr_dist.progress import Progress
from imgattr_dist.storage.commit import Commit
from imgattr_dist.storage.objects import Objects
from imgattr_dist.storage.parts import digest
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
        progress: Progress,
    ) -> None:
        self.source, self.store, self.options, self.base, self.progress = source, store, options, base, progress
        self.goal = Goal.of(options, base)
        guards.check_request(options, self.goal, source.url, store.url, base)
        depth = base.category_depth if base and options.category_depth is None else options.category_depth
        if depth == 0 and set(options.categories) - {UNCATEGORISED}:
            raise InputError("this store has no categories (its --category-depth is 0): run without --category")
        parts = base.parts if base else ()
        self.in_scope = [part for part in parts if not options.categories or part.category in options.categories]
        self.out_of_scope = [part for part in parts if options.categories and part.category not in options.categories]

        listing = list_images(source, store.url, options.categories, 1 if depth is None else depth)
        self.depth = depth if depth is not None else 1 if options.categories else guess_depth(listing["image"])
        if depth is None and self.depth == 0:
            log.info("the top folders look like products, so no categories are made; --category-depth 1 makes them")
        guards.check_listing(options, listing, self.in_scope, source.url, self.depth)

        self.index = read_index(store.objects, [f"{base.folder}/{part.file}" for part in self.in_scope] if base else [])
        self.staging = Staging(store, digest(source.url, sorted(self.goal.recipe.versions.items()), rebuilt))
        self.resumed = len(self.staging.index)
        self.refused: dict[str, str] = {}
        self.plan = self._planned(listing)

    def _planned(self, listing: pa.Table) -> Plan:
        plan = make_plan(self.goal, listing, self.index, self.staging.index)
        is_image = ~not_images(self.index)
        self.removed = int(is_image.sum() - is_image[plan.stored_at[plan.stored_at >= 0]].sum())
        guards.check_removals(self.options, self.removed, int(is_image.sum()))
        return plan

    def estimate(self, workers: int) -> Summary:
        work = list(work_of(self.goal, self.plan, self.plan.to_read))
        seconds = sum(cost_ms(families) * len(rows) for families, rows in work) / 1000 / workers
        counts = {f.name: sum(len(rows) for families, rows in work if f in families) for f in self.goal.wanted}
        summary = self._summary(measured=int(self.plan.to_read.sum()))
        return replace(summary, dry_run=True, estimated_seconds=round(seconds, 1), families=counts)

    def run(self, engine: Callable[[], Engine]) -> Summary | None:
        """None if another run committed first."""
        for _ in range(_READ_ROUNDS):
            refused = positions(self.plan.listing["image"], pa.array(list(self.refused), pa.string())) >= 0
            if (rows := self.plan.to_read & ~refused).any():
                self._measure(engine(), rows)
        staged = self.staging.index
        used = self.plan.staged_at[self.plan.staged_at >= 0]
        ok, broken = outcomes(staged.take(used))
        summary = self._summary(measured=int((ok & (used >= self.resumed)).sum()), broken=int(broken.sum()))
        self._check_failures(summary, staged.take(used[broken]), int(ok.sum()))

        regroup = bool(self.base and self.base.category_depth != self.depth)
        scopes = (self.in_scope, self.out_of_scope)
        layout = make_layout(self.goal, self.plan, self.index, staged, *scopes, self.depth, regroup=regroup)
        described = self.base and (self.base.source, self.base.families) == (self.source.url, self.goal.families)
        if described and not layout.changed:
            return summary
        commit = self._commit(engine(), layout, summary)
        if commit is None:
            return None
        self.store.remove(pc.unique(staged["file"].take(used)).to_pylist())
        return replace(summary, path=f"{self.store.url}/{commit.folder}", snapshot=commit.number, committed=True)

    def _measure(self, engine: Engine, rows: np.ndarray) -> None:
        gone: list[str] = []
        first_new, done, total = len(self.staging.index), 0, int(rows.sum())
        self.progress("measuring", 0, total)
        tasks = (
            task
            for families, listing in work_of(self.goal, self.plan, rows)
            for task in measure_tasks(
                self.goal.recipe, families, listing, self.source.url, self.staging.url, engine.slots
            )
        )
        for result in run_tasks(engine, tasks):
            if result.piece:
                self.staging.add(result.piece, result.rows)
            gone += result.vanished
            self.refused |= result.refused
            done += len(result.rows) + len(result.vanished) + len(result.refused)
            self.progress("measuring", done, total)
        # What was read is newer than what was listed.
        listing, read = self.plan.listing, self.staging.index.slice(first_new)
        tokens = pc.coalesce(read["token"].take(pc.index_in(listing["image"], read["image"])), listing["token"])
        listing = listing.set_column(1, "token", tokens)
        self.plan = self._planned(listing.filter(pc.invert(pc.is_in(listing["image"], pa.array(gone, pa.string())))))

    def _check_failures(self, summary: Summary, broken: pa.Table, good: int) -> None:
        examples = [f"{row['image']} ({row['status']})" for row in broken.slice(0, 3).to_pylist()]
        examples += list(self.refused.values())[:3]
        for message in list(self.refused.values())[:20]:
            log.warning("left for the next run: %s", message)
        usable = good + (sum(part.rows - part.failed for part in self.base.parts) if self.base else 0)
        try:
            guards.check_failures(self.options, summary.failed, good + summary.failed, usable, examples)
        except JobError:
            # So many failures may be the workers' fault: the next run must judge these files afresh.
            self.store.remove(pc.unique(broken["file"]).to_pylist())
            raise
        if not usable and not self.base:
            self.store.remove(pc.unique(self.staging.index["file"]).to_pylist())
            raise InputError(f"none of the files in {self.source.url} is an image")

    def _commit(self, engine: Engine, layout: Layout, summary: Summary) -> Commit | None:
        store, base = self.store, self.base
        number, old_folder = (base.number + 1, base.folder) if base else (1, "")
        if not store.is_next(number):
            return None
        folder = new_folder(number)
        written = list(
            run_tasks(engine, assemble_tasks(self.goal, layout, self.in_scope, store.url, old_folder, folder))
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
            recipe=base.recipe if base and self.out_of_scope else RECIPE,
            families=self.goal.families,
            parts=tuple(sorted(layout.kept + written, key=lambda part: part.file)),
            summary=summary.counts,
        )
        if store.publish(commit):
            return commit
        store.remove([entry.key for entry in store.objects.list(folder)])
        return None

    def _summary(self, measured: int, broken: int = 0) -> Summary:
        plan, staged = self.plan, self.staging.index
        # Position -1 lands on the False at the end.
        skipped_before = np.append(not_images(self.index), False)[plan.stored_at] & (plan.needs == 0)
        skipped = int((skipped_before | np.append(not_images(staged), False)[plan.staged_at]).sum())
        listed, failed = len(plan.listing), broken + len(self.refused)
        path, number = (f"{self.store.url}/{self.base.folder}", self.base.number) if self.base else (None, None)
        return Summary(
            listed, measured, listed - measured - failed - skipped, self.removed, failed, skipped, path, number
        )
