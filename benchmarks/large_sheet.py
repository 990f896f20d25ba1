"""The default `train` on long sheets of daily clicks for 300 images, each in a process with capped memory."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from benchmarks.common import record
from imgattr_dist.sheets.reader import MAX_SHEET_BYTES
from tests.support.stores import made_store

IMAGES, ROWS, BLOCK, CAP = 300, 10_000_000, 500_000, 4 * 10**9
TRAIN = ("--target", "ctr", "--weight", "impressions")


def make(folder):
    """The rate of clicks rises with attribute x0."""
    random = np.random.default_rng(0)
    values = random.normal(size=(IMAGES, 20))
    images = pa.array(made_store(folder / "store", values))

    def block():
        image, impressions = random.integers(IMAGES, size=BLOCK), random.integers(1, 2000, BLOCK)
        clicks = random.binomial(impressions, 0.05 + 0.01 * values[image, 0].clip(-4, 4))
        day = np.datetime64("2020-01-01") + random.integers(2000, size=BLOCK)
        columns = {"image": images.take(image), "day": day, "impressions": impressions, "clicks": clicks}
        return pa.table(columns | {"ctr": (clicks / impressions).round(6)})

    def write_csv(name, wanted):
        with open(folder / name, "wb") as file:
            while wanted(file.tell()):
                csv.write_csv(block(), file, csv.WriteOptions(include_header=not file.tell(), quoting_style="none"))

    blocks = iter(range(ROWS // BLOCK, -1, -1))
    write_csv("ten_million.csv", lambda size: next(blocks))
    write_csv("at_the_size_limit.csv", lambda size: size < MAX_SHEET_BYTES - 30 * 2**20)
    pq.write_table(csv.read_csv(folder / "ten_million.csv"), folder / "ten_million.parquet")
    (folder / "too_many_rows.csv").write_bytes(b"image,ctr,impressions\n" + b"1,1,1\n" * (MAX_SHEET_BYTES // 6 - 4))


def capped(*command, cap=CAP):
    started = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *map(str, command)],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap, cap)),
    ) as process:
        output = process.stdout.read()
        _, _, usage = os.wait4(process.pid, 0)
    return output, {"seconds": time.perf_counter() - started, "peak_gb": usage.ru_maxrss * 1024 / 1e9}


def trained(sheet, *options, cap=CAP):
    train = ("train", sheet.parent / "store", sheet, sheet.parent / "run", *TRAIN, *options)
    output, cost = capped("-m", "imgattr_dist", *train, "--json", cap=cap)
    result = json.loads(output or '{"error": "killed"}')
    outcome = result.get("error") or {name: result[name] for name in ("images", "pearson", "findings")}
    return {"megabytes": sheet.stat().st_size / 1e6, "outcome": outcome} | cost


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with ProcessPoolExecutor(1) as pool:
            pool.submit(make, folder).result()
        figures = {sheet.name: trained(sheet) for sheet in sorted(folder.glob("*.*"))}
        for option, column in (("--group", "image"), ("--time", "day")):
            figures[option] = trained(folder / "at_the_size_limit.csv", option, column, cap=3 * CAP)
        script = "import sys, pandas; pandas.read_csv(sys.argv[1]).groupby('image')[['clicks', 'impressions']].sum()"
        figures["pandas_only_adding_up"] = capped("-c", script, folder / "ten_million.csv")[1]
    record("large_sheet", figures)


if __name__ == "__main__":
    main()
