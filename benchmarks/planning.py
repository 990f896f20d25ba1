"""The driver at scale: a simulated listing and simulated measuring, with real planning, parts and commits."""

import json
import sys
import tempfile
import time
from unittest.mock import patch

import pyarrow as pa

from benchmarks.common import record
from benchmarks.jobs import timed
from imgattr_dist.extraction import worker
from imgattr_dist.extraction.run import run_extraction
from imgattr_dist.extraction.staging import write_piece
from imgattr_dist.extraction.tasks import INDEX_COLUMNS, Measured
from imgattr_dist.options import ExtractOptions
from imgattr_dist.storage.objects import Entry
from imgattr_dist.storage.parts import BASE_SCHEMA, conform
from imgattr_dist.storage.store import Store

TOKEN = "0123456789abcdef" * 2


class Listing:
    url = "s3://simulated/images"

    def __init__(self, count):
        self.count = count

    def list(self, blocked):
        return (
            Entry(f"category-{n % 25}/product-{n // 5:08d}/photo-{n}.jpg", TOKEN, 200_000, 0) for n in range(self.count)
        )


def pretend_to_measure(task):
    same = {"token": TOKEN, "status": "ok", "families": "colour"}
    rows = conform(
        pa.table({"image": task.images} | {name: [v] * len(task.images) for name, v in same.items()}), BASE_SCHEMA
    )
    return Measured(rows.select(INDEX_COLUMNS), write_piece(task.staging, rows))


def three_runs(count):
    """Seconds on the driver, apart from those inside tasks."""
    real_task, in_tasks, figures = worker.run_task, [], {}

    def clocked(task):
        started = time.perf_counter()
        result = real_task(task)
        in_tasks.append(time.perf_counter() - started)
        return result

    with (
        tempfile.TemporaryDirectory() as store,
        patch.multiple(worker, measure_images=pretend_to_measure, run_task=clocked),
    ):
        for name, listed in (("first", count), ("unchanged", count), ("one_percent_new", count + count // 100)):
            in_tasks.clear()
            started = time.perf_counter()
            options = ExtractOptions(Listing.url, store, families="colour", engine="inline")
            summary = run_extraction(Listing(listed), Store(store), options)
            figures[name] = {
                "driver_seconds": time.perf_counter() - started - sum(in_tasks),
                "measured": summary.measured,
            }
        return figures | {"parts": len(Store(store).latest().parts)}


def main():
    record("planning", {count: timed(count, module="benchmarks.planning") for count in (100_000, 1_000_000)})


if __name__ == "__main__":
    print(json.dumps(three_runs(int(sys.argv[1])))) if sys.argv[1:] else main()
