"""Objects under an S3 prefix.

Calls name the bucket and key outright, because s3fs's path methods read `[`, `*` and `?` as patterns.
"""

import asyncio
import os
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import IO, Any, cast

import s3fs
from aiobotocore.session import AioSession
from fsspec.asyn import sync

from imgattr_dist.errors import InputError
from imgattr_dist.imaging.formats import HEAD_BYTES
from imgattr_dist.storage.objects import Access, Blocked, Entry, Fetched, ObjectRefused, Result, StorageError, Wanted
from imgattr_dist.storage.ranged import RangedFile
from imgattr_dist.storage.s3_faults import KeysExpired, KeysRefused, NotAnObject, answers, error_code, patiently
from imgattr_dist.storage.s3_listing import list_side_by_side
from imgattr_dist.storage.s3_pages import Page, page_from, take_out_objects

# Dropping a connection costs more than reading this much that nobody wants.
_DRAIN_BYTES = 2**16
# Each step of a download must arrive within the read time-out. The client's own timer starts again at every byte.
_STEP_BYTES = 2**15
_CONNECTIONS = 64

# The process, its AWS variables, when the files that hold keys were last written, and which keys are meant.
Identity = tuple[int, frozenset[tuple[str, str]], tuple[int, ...], Access]
_accepted: set[Identity] = set()


class S3Objects:
    """`Objects` whose requests are tried again through outages. A token is an ETag."""

    def __init__(self, url: str, access: Access) -> None:
        self.url, self._access = url, access
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        self._fs = _filesystem(_identity(access))

    def check(self, key: str | None = None) -> None:
        def ask() -> None:
            if key is None:
                self._page(Prefix=self._prefix, MaxKeys=1)
                return
            try:
                self._read_range(key, "bytes=0-0")
            except OSError as error:
                # The file may be yet to be written, by keys that may only write.
                if error_code(error) not in ("NoSuchKey", "AccessDenied", "InvalidObjectState"):
                    raise

        try:
            self._patiently(ask, first_contact=True)
        except KeysRefused as error:
            # Keys that worked a moment ago, or have only run out, may be new by the next try.
            if isinstance(error, KeysExpired) or _identity(self._access) in _accepted:
                raise
            raise InputError(str(error)) from None
        _accepted.add(_identity(self._access))

    def list(self, folder: str = "", *, recursive: bool = True, blocked: Blocked | None = None) -> Iterator[Entry]:
        query = {"Prefix": self._prefix + (f"{folder}/" if folder else "")} | ({} if recursive else {"Delimiter": "/"})

        def page_of(**position: Any) -> Page:
            page = self._patiently(partial(self._page, **query, **position))
            # Only this tells which have been restored. It is not always sent, as not every store may know it.
            if any(entry.archived for entry in page.entries):
                restores = {"OptionalObjectAttributes": ["RestoreStatus"]}
                with suppress(StorageError):
                    page = self._patiently(partial(self._page, **query, **position, **restores))
            return page

        start = len(self._prefix)
        for key, token, size, modified, archived in list_side_by_side(page_of, query["Prefix"]):
            if not key.endswith("/"):
                yield Entry(key[start:], token, size, modified, archived)

    def _page(self, **query: Any) -> Page:
        timeout = 8 * self._fs.read_timeout
        return page_from(self._fs.call_s3("list_objects_v2", Bucket=self._bucket, timeout=timeout, **query))

    def fetch(self, key: str, wanted: Wanted, witnesses: Sequence[str] | None = None) -> Fetched:
        request = partial(self._download, key, wanted)
        if witnesses is None:
            return self._patiently(request, key)
        try:
            return self._patiently(request, key, others_work=partial(self._others_work, key, witnesses))
        except FileNotFoundError:
            if self._is_listed(key):
                raise ObjectRefused(f"{self.url}/{key} is listed, but not found when it is asked for") from None
            raise

    def token_of(self, key: str, witnesses: Sequence[str]) -> str:
        request = partial(self._fs.call_s3, "head_object", Bucket=self._bucket, Key=self._prefix + key)
        return _token(self._patiently(request, key, others_work=partial(self._others_work, key, witnesses)))

    def _others_work(self, key: str, witnesses: Sequence[str]) -> bool:
        others = [other for other in witnesses if other != key]
        if not others:
            return answers(partial(self._page, Prefix=self._prefix, MaxKeys=1))
        random.shuffle(others)
        return any(answers(partial(self._download, other, lambda head, size: False)) for other in others)

    def _is_listed(self, key: str) -> bool:
        try:
            page = self._patiently(partial(self._page, Prefix=self._prefix + key, MaxKeys=1))
        except ObjectRefused:  # With a manifest, nobody need be allowed to list.
            return False
        return any(entry.key == self._prefix + key for entry in page.entries)

    def _download(self, key: str, wanted: Wanted, **options: str) -> Fetched:
        timeout = self._fs.connect_timeout + self._fs.read_timeout
        key = self._prefix + key
        response = self._fs.call_s3("get_object", Bucket=self._bucket, Key=key, timeout=timeout, **options)
        return sync(self._fs.loop, _read_body, response, wanted, self._fs.read_timeout)

    def _read_range(self, key: str, span: str) -> Fetched:
        try:
            return self._download(key, lambda head, size: True, Range=span)
        except OSError as error:
            if error_code(error) != "InvalidRange":
                raise
            return Fetched(b"", "", 0)

    def read(self, key: str) -> bytes:
        return self.fetch(key, lambda head, size: True).data

    def read_with(self, key: str, reader: Callable[[IO[bytes]], Result]) -> Result:
        file = RangedFile(f"{self.url}/{key}", lambda span: self._patiently(partial(self._read_range, key, span), key))
        return reader(cast(IO[bytes], file))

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
        try:
            self._call("copy_object", target, CopySource={"Bucket": self._bucket, "Key": self._prefix + source})
        except StorageError as error:
            if error.code == "InvalidArgument":  # What SeaweedFS says of a missing source.
                self.token_of(source, ())  # Raises FileNotFoundError if that is the cause.
            raise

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
        url = f"{self.url}/{key}" if key else self.url
        client = self._fs
        options["access"] = self._access
        try:
            return patiently(request, url, **options)
        except KeysRefused:
            # A client keeps the keys that it first found, and a worker outlives them.
            if self._fs is client:
                _filesystem.cache_clear()
                self._fs = _filesystem(_identity(self._access))
            return patiently(request, url, **options)


async def _read_body(response: dict[str, Any], wanted: Wanted, step_seconds: float) -> Fetched:
    body, length = response["Body"], response.get("ContentLength")
    data = bytearray()

    async def read_up_to(end: int) -> bool:
        """False if the answer ends before that."""
        while len(data) < end:
            step_end = min(end, len(data) + _STEP_BYTES)
            async with asyncio.timeout(step_seconds):
                while len(data) < step_end:
                    if not (chunk := await body.read(end - len(data))):
                        if length is not None:
                            raise ConnectionError("the answer ended early")
                        return False
                    data.extend(chunk)
        return True

    try:
        # Only chunks show where an answer of no stated length ends. Without them, a cut one would pass for whole.
        is_chunked = "chunked" in response["ResponseMetadata"]["HTTPHeaders"].get("transfer-encoding", "")
        if "ETag" not in response or (length is None and not is_chunked):
            raise NotAnObject("its answer has no ETag, or no length")
        if length is None:
            while await read_up_to(len(data) + _DRAIN_BYTES) and wanted(bytes(data[:HEAD_BYTES]), len(data)):
                pass
        else:
            await read_up_to(length if length <= _DRAIN_BYTES else HEAD_BYTES)
            if len(data) < length and wanted(bytes(data), length):
                await read_up_to(length)
    finally:
        body.close()
    whole_size = response.get("ContentRange", "").rpartition("/")[2]
    return Fetched(bytes(data), _token(response), int(whole_size or length or len(data)))


def _token(response: dict[str, Any]) -> str:
    return response.get("ETag", "").strip('"')


def _identity(access: Access) -> Identity:
    written = []
    for variable, default in (("AWS_SHARED_CREDENTIALS_FILE", "credentials"), ("AWS_CONFIG_FILE", "config")):
        with suppress(OSError):
            written.append(os.stat(os.path.expanduser(os.environ.get(variable, f"~/.aws/{default}"))).st_mtime_ns)
    variables = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
    return os.getpid(), variables, tuple(written), access


@lru_cache(maxsize=8)
def _filesystem(identity: Identity) -> s3fs.S3FileSystem:
    """One client for each identity: a client neither survives a fork nor notices new keys."""
    access = identity[-1]
    session = AioSession(profile=access.profile)

    def prepare_session() -> str | None:
        # botocore's own date parser takes a tenth of a download's time.
        session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=str)
        # The star puts it before a hook of botocore's own, which parses the whole answer once more.
        session.register("before-parse.*.ListObjectsV2", take_out_objects)
        # AWS_ENDPOINT_URL is the store's, and botocore would put it before the profile's own.
        return access.endpoint or (session.get_scoped_config().get("endpoint_url") if access.profile else None)

    filesystem = s3fs.S3FileSystem(
        session=session,
        endpoint_url=patiently(prepare_session, "S3", access=access, first_contact=True),
        anon=access.public,
        requester_pays=access.requester_pays,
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
    patiently(filesystem.connect, "S3", access=access, first_contact=True)
    return filesystem
