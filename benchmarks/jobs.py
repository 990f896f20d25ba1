"""Running the product as its users do, and taking its time and memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.common import DATA, store_of
from imgattr_dist.workflows.train import TrainOptions, prepare
from infra.minio import free_port, running_minio
from infra.tools import java_environment


def timed(*arguments, module="imgattr_dist"):
    """A command's JSON output, with its wall-clock seconds and its own process's peak memory."""
    started = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments), "--json"], stdout=subprocess.PIPE
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return json.loads(output) | {"wall_seconds": time.perf_counter() - started, "peak_mb": usage.ru_maxrss / 1024}


def pick(figures, *names):
    return {name: figures[name] for name in names}


@contextmanager
def local_minio():
    """A fresh MinIO that this process and its children use. Gives a scratch folder."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        running_minio(Path(scratch, "data"), free_port(), "benchmark") as variables,
    ):
        os.environ.update(variables | java_environment() | {"SPARK_LOCAL_IP": "127.0.0.1"})
        yield Path(scratch)


def labelled(name, **options):
    """A public set, with the default families, ready for `analyse`."""
    with tempfile.TemporaryDirectory() as run:
        return prepare(store_of(name), DATA / name / "labels.csv", run, TrainOptions(**options))
