"""10,000 photos in MinIO: the engines' rates, the cost of latency, and what later runs read and write."""

import os
from itertools import cycle

from benchmarks.common import DATA, record
from benchmarks.jobs import local_minio, pick, timed
from imgattr_dist.storage.locations import open_objects
from imgattr_dist.storage.store import overlapped
from tests.support.proxy import Proxy

PHOTOS, DELAY_SECONDS = 10_000, 0.05


def photos():
    """The public sets' photos, as they are, over and over."""
    return cycle(
        [file.read_bytes() for name in ("oasis", "savoias", "voc") for file in sorted((DATA / name).rglob("*.jpg"))]
    )


def upload(numbers):
    images = open_objects("s3://imgattr/images")
    list(
        overlapped(
            lambda pair: images.write(f"c{pair[0] % 10}/{pair[0]}.jpg", pair[1]), zip(numbers, photos(), strict=False)
        )
    )


def extract(store, engine):
    workers = [] if engine == "inline" else ["--workers", 2]
    return timed(
        "extract", "s3://imgattr/images", f"s3://imgattr/{store}", "--families", "pixel", "--engine", engine, *workers
    )


def main():
    with local_minio():
        upload(range(PHOTOS))
        # Rates are of the whole command, start-up and commit included.
        rates = {engine: PHOTOS / extract(engine, engine)["wall_seconds"] for engine in ("inline", "dask", "spark")}
        proxy = Proxy(os.environ["AWS_ENDPOINT_URL"])
        os.environ["AWS_ENDPOINT_URL"], proxy.delay = proxy.url, DELAY_SECONDS
        delayed = {engine: PHOTOS / extract(f"{engine}-late", engine)["wall_seconds"] for engine in ("dask", "spark")}
        figures = {
            "photos_a_second": rates,
            "times_inline": {engine: rates[engine] / rates["inline"] for engine in delayed},
            "delayed_share_of_own_rate": {engine: delayed[engine] / rates[engine] for engine in delayed},
        }
        proxy.delay = 0
        for name, added in (("second_run", 0), ("one_percent_new", PHOTOS // 100)):
            upload(range(PHOTOS, PHOTOS + added))
            proxy.requests.clear()
            figures[name] = pick(extract("dask", "dask"), "measured", "reused", "wall_seconds")
            figures[name] |= {
                "images_read": len(proxy.image_reads()),
                "writes": len(proxy.writes()),
                "requests": len(proxy.requests),
            }
    record("cluster", figures)


if __name__ == "__main__":
    main()
