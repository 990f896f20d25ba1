"""The engine that a job's options and families call for."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from imgattr_dist.attributes.family import Family
from imgattr_dist.engines import Engine, default_engine, local_workers, open_engine
from imgattr_dist.options import ComputeOptions


def open_compute(options: ComputeOptions, families: Sequence[Family]) -> AbstractContextManager[Engine]:
    """Fetch the families' models, so that one that cannot be had stops the run here, then start the engine."""
    for family in families:
        if family.prepare:
            family.prepare()
    return open_engine(options.engine or default_engine(), worker_count(options, families), options.address)


def worker_count(options: ComputeOptions, families: Sequence[Family]) -> int:
    """How many local workers there would be."""
    if options.engine == "inline":
        return 1
    return options.workers or local_workers(sum(family.memory_mb for family in families))
