"""What the family `quality` costs, for a small photo and for one of 24 megapixels."""

import re
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from PIL import Image

from benchmarks.common import DATA, record
from imgattr_dist.attributes import quality
from imgattr_dist.imaging.decode import decode
from imgattr_dist.threads import one_thread
from tests.support.damage import saved


def cost(files, with_quality):
    """Decoding included, in a fresh process, so that its peak memory is this work's."""
    with one_thread():
        started = time.process_time()
        for data in files:
            picture = decode(data, at_full_size=with_quality)
            if with_quality:
                quality.measure(picture)
        milliseconds = 1000 * (time.process_time() - started) / len(files)
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return {"cpu_ms": milliseconds, "peak_mb": int(peak[1]) / 1024}


def main():
    paths = sorted((DATA / "oasis" / "images").rglob("*.jpg"))
    mosaic = Image.new("RGB", (6000, 4000))
    for place, path in enumerate(paths[:120]):
        mosaic.paste(Image.open(path), (place % 12 * 500, place // 12 * 400))
    figures = {}
    for name, files in {
        "500 pixels": [path.read_bytes() for path in paths],
        "24 megapixels, JPEG": [saved(mosaic, 92)] * 5,
        "24 megapixels, PNG": [saved(mosaic, kind="PNG")] * 3,
    }.items():
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            figures[name] = {
                label: pool.submit(cost, files, on).result()
                for label, on in (("decoding", False), ("with quality", True))
            }
    record("quality_cost", figures)


if __name__ == "__main__":
    main()
