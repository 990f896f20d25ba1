"""One extraction: attempts on one engine, until one commits or finds nothing to do."""

import logging
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import cache

from imgattr_dist.engines import Engine
from imgattr_dist.errors import JobError
from imgattr_dist.extraction.attempt import Attempt
from imgattr_dist.extraction.goal import Compute, ExtractOptions, Goal
from imgattr_dist.extraction.summary import Summary
from imgattr_dist.progress import Progress
from imgattr_dist.storage.health import Effort
from imgattr_dist.storage.objects import Objects
from imgattr_dist.storage.parts import DamagedPart
from imgattr_dist.storage.store import Store

log = logging.getLogger(__name__)

_ATTEMPTS = 6


def run_extraction(
    source: Objects, store: Store, options: ExtractOptions, compute: Compute, progress: Progress
) -> Summary:
    started = time.monotonic()
    base = store.latest()
    goal = Goal.of(options, base)
    # A killed rebuild resumes, but takes up nothing from before the snapshot that it rebuilds.
    rebuilt = (base.number if base else 0) if options.rebuild else None
    effort, cause = Effort.QUICK if options.dry_run else Effort.USUAL, "other runs kept committing first"
    with ExitStack() as stack:

        @cache
        def engine() -> Engine:
            store.check_exclusive_create()
            return stack.enter_context(compute.open(goal.wanted))

        for _ in range(_ATTEMPTS):
            try:
                attempt = Attempt(source, store, options, base, rebuilt, effort, progress)
                if options.dry_run:
                    return attempt.estimate(compute.slots(goal.wanted))
                if summary := attempt.run(engine):
                    return replace(summary, seconds=round(time.monotonic() - started, 2))
                log.info("another run committed first; planning again")
            except FileNotFoundError as error:
                # Another run has committed and cleared its staged pieces, or `gc` has removed an old snapshot.
                cause = f"{error} has gone"
                log.info("%s; planning again", cause)
            except DamagedPart as error:
                effort, cause = Effort.ALL, str(error)
                log.warning("%s; checking every part, and planning again", cause)
            base = store.latest()
    raise JobError(f"gave up after {_ATTEMPTS} plans: {cause}")
