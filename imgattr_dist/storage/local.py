"""Objects in a folder on disk."""

import errno
import io
import logging
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from imgattr_dist.errors import InputError
from imgattr_dist.imaging.formats import HEAD_BYTES
from imgattr_dist.storage.objects import Entry, Fetched, ObjectRefused, Result, StorageError, Wanted

log = logging.getLogger(__name__)


class LocalObjects:
    def __init__(self, url: str) -> None:
        self.url, self._root = url, Path(url)

    def check(self) -> None:
        if self._root.exists() and not self._root.is_dir():
            raise InputError(f"{self.url} is a file, not a folder")

    def list(self, folder: str = "", *, recursive: bool = True) -> Iterator[Entry]:
        if (self._root / folder).is_dir():
            with _explained(self._root / folder):
                yield from self._walk(f"{folder}/" if folder else "", recursive, frozenset())

    def _walk(self, prefix: str, recursive: bool, above: frozenset[str]) -> Iterator[Entry]:
        path = os.path.realpath(self._root / prefix)
        if path in above:  # A link back to a folder that holds it.
            return
        with suppress(FileNotFoundError), os.scandir(path) as children:
            for child in children:
                if not child.name.isascii() and not _is_utf8(child.name):
                    log.warning("left out, because its name is not UTF-8: %r", os.fsencode(child.path))
                elif child.is_dir():
                    if recursive:
                        yield from self._walk(f"{prefix}{child.name}/", recursive, above | {path})
                elif child.is_file():
                    with suppress(FileNotFoundError):
                        stat = child.stat()
                        yield Entry(prefix + child.name, _token(stat), stat.st_size, stat.st_mtime)

    def fetch(self, key: str, wanted: Wanted) -> Fetched:
        def reader(file: IO[bytes]) -> Fetched:
            stat, head = os.fstat(file.fileno()), file.read(HEAD_BYTES)
            return Fetched(head + file.read() if wanted(head, stat.st_size) else head, _token(stat), stat.st_size)

        return self.read_with(key, reader)

    def read(self, key: str) -> bytes:
        return self.read_with(key, lambda file: file.read())

    def read_with(self, key: str, reader: Callable[[IO[bytes]], Result]) -> Result:
        with _explained(self._root / key), open(self._root / key, "rb") as file:
            return reader(file)

    def write(self, key: str, data: bytes) -> None:
        self.upload(key, io.BytesIO(data))

    def upload(self, key: str, file: IO[bytes]) -> None:
        with self._draft(key, file) as draft:
            draft.replace(self._root / key)

    def create(self, key: str, data: bytes) -> bool:
        with self._draft(key, io.BytesIO(data)) as draft:
            try:
                os.link(draft, self._root / key)
            except FileExistsError:
                return self.read(key) == data
        return True

    def copy(self, source: str, target: str) -> None:
        with _explained(self._root / target), suppress(FileExistsError):
            (self._root / target).parent.mkdir(parents=True, exist_ok=True)
            os.link(self._root / source, self._root / target)

    def remove(self, key: str) -> None:
        with _explained(self._root / key):
            (self._root / key).unlink(missing_ok=True)
        with suppress(OSError):  # Stops at the first folder that still holds something.
            for folder in Path(key).parents[:-1]:
                (self._root / folder).rmdir()

    @contextmanager
    def _draft(self, key: str, source: IO[bytes]) -> Iterator[Path]:
        """The data, safely on disk under a hidden name beside `key`."""
        draft = (self._root / key).with_name(f".{uuid.uuid4().hex}.tmp")
        with _explained(self._root / key):
            draft.parent.mkdir(parents=True, exist_ok=True)
            try:
                with open(draft, "wb") as file:
                    source.seek(0)
                    shutil.copyfileobj(source, file)
                    file.flush()
                    os.fsync(file.fileno())
                yield draft
            finally:
                draft.unlink(missing_ok=True)


def _token(stat: os.stat_result) -> str:
    return f"{stat.st_size}-{stat.st_mtime_ns}"


def _is_utf8(name: str) -> bool:
    return name.encode(errors="replace").decode() == name


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise
    except OSError as error:
        if error.errno in (errno.EISDIR, errno.ENOTDIR):
            raise InputError(f"{path}: {error.strerror}") from error
        kind = ObjectRefused if isinstance(error, PermissionError) else StorageError
        raise kind(f"{error.filename or path}: {error.strerror or error}") from error
