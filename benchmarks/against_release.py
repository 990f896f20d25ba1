"""This tree beside release 0.1.0: the default job, cold starts, large JPEGs, and a released run's scores."""

import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import psutil

from benchmarks.common import DATA, OUT, ROOT, linked, record
from benchmarks.jobs import released_source
from benchmarks.pixel import large_photos
from imgattr_dist import Scorer

TRAINING_PHOTOS, NEW_PHOTOS = 300, 40
# By megapixels: how often each of the large photos is repeated.
REPEATS = {24: 10, 2: 50}
OASIS = DATA / "oasis"


def run(source, *arguments):
    """A command's seconds and CPU seconds, and of its processes the peak memory and how many have loaded torch."""
    command = [sys.executable, "-P", "-m", "imgattr_dist", *map(str, arguments), "--json"]
    before, started, peaks, with_torch = os.times(), time.perf_counter(), {}, set()
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen(command, stdout=output, env=os.environ | {"PYTHONPATH": str(source)})
        while process.returncode is None:
            with suppress(psutil.Error, OSError, IndexError):  # A child may end at any moment.
                for child in process.children(recursive=True):
                    peaks[child.pid] = int(Path(f"/proc/{child.pid}/status").read_text().split("VmHWM:")[1].split()[0])
                    with_torch |= {child.pid} if "libtorch" in Path(f"/proc/{child.pid}/maps").read_text() else set()
            with suppress(psutil.TimeoutExpired):
                process.returncode = process.wait(2)
        if process.returncode:
            raise SystemExit(f"{arguments} failed")
    seconds, cpu_seconds = time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])
    worker_mb = max(peaks.values(), default=0) * 1024 / 1e6
    return {"seconds": seconds, "cpu_seconds": cpu_seconds, "worker_mb": worker_mb, "with_torch": len(with_torch)}


def compared(figures):
    return figures | {"times_faster": figures["release"]["seconds"] / figures["now"]["seconds"]}


def cold_starts(sources, scratch, photo):
    figures = {}
    for name, arguments in {
        "explain": lambda own: ("explain", scratch / f"{own}-run", photo),
        "similar_text": lambda own: ("similar", scratch / f"{own}-store", "--text", "a dog on a beach"),
    }.items():
        times = [{own: run(source, *arguments(own))["seconds"] for own, source in sources.items()} for _ in range(5)]
        figures[name] = compared({own: {"seconds": median(one[own] for one in times)} for own in sources})
    return figures


def score_drift(sources, scratch, folder):
    """How far this tree's scores lie from the release's, with the release's run, in deviations of those scores."""
    scores = {}
    for own, source in sources.items():
        run(source, "score", scratch / "release-run", folder, scratch / "scores.csv")
        scores[own] = pd.read_csv(scratch / "scores.csv", index_col="image").score
    gaps = (scores["now"] - scores["release"]).abs() / scores["release"].std()
    return {"images": len(gaps), "mean": gaps.mean(), "greatest": gaps.max()}


def warm_scorer_ms(run_folder, photos):
    scorer, files = Scorer(run_folder), [photo.read_bytes() for photo in photos]
    scorer.score(files[0])
    started = time.perf_counter()
    for data in files:
        scorer.score(data)
    return 1000 * (time.perf_counter() - started) / len(files)


def main():
    random, labels = np.random.default_rng(0), pd.read_csv(OASIS / "labels.csv").sample(frac=1, random_state=0)
    photos = [OASIS / "images" / image for image in labels.image]
    new = photos[-NEW_PHOTOS:]
    for name in ("voc", "houses"):
        new += list(random.choice(sorted((DATA / name / "images").rglob("*.jpg")), NEW_PHOTOS, replace=False))
    with released_source() as release, tempfile.TemporaryDirectory() as temporary:
        sources, scratch, jobs = {"release": release, "now": ROOT}, Path(temporary), {}
        images, sheet = linked(photos[:TRAINING_PHOTOS], scratch / "images"), scratch / "labels.csv"
        labels[:TRAINING_PHOTOS].assign(image=[f"{number}.jpg" for number in range(TRAINING_PHOTOS)]).to_csv(sheet)
        for own, source in sources.items():
            run(source, "doctor", "--families", "default")  # Converts the models and compiles the kernels.
            jobs[own] = run(source, "extract", images, store := scratch / f"{own}-store", "--workers", 2)
            run(source, "train", store, sheet, scratch / f"{own}-run", "--target", "beauty", "--group", "theme")
        figures = {"default_job": compared(jobs), **cold_starts(sources, scratch, new[0])}
        figures["warm_scorer_ms"] = warm_scorer_ms(scratch / "now-run", photos[:NEW_PHOTOS])
        figures["score_drift"] = score_drift(sources, scratch, linked(new, scratch / "new"))
        for megapixels, files in zip(REPEATS, zip(*large_photos(OUT / "large"), strict=True), strict=True):
            folder = linked(files * REPEATS[megapixels], scratch / f"jpegs{megapixels}")
            pixel = ("--families", "pixel", "--engine", "inline")
            times = {own: run(source, "extract", folder, f"{folder}-{own}", *pixel) for own, source in sources.items()}
            figures[f"pixel_{megapixels}_megapixels"] = compared(times) | {"files": len(files) * REPEATS[megapixels]}
    record("against_release", figures)


if __name__ == "__main__":
    main()
