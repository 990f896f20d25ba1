"""Objects in a folder on disk."""

import errno
import io
import logging
import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import IO

from imgattr_dist.errors import InputError
from imgattr_dist.imaging.formats import HEAD_BYTES
from imgattr_dist.storage.objects import Blocked, Entry, Fetched, ObjectRefused, Result, StorageError, Wanted

log = logging.getLogger(__name__)


class LocalObjects:
    """`Objects` whose token is a file's size and time. A write goes to a draft, which then takes its name."""

    def __init__(self, url: str) -> None:
        self.url, self._root = url, Path(url)

    def check(self, key: str | None = None) -> None:
        if self._root.exists() and not self._root.is_dir():
            raise InputError(f"{self.url} is a file, not a folder")

    def list(self, folder: str = "", *, recursive: bool = True, blocked: Blocked | None = None) -> Iterator[Entry]:
        return _Walk(self.url, recursive, blocked).entries(folder)

    def fetch(self, key: str, wanted: Wanted, witnesses: Sequence[str] | None = None) -> Fetched:
        def reader(file: IO[bytes]) -> Fetched:
            stat = os.fstat(file.fileno())
            head = file.read(HEAD_BYTES)
            data = head + file.read() if wanted(head, stat.st_size) else head
            return Fetched(data, _token(stat), stat.st_size)

        try:
            return self.read_with(key, reader)
        except (StorageError, InputError) as error:
            if witnesses is None:
                raise
            raise ObjectRefused(str(error)) from error

    def token_of(self, key: str, witnesses: Sequence[str]) -> str:
        return self.fetch(key, lambda head, size: False, witnesses).token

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

    def move(self, source: str, target: str) -> None:
        with _explained(self._root / target):
            (self._root / target).parent.mkdir(parents=True, exist_ok=True)
            os.replace(self._root / source, self._root / target)

    def remove(self, key: str) -> None:
        with _explained(self._root / key):
            (self._root / key).unlink(missing_ok=True)
        with suppress(OSError):  # Stops at the first folder that still holds something.
            for folder in Path(key).parents[:-1]:
                (self._root / folder).rmdir()

    def remove_empty_folders(self, folder: str, chosen: Callable[[str], bool]) -> None:
        for path, _, _ in os.walk(self._root / folder, topdown=False):
            if chosen(f"{Path(path).relative_to(self._root)}/"):
                with suppress(OSError):
                    os.rmdir(path)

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


class _Walk:
    """One listing. It follows links that lead out of the root, and behind each of them enters a folder once."""

    def __init__(self, root: str, recursive: bool, blocked: Blocked | None) -> None:
        self._root, self._recursive, self._blocked = Path(root), recursive, blocked

    def entries(self, folder: str, entered: set[Path] | None = None) -> Iterator[Entry]:
        """`entered` are the folders seen so far behind the first link on the way here."""
        path = Path(os.path.realpath(self._root / folder))
        if path != self._root / folder:
            entered = set() if entered is None else entered
            if path in entered or path.is_relative_to(self._root) or self._root.is_relative_to(path):
                return
            entered.add(path)
        prefix = f"{folder}/" if folder else ""
        folders = []
        with self._surviving(prefix), suppress(FileNotFoundError, NotADirectoryError), os.scandir(path) as children:
            for child in children:
                if not child.name.isascii() and not _is_utf8(child.name):
                    log.warning("left out, because its name is not UTF-8: %r", os.fsencode(child.path))
                elif (stat := self._stat(child, prefix + child.name)) is None:
                    continue
                elif S_ISDIR(stat.st_mode):
                    folders.append(prefix + child.name)
                elif S_ISREG(stat.st_mode):
                    yield Entry(prefix + child.name, _token(stat), stat.st_size, stat.st_mtime)
        if self._recursive:
            # In order, so that a folder with several links to it has the same name every night.
            for below in sorted(folders):
                yield from self.entries(below, entered)

    def _stat(self, child: os.DirEntry[str], key: str) -> os.stat_result | None:
        try:
            return child.stat()
        except FileNotFoundError:
            # Its target may be a disk that is not mounted tonight.
            if self._blocked and child.is_symlink():
                self._blocked(key, f"{child.path}: the link leads nowhere")
        except OSError as error:
            self._report(key, error)
        return None

    @contextmanager
    def _surviving(self, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._report(key, error)

    def _report(self, key: str, error: OSError) -> None:
        message = f"{self._root / key}: {error.strerror or error}"
        if not (self._blocked and key):
            raise StorageError(message) from error
        self._blocked(key, message)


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
