"""Waiting for a cluster that has no workers: aloud, and not for ever."""

import logging
import os
import time

from imgattr_dist.errors import JobError

log = logging.getLogger(__name__)

# How often an engine that has had no result looks at its cluster.
LOOK_EVERY_SECONDS = 2
PATIENCE_VARIABLE = "IMGATTR_WORKER_WAIT_SECONDS"
_PATIENCE_SECONDS = 300
# Workers take a moment to join, or to restart.
_FIRST_WARNING_SECONDS, _WARN_EVERY_SECONDS = 10, 60


class WorkerWatch:
    def __init__(self) -> None:
        self._since: float | None = None
        self._next_warning = 0.0

    def see(self, problem: str | None) -> None:
        """`problem` says why no task can run just now. Raises `JobError` once that has lasted too long."""
        if problem is None:
            self._since = None
            return
        if self._since is None:
            self._since, self._next_warning = time.monotonic(), _FIRST_WARNING_SECONDS
        waited, patience = time.monotonic() - self._since, float(os.environ.get(PATIENCE_VARIABLE, _PATIENCE_SECONDS))
        if waited >= patience:
            advice = f"Finished work is kept for the next run; {PATIENCE_VARIABLE} sets the wait"
            raise JobError(f"gave up after {patience:.0f} seconds: {problem}. {advice}")
        if waited >= self._next_warning:
            self._next_warning += _WARN_EVERY_SECONDS
            log.warning("%s; waiting up to %.0f more seconds", problem, patience - waited)
