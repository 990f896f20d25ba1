"""The model-free families: speed and agreement beside the plain scikit-image script, and very large photos."""

import runpy
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.common import DATA, OUT, SHARED, record
from imgattr_dist.attributes import clutter
from imgattr_dist.attributes.registry import build_families
from imgattr_dist.imaging.decode import decode
from imgattr_dist.threads import one_thread

PIXEL = build_families(["pixel"])
OTHERS = build_families(["composition", "compression", "gist", "elements", "principles", "grid"])
BASELINE_STEPS = ("colour", "shape", "regions", "entropy", "wavelets", "tamura", "glcm", "gist")
REGIONS = ["regions", "region_size"]
TIMED, ROUNDS = 60, 3
LARGE, SMALL, LARGE_PHOTOS = (6000, 4000), (1732, 1155), 24


def pixel_values(path):
    picture = decode(path.read_bytes())
    return {name: column[0] for family in PIXEL for name, column in family.measure([picture]).items()}


def cpu_ms(function, arguments):
    """The mean CPU time of a call."""
    start = time.process_time()
    for argument in arguments:
        function(argument)
    return 1000 * (time.process_time() - start) / len(arguments)


def sample(name, count):
    paths = sorted((DATA / name / "images").rglob("*.jpg"))
    return [paths[index] for index in np.random.default_rng(0).choice(len(paths), count, replace=False)]


def speed(baseline, name):
    """The two take turns on the same files, so that a change in the machine's load falls on both."""

    def baseline_values(path):
        image = baseline["load"](path)
        return [baseline[step](image) for step in BASELINE_STEPS]

    paths, spent = sample(name, TIMED), Counter()
    baseline_values(paths[0]), pixel_values(paths[0])
    for turn in range(ROUNDS):
        for key, function in (("baseline_ms", baseline_values), ("ms", pixel_values)):
            spent[key] += cpu_ms(function, paths[turn::ROUNDS]) / ROUNDS
    return {**spent, "times_faster": spent["baseline_ms"] / spent["ms"]}


def agreement(baseline, name):
    """Over every image of a set. The baseline's values take minutes and never change, so they are kept."""
    images, kept = DATA / name / "images", OUT / "baseline" / f"{name}.csv"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        baseline["main"](images, kept)
    expected = pd.read_csv(kept, index_col="image")
    measured = pd.DataFrame([pixel_values(images / image) for image in expected.index], expected.index)
    varying = expected.loc[:, expected.nunique() > 1]
    spearman = varying.astype(np.float32).corrwith(measured[varying.columns], method="spearman")
    ratio = (measured[varying.columns] / varying.where(varying != 0)).median()
    return {
        "images": len(expected),
        "varying_columns": varying.shape[1],
        "lowest_spearman": spearman.drop(REGIONS).nsmallest(3).to_dict(),
        "median_ratio_furthest_from_1": ratio[(ratio.drop(REGIONS) - 1).abs().nlargest(3).index].to_dict(),
        "regions": {"spearman": spearman["regions"], "median_ratio": ratio["regions"]},
    }


def family_costs():
    """Each family alone on freshly decoded pictures, so that it pays for every view that it could have shared."""
    files = [path.read_bytes() for path in sample("oasis", TIMED)]
    measures = {family.name: family.measure for family in PIXEL + OTHERS}
    measures["clutter"] = lambda pictures: clutter.measure(*pictures)
    costs = {"decoding": cpu_ms(decode, files)}
    for name, measure in measures.items():
        measure([decode(files[0])])
        costs[name] = np.mean([cpu_ms(measure, [[decode(file)]]) for file in files])
    return costs


def large_photos(folder):
    """Pairs of JPEGs of 24 and 2 megapixels, as the public sets hold none so large.

    Each is a mosaic of 1, 4, 16 or 144 oasis photos, enlarged to fill the frame (the 144 need no enlarging), with
    grain of deviation 3 added. Its twin is that picture reduced by Lanczos.
    """
    folder.mkdir(parents=True, exist_ok=True)
    sources = sample("oasis", 600)
    pairs = [(folder / f"{number}-24.jpg", folder / f"{number}-2.jpg") for number in range(LARGE_PHOTOS)]
    for number, (large, small) in enumerate(pairs):
        if small.exists():
            continue
        random, across = np.random.default_rng(number), (1, 2, 4, 12)[number % 4]
        tiles = [np.asarray(Image.open(path))[:333] for path in random.choice(sources, across**2, replace=False)]
        mosaic = np.vstack([np.hstack(tiles[row::across]) for row in range(across)])
        pixels = np.asarray(Image.fromarray(mosaic).resize(LARGE, Image.Resampling.BICUBIC))
        grain = 3 * random.standard_normal((*LARGE[::-1], 1), np.float32) + 0.5
        photo = Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8))
        photo.save(large, quality=92)
        photo.resize(SMALL, Image.Resampling.LANCZOS).save(small, quality=92)
    return pairs


def added_peak_mb(path, warm_up):
    """How far measuring one file raises a warm process's peak resident memory. Linux only."""

    def status_mb(field):
        return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024

    with one_thread():
        pixel_values(warm_up)
        before = status_mb("VmRSS")
        pixel_values(path)
    return status_mb("VmHWM") - before


def large_figures():
    large, small = zip(*large_photos(OUT / "large"), strict=True)
    figures = {}
    for name, paths in (("24_megapixels", large), ("2_megapixels", small)):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            peak = fresh.submit(added_peak_mb, paths[3], sample("oasis", 1)[0]).result()
        figures[name] = {"added_peak_mb": peak}
    first, second = (
        pd.DataFrame(map(pixel_values, paths)).drop(columns=["size", "aspect"]) for paths in (large, small)
    )
    spearman, ratio = first.corrwith(second, method="spearman"), (first / second).median()
    return figures | {
        "median_spearman": spearman.median(),
        "lowest_spearman": spearman.nsmallest(3).to_dict(),
        "columns_with_median_ratio_within_5_percent": f"{((ratio - 1).abs() <= 0.05).sum()} of {len(ratio)}",
        "median_ratio_furthest_from_1": ratio[(ratio - 1).abs().nlargest(3).index].to_dict(),
    }


def main():
    baseline = runpy.run_path(str(SHARED / "baseline" / "plain_features.py"))
    with one_thread():
        figures = {name: speed(baseline, name) | agreement(baseline, name) for name in ("oasis", "savoias")}
        figures["posters"] = speed(baseline, "movies")
        figures |= {"family_ms": family_costs(), "large_jpegs": large_figures()}
    record("pixel", figures)


if __name__ == "__main__":
    main()
