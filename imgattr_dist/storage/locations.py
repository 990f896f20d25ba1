"""From a path or an s3:// URL to its objects, and reading or writing one file there."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from imgattr_dist.errors import InputError
from imgattr_dist.storage.local import LocalObjects
from imgattr_dist.storage.objects import Location, Objects, StorageError


def normalise(location: Location) -> str:
    """The one spelling of a location that means the same on every worker."""
    text = os.fspath(location)
    scheme, separator, rest = text.partition("://")
    if not separator:
        if not text:
            raise InputError("a location is empty")
        return os.path.realpath(os.path.expanduser(text))
    if scheme.lower() not in ("s3", "s3a"):
        raise InputError(f"{scheme}:// is not supported: give a local path or an s3:// URL")
    if "@" in rest.partition("/")[0]:
        raise InputError("keep keys out of s3:// URLs: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
    return f"s3://{rest.strip('/')}"


def open_objects(location: Location) -> Objects:
    """The objects below a location, with no request made yet."""
    url = normalise(location)
    if url.startswith("s3://"):
        from imgattr_dist.storage.s3 import S3Objects  # Slow to load, and a local job has no need of it.

        return S3Objects(url)
    return LocalObjects(url)


def connect(location: Location) -> Objects:
    """Open a location that a user has just named, and see that it answers."""
    objects = open_objects(location)
    objects.check()
    return objects


def is_object(url: str) -> bool:
    """Whether a URL names an object of a bucket that can be read, rather than a prefix or nothing."""
    folder, _, name = url.rpartition("/")
    with suppress(FileNotFoundError, StorageError, InputError):
        return "://" in folder and bool(open_objects(folder).fetch(name, lambda head, size: False).token)
    return False


def read_file(location: Location, limit: int) -> bytes:
    """A file's bytes. Raises `InputError` if it is missing or has more than `limit`."""
    folder, _, name = normalise(location).rpartition("/")
    try:
        fetched = connect(folder or "/").fetch(name, lambda head, size: size <= limit)
    except FileNotFoundError:
        raise InputError(f"there is no file {location}") from None
    if fetched.size > limit:
        raise InputError(f"{location} has {fetched.size:,} bytes; the limit is {limit:,}")
    return fetched.data


@contextmanager
def writing(location: Location) -> Iterator[IO[bytes]]:
    """A scratch file that becomes `location` only if the block finishes."""
    folder, _, name = normalise(location).rpartition("/")
    objects = connect(folder or "/")
    with tempfile.NamedTemporaryFile(prefix="imgattr-") as file:
        yield file
        file.flush()
        objects.upload(name, file)
