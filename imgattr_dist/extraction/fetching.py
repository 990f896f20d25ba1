"""A worker's downloads."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import pyarrow as pa

from imgattr_dist.errors import JobError
from imgattr_dist.extraction.tasks import MeasureTask, ReviewTask
from imgattr_dist.storage.locations import open_objects
from imgattr_dist.storage.objects import Fetched, ObjectRefused, Objects, Source, Wanted
from imgattr_dist.storage.store import overlapped

_AHEAD_OBJECTS = 16
_AHEAD_BYTES = 128 * 2**20


def prefetched(task: MeasureTask | ReviewTask, wanted: Wanted) -> Iterator[tuple[str, Future[Fetched]]]:
    """The task's images in order, running ahead of the computing by a bounded count and size."""
    source = _open(task.source)
    pool = ThreadPoolExecutor(_AHEAD_OBJECTS)
    ahead: deque[tuple[str, Future[Fetched], int]] = deque()
    try:
        for image, size in zip(task.images, task.sizes, strict=True):
            while ahead and (len(ahead) == _AHEAD_OBJECTS or size + sum(item[2] for item in ahead) > _AHEAD_BYTES):
                yield ahead.popleft()[:2]
            ahead.append((image, pool.submit(source.fetch, image, wanted, task.witnesses), size))
        while ahead:
            yield ahead.popleft()[:2]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def tokens_of(source: Source, images: Sequence[str], witnesses: Sequence[str]) -> pa.Table:
    """Each `image` with its `token`, which is null if it is missing or refused."""
    objects = _open(source)

    def token_of(image: str) -> str | None:
        try:
            return objects.token_of(image, witnesses) or None
        except (FileNotFoundError, ObjectRefused):
            return None

    return pa.table({"image": images, "token": pa.array(overlapped(token_of, images), pa.string())})


def _open(source: Source) -> Objects:
    if "://" not in source.url and not os.path.isdir(source.url):
        raise JobError(f"a worker cannot see {source.url}: use a shared folder or an s3:// URL")
    return open_objects(*source)
