"""Listing a million keys at 100 ms a request, and a quiet night on 3,000 categories, against the first release."""

import asyncio
import bisect
import json
import multiprocessing
import os
import random
import subprocess
import sys
import time
from urllib.parse import quote

from aiohttp import web

from benchmarks.common import ROOT, record
from benchmarks.jobs import local_minio, released_source
from imgattr_dist.storage.locations import open_objects
from imgattr_dist.storage.store import overlapped
from infra.minio import free_port
from tests.support.data import blotches, encoded
from tests.support.proxy import Proxy
from tests.support.running import is_listening, wait_for

KEYS, DELAY_SECONDS, CATEGORIES = 1_000_000, 0.1, 3000
NAMESPACE = "http://s3.amazonaws.com/doc/2006-03-01/"
SHAPES = {
    "folders": lambda n: f"category-{n % 25}/product-{n // 5:08d}/photo-{n}.jpg",
    "flat": lambda n: f"{random.getrandbits(128):032x}.jpg",
}
# Each prints its seconds, from the first request to a listing that is ready to plan from.
LIST_RELEASED = f"""
import time
from imgattr_dist.extraction.listing import list_images
from imgattr_dist.storage.objects import connect
source, started = connect("s3://bucket/images"), time.perf_counter()
assert len(list_images(source)) == {KEYS}
print(time.perf_counter() - started)
"""
LIST_NOW = f"""
import time
from imgattr_dist.extraction.listing import list_images
from imgattr_dist.extraction.scratch import open_scratch
from imgattr_dist.storage.locations import connect
source, started = connect("s3://bucket/images"), time.perf_counter()
with open_scratch() as scratch:
    list_images(scratch, source)
    assert scratch.count("listed") == {KEYS}
    print(time.perf_counter() - started)
"""


def serve_listing(shape, port):
    """Answers ListObjectsV2 as AWS documents it. A real server would take the two cores for itself."""
    random.seed(0)
    keys = sorted(f"images/{SHAPES[shape](n)}" for n in range(KEYS))
    item = (
        "<Contents><Key>{}</Key><LastModified>2026-01-01T00:00:00.000Z</LastModified><ETag>&quot;{:032x}&quot;</ETag>"
        "<ChecksumAlgorithm>CRC64NVME</ChecksumAlgorithm><ChecksumType>FULL_OBJECT</ChecksumType>"
        "<Size>200000</Size><StorageClass>STANDARD</StorageClass></Contents>"
    )
    items = [item.format(quote(key), random.getrandbits(128)) for key in keys]

    async def page(request):
        await asyncio.sleep(DELAY_SECONDS)
        query = request.query
        start = int(query.get("continuation-token", 0)) or bisect.bisect_right(keys, query.get("start-after", ""))
        end = start + int(query.get("max-keys", 1000))
        more = (
            f"<IsTruncated>{str(end < KEYS).lower()}</IsTruncated><NextContinuationToken>{end}</NextContinuationToken>"
        )
        body = f"{more}<EncodingType>url</EncodingType>{''.join(items[start:end])}"
        return web.Response(text=f'<ListBucketResult xmlns="{NAMESPACE}">{body}</ListBucketResult>')

    application = web.Application()
    application.router.add_get("/bucket", page)
    web.run_app(application, host="127.0.0.1", port=port, print=None)


def python(folder, *arguments, **variables):
    """Runs the imgattr in that folder."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, check=True, stdout=subprocess.PIPE).stdout


def listing(shape, released):
    server = multiprocessing.get_context("spawn").Process(target=serve_listing, args=(shape, port := free_port()))
    server.start()
    try:
        wait_for(lambda: is_listening(port))
        endpoint = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}"}
        now, before = (
            float(python(ROOT, "-c", LIST_NOW, **endpoint)),
            float(python(released, "-c", LIST_RELEASED, **endpoint)),
        )
        print(shape, now, before, file=sys.stderr, flush=True)
        return {"released_seconds": before, "seconds": now, "times_faster": before / now}
    finally:
        server.terminate()


def quiet_night(released):
    """Both look at one store, which the first release made."""
    images, picture = open_objects("s3://imgattr/images"), encoded(blotches(0))
    list(overlapped(lambda n: images.write(f"c{n % CATEGORIES}/{n}.png", picture), range(2 * CATEGORIES)))
    proxy, figures = Proxy(os.environ["AWS_ENDPOINT_URL"]), {}
    extract = ["-m", "imgattr_dist", "extract", images.url, "s3://imgattr/store", "--families=colour", "--json"]
    python(released, *extract, "--category-depth=1")
    for name, folder in (("released", released), ("first_after_upgrade", ROOT), ("now", ROOT)):
        if name == "now":  # The first changed night gives the old parts their checksums.
            images.write("c0/new.png", picture)
            python(ROOT, *extract)
        proxy.requests.clear()
        started = time.perf_counter()
        summary = json.loads(python(folder, *extract, AWS_ENDPOINT_URL=proxy.url))
        figures[name] = {"requests": len(proxy.requests), "seconds": time.perf_counter() - started}
        figures[name]["committed"] = summary["committed"]
    return figures


def main():
    with local_minio(), released_source() as released:
        figures = {shape: listing(shape, released) for shape in SHAPES}
        record("listing", figures | {"quiet_night": quiet_night(released)})


if __name__ == "__main__":
    main()
