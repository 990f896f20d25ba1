"""What imgattr needs of a folder or an S3 prefix. Keys are relative, use `/`, and are never patterns."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, NamedTuple, Protocol, TypeVar

from imgattr_dist.errors import JobError

Location = str | os.PathLike[str]
Result = TypeVar("Result")
# Given an object's first bytes and its size: is the rest worth fetching?
Wanted = Callable[[bytes, int], bool]
# Told the key of a folder or link that a listing cannot enter, and why.
Blocked = Callable[[str, str], None]


class StorageError(JobError):
    """The storage did not do as asked, even after retries. `code` is S3's, for an answer with no class of its own."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class ObjectRefused(StorageError):
    """The storage works, but will not give up this one object: it is forbidden, archived or broken."""


@dataclass(frozen=True)
class Access:
    """How a bucket is reached, where that is not as the AWS variables say. It holds no secret."""

    profile: str | None = None
    endpoint: str | None = None
    public: bool = False
    requester_pays: bool = False


USUAL = Access()


class Source(NamedTuple):
    """Where images lie."""

    url: str
    access: Access = USUAL


class Entry(NamedTuple):
    """An object as a listing shows it. `token` changes when it is written, and `modified` is in Unix seconds."""

    key: str
    token: str
    size: int
    modified: float
    archived: bool = False


class Fetched(NamedTuple):
    """An object as it was when read. `data` holds only its first bytes if the rest was not wanted."""

    data: bytes
    token: str
    size: int


class Objects(Protocol):
    """Reading a key that is not there raises FileNotFoundError. Writes are all or nothing."""

    url: str

    def check(self, key: str | None = None) -> None:
        """Fail soon, naming the cause, if the storage cannot be used at all. With a `key`, nothing is listed."""

    def list(self, folder: str = "", *, recursive: bool = True, blocked: Blocked | None = None) -> Iterator[Entry]:
        """In no order, and now and then an entry twice. Without `blocked`, whatever cannot be listed raises."""

    def fetch(self, key: str, wanted: Wanted, witnesses: Sequence[str] | None = None) -> Fetched:
        """`witnesses` are other keys. While one of them can be read, a lasting failure is this object's own."""

    def token_of(self, key: str, witnesses: Sequence[str]) -> str:
        """Without reading the object."""

    def read(self, key: str) -> bytes: ...

    def read_with(self, key: str, reader: Callable[[IO[bytes]], Result]) -> Result:
        """Give `reader` a seekable file."""

    def write(self, key: str, data: bytes) -> None: ...

    def upload(self, key: str, file: IO[bytes]) -> None:
        """`write`, for what may not fit in memory."""

    def create(self, key: str, data: bytes) -> bool:
        """Write only if the key is new. False if it already holds something else."""

    def copy(self, source: str, target: str) -> None: ...

    def move(self, source: str, target: str) -> None:
        """Replace `target` in one step, which needs no free space on a disk."""

    def remove(self, key: str) -> None:
        """Remove a key, if it is there."""

    def remove_empty_folders(self, folder: str, chosen: Callable[[str], bool]) -> None:
        """Of those below `folder` whose key is `chosen`. A bucket has none."""
