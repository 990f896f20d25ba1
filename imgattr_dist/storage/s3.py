"""Objects under an S3 prefix.

Calls name the bucket and key outright, because s3fs's path methods read `[`, `*` and `?` as patterns.
"""

import asyncio
import os
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial
from typing import IO, Any

import s3fs
from aiobotocore.session import AioSession
from fsspec.asyn import sync

from imgattr_dist.errors import InputError
from imgattr_dist.imaging.formats import HEAD_BYTES
from imgattr_dist.storage.objects import Blocked, Entry, Fetched, ObjectRefused, Result, Wanted
from imgattr_dist.storage.s3_faults import KeysExpired, KeysRefused, answers, error_code, patiently

# Dropping a connection costs more than reading this much that nobody wants.
_DRAIN_BYTES = 2**16
# Each step of a download must arrive within the read time-out. The client's own timer starts again at every byte.
_STEP_BYTES = 2**15
_CONNECTIONS = 64

# The process, its AWS variables, and when the files that hold keys were last written.
Identity = tuple[int, frozenset[tuple[str, str]], tuple[int, ...]]
_accepted: set[Identity] = set()


class S3Objects:
    def __init__(self, url: str) -> None:
        self.url = url
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        self._fs = _filesystem(_identity())

    def check(self) -> None:
        try:
            self._patiently(partial(self._page, Prefix=self._prefix, MaxKeys=1), first_contact=True)
        except KeysRefused as error:
            # Keys that worked a moment ago, or have only run out, may be new by the next try.
            if isinstance(error, KeysExpired) or _identity() in _accepted:
                raise
            raise InputError(str(error)) from None
        _accepted.add(_identity())

    def list(self, folder: str = "", *, recursive: bool = True, blocked: Blocked | None = None) -> Iterator[Entry]:
        query = {"Prefix": self._prefix + (f"{folder}/" if folder else "")} | ({} if recursive else {"Delimiter": "/"})
        while True:
            page = self._patiently(partial(self._page, **query))
            for item in page.get("Contents", ()):
                if not item["Key"].endswith("/"):
                    key = item["Key"].removeprefix(self._prefix)
                    modified = datetime.fromisoformat(item["LastModified"]).timestamp()
                    yield Entry(key, item["ETag"].strip('"'), item["Size"], modified)
            if not page.get("IsTruncated"):
                return
            query["ContinuationToken"] = page["NextContinuationToken"]

    def _page(self, **query: Any) -> dict[str, Any]:
        return self._fs.call_s3("list_objects_v2", Bucket=self._bucket, timeout=8 * self._fs.read_timeout, **query)

    def fetch(self, key: str, wanted: Wanted, witnesses: Sequence[str] | None = None) -> Fetched:
        def others_work() -> bool:
            others = [other for other in witnesses or () if other != key]
            if not others:
                return answers(partial(self._page, Prefix=self._prefix, MaxKeys=1))
            random.shuffle(others)
            return any(answers(partial(self._download, other, lambda head, size: False)) for other in others)

        request = partial(self._download, key, wanted)
        if witnesses is None:
            return self._patiently(request, key)
        try:
            return self._patiently(request, key, others_work=others_work)
        except FileNotFoundError:
            page = self._patiently(partial(self._page, Prefix=self._prefix + key, MaxKeys=1))
            if any(item["Key"] == self._prefix + key for item in page.get("Contents", ())):
                raise ObjectRefused(f"{self.url}/{key} is listed, but not found when it is asked for") from None
            raise

    def _download(self, key: str, wanted: Wanted) -> Fetched:
        timeout = self._fs.connect_timeout + self._fs.read_timeout
        response = self._fs.call_s3("get_object", Bucket=self._bucket, Key=self._prefix + key, timeout=timeout)
        return sync(self._fs.loop, self._read_body, response, wanted)

    async def _read_body(self, response: dict[str, Any], wanted: Wanted) -> Fetched:
        body, size, data = response["Body"], response.get("ContentLength"), bytearray()

        async def read_up_to(end: int) -> None:
            while len(data) < end:
                step_end = min(end, len(data) + _STEP_BYTES)
                async with asyncio.timeout(self._fs.read_timeout):
                    while len(data) < step_end:
                        if not (chunk := await body.read(end - len(data))):
                            raise ConnectionError("the answer ended early")
                        data.extend(chunk)

        try:
            if size is None or "ETag" not in response:
                raise ConnectionError("the answer is not an object")
            await read_up_to(size if size <= _DRAIN_BYTES else HEAD_BYTES)
            if len(data) < size and wanted(bytes(data), size):
                await read_up_to(size)
        finally:
            body.close()
        return Fetched(bytes(data), response["ETag"].strip('"'), size)

    def read(self, key: str) -> bytes:
        return self.fetch(key, lambda head, size: True).data

    def read_with(self, key: str, reader: Callable[[IO[bytes]], Result]) -> Result:
        def attempt() -> Result:
            size = self._fs.call_s3("head_object", Bucket=self._bucket, Key=self._prefix + key)["ContentLength"]
            with self._fs.open(f"{self.url}/{key}", size=size, cache_type="none") as file:
                return reader(file)

        return self._patiently(attempt, key)

    def write(self, key: str, data: bytes) -> None:
        self._call("put_object", key, Body=data)

    def upload(self, key: str, file: IO[bytes]) -> None:
        self._patiently(lambda: self._fs.put_file(file.name, f"{self.url}/{key}"), key)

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
        return self._patiently(attempt, key) or self.read(key) == data

    def copy(self, source: str, target: str) -> None:
        self._call("copy_object", target, CopySource={"Bucket": self._bucket, "Key": self._prefix + source})

    def move(self, source: str, target: str) -> None:
        self.copy(source, target)
        self.remove(source)

    def remove(self, key: str) -> None:
        self._call("delete_object", key)

    def remove_empty_folders(self, folder: str, chosen: Callable[[str], bool]) -> None:
        pass

    def _call(self, method: str, key: str, **arguments: Any) -> None:
        self._patiently(lambda: self._fs.call_s3(method, Bucket=self._bucket, Key=self._prefix + key, **arguments), key)

    def _patiently(self, request: Callable[[], Result], key: str = "", **options: Any) -> Result:
        url, client = f"{self.url}/{key}" if key else self.url, self._fs
        try:
            return patiently(request, url, **options)
        except KeysRefused:
            # A client keeps the keys that it first found, and a worker outlives them.
            if self._fs is client:
                _filesystem.cache_clear()
                self._fs = _filesystem(_identity())
            return patiently(request, url, **options)


def _identity() -> Identity:
    written = []
    for variable, default in (("AWS_SHARED_CREDENTIALS_FILE", "credentials"), ("AWS_CONFIG_FILE", "config")):
        with suppress(OSError):
            written.append(os.stat(os.path.expanduser(os.environ.get(variable, f"~/.aws/{default}"))).st_mtime_ns)
    return os.getpid(), frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")), tuple(written)


@lru_cache(maxsize=4)
def _filesystem(identity: Identity) -> s3fs.S3FileSystem:
    """One client for each identity: a client neither survives a fork nor notices new keys."""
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
