"""One extraction: attempts on one engine, until one commits or finds nothing to do."""

import logging
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import cache

from imgattr_dist.engines import Engine
from imgattr_dist.errors import JobError
from imgattr_dist.extraction.attempt import Attempt
from imgattr_dist.extraction.compute import open_compute
from imgattr_dist.extraction.staging import Staging
from imgattr_dist.extraction.summary import Summary
from imgattr_dist.extraction.survey import take_survey
from imgattr_dist.extraction.work import plan_work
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
    started, base = time.monotonic(), store.latest()
    # A killed rebuild resumes, but takes up nothing from before the snapshot that it rebuilds.
    rebuilt = (base.number if base else 0) if options.rebuild else None
    effort, cause = Effort.QUICK if options.dry_run else Effort.USUAL, "other runs kept committing first"
    with ExitStack() as stack:

        @cache
        def engine() -> Engine:
            store.check_exclusive_create()
            return stack.enter_context(open_compute(options, survey.goal.wanted))

        for _ in range(_ATTEMPTS):
            try:
                survey = take_survey(source, store, options, base, effort)
                versions = sorted(survey.goal.versions.by_family.items())
                staging = Staging(store, digest(source.url, versions, rebuilt, MENDS))
                work = plan_work(survey, staging.index)
                if options.dry_run:
                    return work.estimate()
                if summary := Attempt(work, staging, engine).run():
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
