"""`similar`: precision at 5 on VOC in each mode, and the time and memory of a query over a million rows."""

import csv
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.common import DATA, record, store_of
from imgattr_dist import read_table, similar
from imgattr_dist.attributes.grid import CELL_VALUES, COLOUR_BINS
from imgattr_dist.attributes.registry import build_families
from imgattr_dist.extraction.layout import PART_ROWS
from tests.support.stores import image_names, made_store

TOP = 5
# Five clicks in a box: its centre, then the centres of its quarters.
CLICKS = np.array([(0.5, 0.5), (0.25, 0.25), (0.75, 0.25), (0.25, 0.75), (0.75, 0.75)])
PHRASES = {"tvmonitor": "TV monitor", "pottedplant": "potted plant", "diningtable": "dining table"}


def precision():
    """Each image asks for the class of its largest object, and a result is right if it shows that class."""
    store, boxes = store_of("voc", "default,grid", workers=1), defaultdict(list)
    with open(DATA / "voc" / "boxes.csv", newline="") as file:
        for row in csv.DictReader(file):
            corners = np.array([[row["left"], row["top"]], [row["right"], row["bottom"]]], float)
            boxes[row["image"]].append((row["object"], corners))
    shown = {image: {name for name, _ in found} for image, found in boxes.items()}
    sizes = {row["image"]: (row["width"], row["height"]) for row in read_table(store).to_pylist()}

    def right(name, found):
        return np.mean([name in shown.get(match.image, ()) for match in found.results])

    def showing(name):
        return sum(name in names for names in shown.values())

    hits = defaultdict(list)
    for image, found in boxes.items():
        name, (start, end) = max(found, key=lambda box: np.prod(box[1][1] - box[1][0]))
        at = ((start + CLICKS * (end - start)) / sizes[image]).clip(0, 1).tolist()
        modes = {by: {"by": by} for by in ("embedding", "grid", "attributes")}
        for mode, options in (modes | {"clicks": {"at": at}, "clicks --whole": {"at": at, "whole": True}}).items():
            hits[mode].append(right(name, similar(store, image, top=TOP, **options)))
        hits["chance"].append((showing(name) - 1) / (len(sizes) - 1))
    for name in sorted(name for name in set().union(*shown.values()) if showing(name) >= TOP):
        hits["text"].append(right(name, similar(store, text=f"a photo of a {PHRASES.get(name, name)}", top=TOP)))
        hits["chance for text"].append(showing(name) / len(sizes))
    return {
        mode: {"precision@5": np.mean(found), "error": np.std(found) / len(found) ** 0.5, "queries": len(found)}
        for mode, found in hits.items()
    }


def made_up_store(path, rows):
    """Random embeddings, pixel attributes and grids, and the last image. As in photos, a cell lacks most colours."""
    random = np.random.default_rng(0)
    vectors = random.normal(size=(PART_ROWS, 768))
    grid = random.random((PART_ROWS, 9, CELL_VALUES), np.float32)
    grid[..., :COLOUR_BINS] *= random.random((PART_ROWS, 9, COLOUR_BINS)) < 0.35
    blocks = {
        "embedding": (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16),
        "grid": (2 * grid / grid.sum(2, keepdims=True)).reshape(PART_ROWS, -1),
    } | {f.name: random.normal(size=(PART_ROWS, len(f.columns))) for f in build_families(["pixel"])}
    real = {
        name: lambda chosen, block=block: np.asfortranarray(random.permuted(block[: len(chosen)], axis=1))
        for name, block in blocks.items()
    }
    return made_store(path, images=image_names(rows), real=real)[-1]


def timed(*arguments):
    """A whole command in a new process, start-up included."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "imgattr_dist", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    seconds = time.perf_counter() - started
    return {"seconds": seconds, "cpu_seconds": usage.ru_utime + usage.ru_stime, "peak_mb": usage.ru_maxrss / 1024}


def queries(store, image):
    modes = {
        "embedding": [image],
        "text": ["--text", "a red car at night"],
        "grid": [image, "--by", "grid"],
        "clicks": [image, "--at", "0.5,0.5", "--at", "0.2,0.8"],
        "attributes": [image, "--by", "attributes"],
    }
    return {mode: timed("similar", store, *arguments) for mode, arguments in modes.items()}


def speed():
    figures = {}
    for rows in (100_000, 1_000_000):
        # Built in another process, since a child's peak memory starts at its parent's.
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as pool:
            image = pool.submit(made_up_store, folder, rows).result()
            figures[f"{rows} rows"] = queries(folder, image)
    return figures


def main():
    record("similar", {"speed": speed(), "voc": precision()})


if __name__ == "__main__":
    main()
