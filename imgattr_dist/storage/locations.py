"""From a path or an s3:// URL to its objects, and reading or writing one file there."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from imgattr_dist.errors import InputError
from imgattr_dist.storage.local import LocalObjects
from imgattr_dist.storage.objects import USUAL, Access, Location, ObjectRefused, Objects

_COPY_BYTES = 2**24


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


def open_objects(location: Location, access: Access = USUAL) -> Objects:
    """The objects below a location, with no request made yet."""
    url = normalise(location)
    if url.startswith("s3://"):
        from imgattr_dist.storage.s3 import S3Objects  # Slow to load, and a local job has no need of it.

        return S3Objects(url, access)
    return LocalObjects(url)


def connect(location: Location, access: Access = USUAL) -> Objects:
    """Open a folder or prefix that a user has just named, and see that it answers."""
    objects = open_objects(location, access)
    objects.check()
    return objects


def connect_to_file(location: Location, access: Access = USUAL) -> tuple[Objects, str]:
    """A file's folder and name. Nothing is listed, since a policy may allow the file alone."""
    folder, _, name = normalise(location).rpartition("/")
    if folder == "s3:/":
        raise InputError(f"{location} is a bucket, not a file")
    objects = open_objects(folder or "/", access)
    objects.check(name)
    return objects, name


def is_file(location: Location, access: Access = USUAL) -> bool:
    """Whether it is a file, or an object that can be read, rather than a folder, a prefix or nothing."""
    url = normalise(location)
    if not url.startswith("s3://"):
        return os.path.isfile(url)
    if url.count("/") == 2:
        return False
    objects, name = connect_to_file(url, access)
    try:
        # Some tools mark a folder with an empty object of its name.
        return objects.fetch(name, lambda head, size: False).size > 0
    except (FileNotFoundError, ObjectRefused):
        return False


def read_file(location: Location, limit: int, access: Access = USUAL) -> bytes:
    """A file's bytes. Raises `InputError` if it is missing, forbidden, or has more than `limit`."""
    objects, name = connect_to_file(location, access)
    try:
        fetched = objects.fetch(name, lambda head, size: size <= limit)
    except FileNotFoundError:
        raise InputError(f"there is no file {location}") from None
    except ObjectRefused as error:
        raise InputError(str(error)) from None
    if fetched.size > limit:
        raise InputError(f"{location} has {fetched.size:,} bytes; the limit is {limit:,}")
    return fetched.data


def download(objects: Objects, key: str, target: str | os.PathLike[str]) -> None:
    """Copy an object that may not fit in memory to a local file."""
    with open(target, "wb") as copy:
        objects.read_with(key, lambda file: shutil.copyfileobj(file, copy, _COPY_BYTES))


@contextmanager
def writing(location: Location) -> Iterator[IO[bytes]]:
    """A scratch file that becomes `location` only if the block finishes."""
    objects, name = connect_to_file(location)
    with tempfile.NamedTemporaryFile(prefix="imgattr-") as file:
        yield file
        file.flush()
        objects.upload(name, file)
