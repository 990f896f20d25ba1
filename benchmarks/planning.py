"""The driver at scale: a simulated listing and simulated measuring, with real planning, parts and commits."""

import json
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import pyarrow as pa

from benchmarks.common import record
from benchmarks.jobs import timed
from imgattr_dist.extraction import worker
from imgattr_dist.extraction.pieces import write_piece
from imgattr_dist.extraction.run import run_extraction
from imgattr_dist.extraction.tasks import INDEX_COLUMNS, Measured
from imgattr_dist.options import ExtractOptions
from imgattr_dist.storage.objects import Entry
from imgattr_dist.storage.parts import BASE_SCHEMA, conform
from imgattr_dist.storage.store import Store

COUNTS = (1_000_000, 10_000_000, 25_000_000)


def token_of(number):
    """As hard to compress as an ETag."""
    return f"{number * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128:032x}"


class Listing:
    url = "s3://simulated/images"

    def __init__(self, count):
        self.count = count

    def list(self, blocked):
        for n in range(self.count):
            yield Entry(f"category-{n % 25}/product-{n // 5:08d}/photo-{n}.jpg", token_of(n), 200_000, 1.7e9 + n)


def pretend_to_measure(task):
    tokens = [token_of(int(image[image.rindex("-") + 1 : -4])) for image in task.images]
    same = {name: pa.repeat(value, len(tokens)) for name, value in {"status": "ok", "families": "colour"}.items()}
    rows = conform(pa.table({"image": task.images, "token": tokens} | same), BASE_SCHEMA)
    return Measured(rows.select(INDEX_COLUMNS), write_piece(task.staging, rows))


@contextmanager
def watching(folder):
    """Gives a list of the folder's sizes, taken every second."""
    sizes, done = [0], threading.Event()

    def watch():
        while not done.wait(1):
            with suppress(FileNotFoundError):
                sizes.append(sum(file.stat().st_size for file in Path(folder).rglob("*")))

    threading.Thread(target=watch, daemon=True).start()
    yield sizes
    done.set()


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
        tempfile.TemporaryDirectory() as scratch,
        patch.object(tempfile, "tempdir", scratch),
        patch.multiple(worker, measure_images=pretend_to_measure, run_task=clocked),
        watching(scratch) as sizes,
    ):
        for name, listed in (("first", count), ("unchanged", count), ("one_percent_new", count + count // 100)):
            in_tasks.clear()
            started = time.perf_counter()
            options = ExtractOptions(Listing.url, store, families="colour", engine="inline")
            summary = run_extraction(Listing(listed), Store(store), options)
            seconds = time.perf_counter() - started - sum(in_tasks)
            figures[name] = {"driver_seconds": seconds, "measured": summary.measured, "committed": summary.committed}
            print(count, name, figures[name], file=sys.stderr, flush=True)
        commit = Store(store).latest()
        return figures | {"rows": commit.rows, "parts": len(commit.parts), "scratch_gb": max(sizes) / 1e9}


def main():
    record("planning", {count: timed(count, module="benchmarks.planning") for count in COUNTS})


if __name__ == "__main__":
    print(json.dumps(three_runs(int(sys.argv[1])))) if sys.argv[1:] else main()
