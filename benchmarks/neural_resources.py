"""Memory of a first `prepare` and of a worker, and the time to ask about new concepts. Each runs in a new process."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import numpy as np
import psutil

from benchmarks.common import DATA, ROOT, record
from benchmarks.neural_support import picture_of
from imgattr_dist.attributes.concepts import phrase_vectors
from imgattr_dist.attributes.registry import build_families
from imgattr_dist.threads import ONE_THREAD_ENVIRONMENT, one_thread


def prepare():
    for family in build_families(["default"]):
        if family.prepare:
            family.prepare()


def work():
    """The default families over images of many shapes, in batches."""
    folder = DATA / "savoias" / "images"
    images = sorted(path.relative_to(folder) for path in folder.glob("*/*"))[::15]
    for start in range(0, len(images), 8):
        pictures, values = [picture_of("savoias", image) for image in images[start : start + 8]], {}
        for family in build_families(["default"]):
            values.update(family.measure(pictures) if family.measure else family.derive(values))


def new_concepts():
    embeddings = np.random.default_rng(0).standard_normal((100_000, 768), np.float32).astype(np.float16)
    colours, things = ("red", "green", "blue", "white"), ("door", "dress", "kettle", "lamp", "tent")
    (embedding,) = build_families(["embedding"])
    vectors = phrase_vectors(embedding, [f"a {colour} {thing}" for colour in colours for thing in things])
    assert (embeddings.astype(np.float32) @ vectors.T).shape == (100_000, 20)


def watch(job, **environment):
    """Seconds from start to end, and the peak of the resident memory of the process and its children together."""
    command = [sys.executable, "-m", "benchmarks.neural_resources", job.__name__]
    environment = os.environ | ONE_THREAD_ENVIRONMENT | environment
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)]))
            time.sleep(0.1)
        cpu_seconds = json.load(process.stdout)
    return {"seconds": time.perf_counter() - start, "cpu_seconds": cpu_seconds, "peak_gb": peak / 1e9}


def main():
    prepare()
    with tempfile.TemporaryDirectory() as empty:
        figures = {"first_prepare": watch(prepare, HF_ASSETS_CACHE=empty)}
    figures |= {"worker": watch(work), "twenty_concepts_over_100000": watch(new_concepts)}
    record("neural_resources", figures)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    else:
        with one_thread():
            globals()[sys.argv[1]]()
        print(sum(os.times()[:4]))
