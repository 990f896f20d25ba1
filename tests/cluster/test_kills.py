import json
import subprocess
import threading
from contextlib import suppress

import psutil
import pytest

from imgattr_dist.workflows.operate import gc, status
from tests.support.running import IMGATTR, is_gone, kill_all, started, wait_for

pytestmark = pytest.mark.slow


def hold_at(proxy, matches):
    """Stop the job at its first matching request, until the second event is set."""
    reached, release = threading.Event(), threading.Event()

    def rule(request):
        if matches(request) and not release.is_set():
            reached.set()
            release.wait(180)
            return "drop"

    proxy.rule = rule
    return reached, release


def command(bucket, engine):
    return [*IMGATTR, "extract", bucket.images, bucket.store, "--engine", engine, "--workers", 1, "--json"]


@pytest.mark.parametrize(
    ("engine", "method", "moment"),
    [
        ("dask", "GET", "/images/new/039"),
        ("inline", "PUT", "/snapshots/"),
        ("inline", "PUT", "/_commits/"),
        ("inline", "DELETE", ".parquet"),
    ],
)
def test_killing_the_driver_leaves_a_whole_snapshot_and_the_next_run_resumes(bucket, proxy, engine, method, moment):
    bucket.fill(4)
    bucket.extract()
    before = bucket.table()
    bucket.fill(40, ("new",))
    reached, release = hold_at(proxy, lambda request: request.method == method and moment in request.path)
    with started(command(bucket, engine), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as driver:
        assert reached.wait(180)
        children = psutil.Process(driver.pid).children(recursive=True)
        driver.kill()
        release.set()
        try:
            wait_for(lambda: all(map(is_gone, children)))
        finally:
            kill_all(children)
    expected = bucket.fresh_table()
    assert bucket.table() == (expected if method == "DELETE" else before)
    assert bucket.extract().measured <= (30 if method == "GET" else 0)
    assert bucket.table() == expected
    gc(bucket.store, keep=1)
    assert sum(entry.key.startswith("snapshots/") for entry in bucket.files()) == status(bucket.store)["parts"]


@pytest.mark.parametrize("engine", ["dask", "spark"])
def test_killing_a_worker_costs_nothing(bucket, proxy, java, engine):
    keys = bucket.fill(30)
    bucket.extract(categories="a")
    reached, release = hold_at(proxy, lambda request: request.path.endswith(keys[-1]))
    with started(command(bucket, engine), stdout=subprocess.PIPE) as driver:
        assert reached.wait(180)

        def decoders():
            with suppress(psutil.NoSuchProcess):  # One may end while they are looked at; then look again.
                children = psutil.Process(driver.pid).children(recursive=True)
                # Spark's launcher may stay a zombie, which has no command line.
                return [child for child in children if not is_gone(child) and "sandbox" in " ".join(child.cmdline())]

        wait_for(decoders)[0].parent().kill()
        release.set()
        assert json.loads(driver.communicate(timeout=300)[0])["failed"] == 0
    assert bucket.table() == bucket.fresh_table()
