"""The workers of one job. They start only once there is work for them."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import chain, islice
from typing import Any

from imgattr_dist.attributes.family import Family
from imgattr_dist.attributes.neural.cards.link import look_at_cards
from imgattr_dist.engines import Engine, default_engine, local_workers, open_engine
from imgattr_dist.extraction.models import share_models
from imgattr_dist.extraction.tasks import FamilyVersions
from imgattr_dist.extraction.worker import Task, run_tasks
from imgattr_dist.options import ComputeOptions
from imgattr_dist.storage.objects import Result

log = logging.getLogger(__name__)

# The driver does this many chores itself, in less time than an engine takes to start.
_FEW_CHORES = 8


class Compute(ExitStack):
    """Workers on other machines get their models from the store at `shelf`.

    `families` size the workers. `before_work` runs once, before the first task that measures or writes.
    """

    def __init__(
        self,
        options: ComputeOptions,
        families: Sequence[Family],
        shelf: str | None,
        before_work: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__()
        self._options, self._families, self._shelf, self._before_work = options, families, shelf, before_work
        self._prepared: FamilyVersions | None = None
        self._has_named_cards = False

    def prepared(self, families: Sequence[Family]) -> FamilyVersions:
        """Fetch the families' models, so that one that cannot be had stops the run here."""
        versions = FamilyVersions.of(families)
        if self._prepared is None or self._prepared.by_family != versions.by_family:
            self._before_work()
            for family in families:
                if family.prepare:
                    family.prepare()
            shelf = self._shelf if is_on_a_cluster(self._options) else None
            self._prepared = share_models(versions, families, shelf) if shelf else versions
        return self._prepared

    def prepared_to_measure(self, families: Sequence[Family]) -> FamilyVersions:
        """Also says which cards work. That starts their server, which a run that reads no image does without."""
        versions = self.prepared(families)
        runs_models = any(family.measure and family.model_files for family in families)
        if runs_models and not self._has_named_cards and not is_on_a_cluster(self._options):
            _say_which_cards_work()
            self._has_named_cards = True
        return versions

    @property
    def slots(self) -> int:
        return self._engine.slots

    def run(self, tasks: Iterable[Task]) -> Iterator[Any]:
        """Results in no order."""
        return run_tasks(self._engine, tasks)

    def spread(self, chores: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        """Run functions that only make requests: here if they are few, and else on the workers."""
        waiting = iter(chores)
        first = list(islice(waiting, _FEW_CHORES + 1))
        return self.run(chain(first, waiting)) if len(first) > _FEW_CHORES else (chore() for chore in first)

    @cached_property
    def _engine(self) -> Engine:
        options, families = self._options, self._families
        name = options.engine or default_engine()
        workers = worker_count(options, families)
        return self.enter_context(open_engine(name, workers, options.address, _model_mb(families)))


def is_on_a_cluster(options: ComputeOptions) -> bool:
    """Whether the workers may be on other machines: at an address, or under `spark-submit`."""
    return bool(options.address) or (options.engine in (None, "spark") and default_engine() == "spark")


def worker_count(options: ComputeOptions, families: Sequence[Family]) -> int:
    """How many local workers there would be."""
    if options.engine == "inline":
        return 1
    return options.workers or local_workers(_model_mb(families))


def _say_which_cards_work() -> None:
    cards = look_at_cards()
    for problem in cards.problems:
        log.warning("%s%s", problem, "" if cards.working else ". The models run on the CPU")
    if cards.working:
        log.info("the models run on %s", ", ".join(cards.working))


def _model_mb(families: Sequence[Family]) -> int:
    return sum(family.memory_mb for family in families)
