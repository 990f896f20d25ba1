"""Objects under an S3 prefix.

Calls name the bucket and key outright, because s3fs's path methods read `[`, `*` and `?` as patterns.
"""

import os
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import lru_cache, partial
from typing import IO, Any

import s3fs
from aiobotocore.session import AioSession
from fsspec.asyn import sync

from imgattr_dist.imaging.formats import HEAD_BYTES
from imgattr_dist.storage.objects import Entry, Fetched, Result, Wanted
from imgattr_dist.storage.s3_faults import error_code, patiently

# Dropping a connection costs more than reading this much that nobody wants.
_DRAIN_BYTES = 2**16
_CONNECTIONS = 64


class S3Objects:
    def __init__(self, url: str) -> None:
        self.url = url
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        self._fs = _filesystem(os.getpid(), frozenset(i for i in os.environ.items() if i[0].startswith("AWS_")))

    def check(self) -> None:
        request = partial(self._fs.call_s3, "list_objects_v2", Bucket=self._bucket, Prefix=self._prefix, MaxKeys=1)
        patiently(request, self.url, first_contact=True)

    def list(self, folder: str = "", *, recursive: bool = True) -> Iterator[Entry]:
        query = {"Prefix": self._prefix + (f"{folder}/" if folder else "")} | ({} if recursive else {"Delimiter": "/"})
        while True:
            request = partial(self._fs.call_s3, "list_objects_v2", Bucket=self._bucket, **query)
            page = patiently(request, self.url)
            for item in page.get("Contents", ()):
                if not item["Key"].endswith("/"):
                    key = item["Key"].removeprefix(self._prefix)
                    modified = datetime.fromisoformat(item["LastModified"]).timestamp()
                    yield Entry(key, item["ETag"].strip('"'), item["Size"], modified)
            if not page.get("IsTruncated"):
                return
            query["ContinuationToken"] = page["NextContinuationToken"]

    def fetch(self, key: str, wanted: Wanted) -> Fetched:
        return patiently(lambda: sync(self._fs.loop, self._fetch, key, wanted), f"{self.url}/{key}")

    async def _fetch(self, key: str, wanted: Wanted) -> Fetched:
        response = await self._fs._call_s3("get_object", Bucket=self._bucket, Key=self._prefix + key)
        body, size, data = response["Body"], response["ContentLength"], b""
        try:
            while size > _DRAIN_BYTES and len(data) < HEAD_BYTES:
                data += await body.read(HEAD_BYTES - len(data))
            if size <= _DRAIN_BYTES or wanted(data, size):
                data += await body.read()
        finally:
            body.close()
        return Fetched(data, response["ETag"].strip('"'), size)

    def read(self, key: str) -> bytes:
        return self.fetch(key, lambda head, size: True).data

    def read_with(self, key: str, reader: Callable[[IO[bytes]], Result]) -> Result:
        def attempt() -> Result:
            size = self._fs.call_s3("head_object", Bucket=self._bucket, Key=self._prefix + key)["ContentLength"]
            with self._fs.open(f"{self.url}/{key}", size=size, cache_type="none") as file:
                return reader(file)

        return patiently(attempt, f"{self.url}/{key}")

    def write(self, key: str, data: bytes) -> None:
        self._call("put_object", key, Body=data)

    def upload(self, key: str, file: IO[bytes]) -> None:
        patiently(partial(self._fs.put_file, file.name, f"{self.url}/{key}"), f"{self.url}/{key}")

    def create(self, key: str, data: bytes) -> bool:
        def attempt() -> bool:
            try:
                self._fs.call_s3("put_object", Bucket=self._bucket, Key=self._prefix + key, Body=data, IfNoneMatch="*")
            except OSError as error:
                if error_code(error) != "PreconditionFailed":
                    raise
                return False
            return True

        # A retried put may have collided with its own first try.
        return patiently(attempt, f"{self.url}/{key}") or self.read(key) == data

    def copy(self, source: str, target: str) -> None:
        self._call("copy_object", target, CopySource={"Bucket": self._bucket, "Key": self._prefix + source})

    def remove(self, key: str) -> None:
        self._call("delete_object", key)

    def _call(self, method: str, key: str, **arguments: Any) -> None:
        request = partial(self._fs.call_s3, method, Bucket=self._bucket, Key=self._prefix + key, **arguments)
        patiently(request, f"{self.url}/{key}")


@lru_cache(maxsize=4)
def _filesystem(process: int, environment: frozenset[tuple[str, str]]) -> s3fs.S3FileSystem:
    """One client for each process and set of AWS variables: a client does not survive a fork."""
    session = AioSession()
    # botocore's own date parser takes most of a listing's time, and a tenth of a download's.
    session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=str)
    filesystem = s3fs.S3FileSystem(
        session=session,
        skip_instance_cache=True,
        use_listings_cache=False,
        config_kwargs={
            "max_pool_connections": _CONNECTIONS,
            "retries": {"total_max_attempts": 1},
            # Several S3-compatible stores refuse the newer checksums.
            "request_checksum_calculation": "when_required",
            "response_checksum_validation": "when_required",
        },
    )
    filesystem.retries = 1  # `patiently` does the retrying.
    patiently(filesystem.connect, "S3", first_contact=True)
    return filesystem
