"""Running the product as its users do, and taking its time and memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.common import DATA, ROOT, store_of
from imgattr_dist.learning.fitting.choice import choose_model
from imgattr_dist.learning.fitting.line_up import line_up_for
from imgattr_dist.learning.validation.cross_validation import cross_validate
from imgattr_dist.options import TrainOptions
from imgattr_dist.threads import one_thread
from imgattr_dist.workflows.train import prepare
from infra.minio import free_port, running_minio
from infra.tools import java_environment

RELEASE = "3400253"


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


@contextmanager
def released_source():
    """A folder with the package of the first release."""
    with tempfile.TemporaryDirectory() as folder:
        source = subprocess.run(["git", "archive", RELEASE, "imgattr_dist"], cwd=ROOT, check=True, capture_output=True)
        subprocess.run(["tar", "-x"], cwd=folder, input=source.stdout, check=True)
        yield Path(folder)


def labelled(name, families_held="default", **given):
    """A public set's rows and options, ready for `analyse`."""
    with tempfile.TemporaryDirectory() as run:
        options = TrainOptions(store_of(name, families_held), DATA / name / "labels.csv", run, **given)
        return prepare(options)[1], options


def validated(data, options):
    """Cross-validation alone. The classifiers are only ever compared, so leaving them out changes no score."""
    candidates = [candidate for candidate in line_up_for(data, options) if not candidate.classifies]
    with one_thread():
        return cross_validate(data, lambda rows: choose_model(rows, candidates, options), options)
