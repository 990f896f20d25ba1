"""One extraction: attempts on one engine, until one commits or finds nothing to do."""

import logging
import time
from dataclasses import replace

from imgattr_dist.errors import JobError
from imgattr_dist.extraction import guards
from imgattr_dist.extraction.attempt import Attempt
from imgattr_dist.extraction.compute import Compute
from imgattr_dist.extraction.goal import Goal
from imgattr_dist.extraction.lookup import look_up_tokens
from imgattr_dist.extraction.plan import Plan
from imgattr_dist.extraction.scratch import open_scratch
from imgattr_dist.extraction.staging import Staging
from imgattr_dist.extraction.stored import Stored
from imgattr_dist.extraction.summary import Summary
from imgattr_dist.extraction.survey import take_survey
from imgattr_dist.imaging.decode import MENDS
from imgattr_dist.options import ExtractOptions
from imgattr_dist.storage.health import Effort
from imgattr_dist.storage.objects import Objects
from imgattr_dist.storage.parts import DamagedPart, digest
from imgattr_dist.storage.store import Store

log = logging.getLogger(__name__)

_ATTEMPTS = 6


def run_extraction(source: Objects, store: Store, options: ExtractOptions) -> Summary:
    """List, plan and do the work. It starts again if another run, or damage, gets in the way."""
    started = time.monotonic()
    base = store.latest()
    # A killed rebuild resumes, but takes up nothing from before the snapshot that it rebuilds.
    rebuilt = (base.number if base else 0) if options.rebuild else None
    effort = Effort.QUICK if options.dry_run else Effort.USUAL
    cause = "other runs kept committing first"
    goal = Goal.of(options, base)
    with Compute(options, goal.wanted, store.url, store.check_exclusive_create) as compute:
        for _ in range(_ATTEMPTS):
            try:
                guards.check_request(options, goal, source.url, store.url, base)
                stored = Stored.check(store, base, options.categories, effort)
                if summary := _attempt(source, stored, options, goal, compute, rebuilt):
                    return replace(summary, seconds=0 if options.dry_run else round(time.monotonic() - started, 2))
                log.info("another run committed first; planning again")
            except FileNotFoundError as error:
                # Another run has committed and cleared its staged pieces, or `gc` has removed an old snapshot.
                cause = f"{error} has gone"
                log.info("%s; planning again", cause)
            except DamagedPart as error:
                effort, cause = Effort.ALL, str(error)
                log.warning("%s; checking every part, and planning again", cause)
            base = store.latest()
            goal = Goal.of(options, base)
    raise JobError(f"gave up after {_ATTEMPTS} plans: {cause}")


def _attempt(
    source: Objects, stored: Stored, options: ExtractOptions, goal: Goal, compute: Compute, rebuilt: int | None
) -> Summary | None:
    """None if another run committed first."""
    versions = sorted((family.name, family.version) for family in goal.wanted)
    with open_scratch() as scratch:
        survey = take_survey(scratch, source, options, goal, stored)
        staging = Staging(stored.store, digest(source.url, versions, rebuilt, MENDS), goal, scratch, compute)
        if options.manifest:
            look_up_tokens(survey, compute)
        plan = Plan(survey)
        return plan.estimate() if options.dry_run else Attempt(plan, staging, compute).run()
