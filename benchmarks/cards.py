"""On a machine with a GPU: jobs with it and without, plain half-precision torch, and how far the values differ."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from PIL import Image
from sklearn.preprocessing import normalize
from torch.utils.data import DataLoader

from benchmarks.common import DATA, linked, record
from imgattr_dist import read_table
from imgattr_dist.attributes.neural.cards.channel import DEVICES_VARIABLE
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.supported import DETR, SIGLIP
from imgattr_dist.imaging.formats import SIDE

CORES = len(os.sched_getaffinity(0))
PLAIN_BATCH = 64
# Enough that a job on 16 cores takes about half a minute.
PHOTOS = {
    "card": {"embedding": 20_000, "content": 5_000, "default": 4_000},
    "cpu": {"embedding": 3_000, "content": 1_500, "default": 1_000},
}
FIRST_PHOTOS = 8 * CORES
TRAINING_PHOTOS = 400
OASIS = DATA / "oasis"


def imgattr(device, *arguments):
    """Gives the command's seconds."""
    command = [sys.executable, "-m", "imgattr_dist", *map(str, arguments)]
    environment = os.environ | {DEVICES_VARIABLE: "cuda:0" if device == "card" else "none"}
    started = time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode or (device == "card" and "on the CPU" in done.stderr):
        raise SystemExit(done.stderr)
    return time.perf_counter() - started


def rate_once_started(seconds_of, photos):
    """Images a second. A short run's time is taken off a long one's, and an earlier one warms the card for both."""
    cold, short, whole = (seconds_of(photos[:count]) for count in (FIRST_PHOTOS, FIRST_PHOTOS, len(photos)))
    return {"images_a_second": (len(photos) - FIRST_PHOTOS) / (whole - short), "first_short_run_seconds": cold}


def job_rate(device, families, photos):
    def seconds_of(some):
        with tempfile.TemporaryDirectory() as scratch:
            images, store = linked(some, Path(scratch, "images")), Path(scratch, "store")
            return imgattr(device, "extract", images, store, "--families", families, "--workers", CORES)

    return rate_once_started(seconds_of, photos)


@torch.inference_mode()
def plain_rates(name, photos):
    """As a script would do it: a process a core decodes and prepares batches, padded where shapes differ.

    It only runs the network, whereas the family `content` also finds faces and measures clutter.
    """
    folder, is_detector = Checkpoint(name).folder, name == DETR
    options = {"size": {"shortest_edge": SIDE, "longest_edge": SIDE}} if is_detector else {}
    processor = transformers.AutoImageProcessor.from_pretrained(folder, **options)
    loader = transformers.AutoModelForObjectDetection if is_detector else transformers.SiglipVisionModel
    model = loader.from_pretrained(folder).half().eval().cuda()

    def prepared(paths):
        batch = processor(images=[Image.open(path).convert("RGB") for path in paths], return_tensors="pt")
        return dict(batch, pixel_values=batch.pixel_values.half())

    def seconds_of(batches):
        started = time.perf_counter()
        for batch in batches:
            outputs = model(**{key: value.cuda(non_blocking=True) for key, value in batch.items()})
            (outputs.logits if is_detector else outputs.pooler_output).cpu()
        return time.perf_counter() - started

    def script_seconds(some):
        return seconds_of(DataLoader(some, PLAIN_BATCH, num_workers=CORES, collate_fn=prepared, pin_memory=True))

    script = rate_once_started(script_seconds, photos)
    on_the_card = {key: value.cuda() for key, value in prepared(photos[:PLAIN_BATCH]).items()}
    return {"script": script, "network_alone": 20 * PLAIN_BATCH / seconds_of([on_the_card] * 20)}


def differences(scratch, others):
    """A run is trained on the CPU's 8-bit values of OASIS photos. Then each device measures and scores others."""
    labels = pd.read_csv(OASIS / "labels.csv").sample(frac=1, random_state=0)
    photos = [OASIS / "images" / image for image in labels.image]
    labels["image"] = [f"{number}.jpg" for number in range(len(labels))]
    labels[:TRAINING_PHOTOS].to_csv(sheet := scratch / "labels.csv")
    imgattr("cpu", "extract", linked(photos[:TRAINING_PHOTOS], scratch / "rated"), scratch / "store")
    imgattr("cpu", "train", scratch / "store", sheet, scratch / "run", "--target", "beauty", "--group", "theme")
    new, tables = linked(photos[TRAINING_PHOTOS:] + others, scratch / "new"), []
    for device in PHOTOS:
        imgattr(device, "extract", new, scratch / device)
        imgattr(device, "score", scratch / "run", scratch / device, scratch / "scores.csv")
        table = read_table(scratch / device).to_pandas().set_index("image").sort_index()
        tables.append(table.assign(score=pd.read_csv(scratch / "scores.csv", index_col="image").score))
    card, cpu = tables
    gaps = (card.score - cpu.score).abs() / cpu.score.std()
    vectors = [np.array([np.frombuffer(one, "<f2") for one in table.embedding], np.float32) for table in tables]
    cosines = (normalize(vectors[0]) * normalize(vectors[1])).sum(axis=1)
    return {
        "images": len(gaps),
        "score_gap": {"mean": gaps.mean(), "greatest": gaps.max()},
        "cosine": {"mean": cosines.mean(), "least": cosines.min()},
        "same": {name: (card[name] == cpu[name]).mean() for name in ("object_count", "person_count", "face_count")},
    }


def main():
    if not torch.cuda.is_available():
        print("== cards\nskipped, as torch finds no GPU")
        return
    voc = sorted((DATA / "voc" / "images").rglob("*.jpg"))  # They come in many shapes.
    figures = {"card": torch.cuda.get_device_name(), "cores": CORES}
    with tempfile.TemporaryDirectory() as scratch:
        figures["differences"] = differences(Path(scratch), voc)
    photos = list(np.random.default_rng(0).choice(voc, max(PHOTOS["card"].values())))
    for device, counts in PHOTOS.items():
        figures[f"on_{device}"] = {name: job_rate(device, name, photos[:count]) for name, count in counts.items()}
    for name, family in ((SIGLIP, "embedding"), (DETR, "content")):
        figures[f"plain_{family}"] = plain_rates(name, photos[: PHOTOS["card"][family]])
    record("cards", figures)


if __name__ == "__main__":
    main()
