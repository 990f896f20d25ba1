"""A store: numbered commits, each naming a folder of parts that never changes."""

import re
import shlex
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import TypeVar

import pyarrow as pa

from imgattr_dist.errors import InputError
from imgattr_dist.names import choices
from imgattr_dist.storage.commit import Commit, Part
from imgattr_dist.storage.locations import connect
from imgattr_dist.storage.objects import USUAL, Access, Location, Objects, Result
from imgattr_dist.storage.parts import DamagedPart, check_shape, read_part, schema_of

COMMITS, SNAPSHOTS, STAGING, MODELS = "_commits", "snapshots", "_staging", "_models"

Item = TypeVar("Item")


def overlapped(function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 16) -> Iterator[Result]:
    """Map in order on threads, holding at most `ahead` results, so that requests wait together."""
    with ThreadPoolExecutor(ahead) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) >= ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def remove_all(objects: Objects, keys: Iterable[str]) -> None:
    """Many at a time. A key that is not there is no error."""
    deque(overlapped(objects.remove, keys), 0)


def now() -> str:
    """The time as a commit records it: ISO 8601, in UTC."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def new_folder(number: int) -> str:
    """A snapshot folder of this attempt's own, so that two runs never write into one."""
    return f"{SNAPSHOTS}/{number:06d}-{uuid.uuid4().hex[:12]}"


class Store:
    """The folder or prefix of an attribute table. `current` opens the table as it is now."""

    def __init__(self, location: Location, access: Access = USUAL) -> None:
        self.objects = connect(location, access)
        self.url = self.objects.url

    def numbers(self) -> list[int]:
        """The snapshots that exist, oldest first."""
        matches = (re.fullmatch(rf"{COMMITS}/(\d+)\.json", entry.key) for entry in self.objects.list(COMMITS))
        return sorted({int(match[1]) for match in matches if match})

    def read_commit(self, number: int) -> Commit:
        return Commit.parse(self.objects.read(commit_key(number)), f"{self.url}/{commit_key(number)}")

    def latest(self) -> Commit | None:
        """None for a store that has no table yet."""
        numbers = self.numbers()
        return self.read_commit(numbers[-1]) if numbers else None

    def current(self) -> "Snapshot":
        """Raises `InputError` if there is no table yet."""
        commit = self.latest()
        if commit is None:
            raise InputError(f"{self.url} holds no attribute table: make one with `imgattr extract IMAGES STORE`")
        return Snapshot(self.objects, commit)

    def is_next(self, number: int) -> bool:
        """Whether `number` follows the newest snapshot, so that no other run has committed meanwhile."""
        return max(self.numbers(), default=0) == number - 1

    def publish(self, commit: Commit) -> bool:
        """Make a finished folder the current snapshot. False if another run got there first."""
        tokens = tokens_in(self.objects, commit.folder)
        parts = [part.model_copy(update={"token": tokens.get(part.file)}) for part in commit.parts]
        commit = commit.model_copy(update={"parts": tuple(parts)})
        # `gc` frees old numbers, so a free number alone does not prove that nobody has moved on.
        if not self.is_next(commit.number):
            return False
        return self.objects.create(commit_key(commit.number), commit.model_dump_json(indent=1).encode())

    def copy_parts(self, parts: Sequence[Part], source: str, target: str) -> None:
        """`parts` have the tokens that they had when they were found whole, which may be hours ago."""
        deque(overlapped(lambda part: self.objects.copy(f"{source}/{part.file}", f"{target}/{part.file}"), parts), 0)
        tokens = tokens_in(self.objects, source) if parts else {}
        for part in parts:
            if tokens.get(part.file, part.token) != part.token:
                raise DamagedPart(f"{self.url}/{source}/{part.file} has changed during this run")

    def remove(self, keys: Iterable[str]) -> None:
        remove_all(self.objects, keys)

    def check_exclusive_create(self) -> None:
        """Commits are safe only where a second create of one key fails."""
        key = f"{STAGING}/probe-{uuid.uuid4().hex}"
        exclusive = self.objects.create(key, b"first") and not self.objects.create(key, b"second")
        self.objects.remove(key)
        if not exclusive:
            raise InputError(f"{self.url} ignores create-only writes (If-None-Match), so commits there are not safe")


def tokens_in(objects: Objects, folder: str) -> dict[str, str]:
    """The token that each file of a snapshot's folder has now, by the name that its part gives it."""
    return {entry.key.removeprefix(f"{folder}/"): entry.token for entry in objects.list(folder)}


def commit_key(number: int) -> str:
    return f"{COMMITS}/{number:06d}.json"


@dataclass(frozen=True)
class Snapshot:
    """The table as one commit left it."""

    objects: Objects
    commit: Commit

    @property
    def path(self) -> str:
        """The folder that any Parquet reader can open."""
        return f"{self.objects.url}/{self.commit.folder}"

    @property
    def remedy(self) -> str:
        """What to do about a damaged part."""
        return f"To measure the lost rows again, run `{shlex.join(self._command)}`"

    def adding(self, families: str) -> str:
        """The command that measures some families, and no others."""
        return shlex.join([*self._command, "--families", families])

    @property
    def _command(self) -> list[str]:
        commit, access = self.commit, self.commit.access
        values = {
            "--manifest": commit.manifest,
            "--images-profile": access.profile,
            "--images-endpoint": access.endpoint,
        }
        switches = {"--images-public": access.public, "--requester-pays": access.requester_pays}
        options = [word for flag, value in values.items() if value for word in (flag, value)]
        options += [f"--manifest-column={role}={name}" for role, name in commit.manifest_columns.items()]
        options += [flag for flag, is_on in switches.items() if is_on]
        return ["imgattr", "extract", commit.source, self.objects.url, *options]

    def narrowed(self, parts: Iterable[Part]) -> "Snapshot":
        """As if it had no other parts."""
        return Snapshot(self.objects, self.commit.model_copy(update={"parts": tuple(parts)}))

    def of_categories(self, categories: Sequence[str]) -> "Snapshot":
        """All of it, if none is named."""
        known = dict.fromkeys(part.category for part in self.commit.parts)
        for name in categories:
            if name not in known:
                raise InputError(f"the table has no category {name!r}; {choices(name, known)}")
        return self.narrowed(part for part in self.commit.parts if not categories or part.category in categories)

    @cached_property
    def schema(self) -> pa.Schema:
        return schema_of(self.commit.families)

    def scan(
        self, columns: Sequence[str] | None = None, parts: Iterable[Part] | None = None, ahead: int = 3
    ) -> Iterator[pa.Table]:
        """The table a part at a time, so that memory does not grow with it."""
        if unknown := sorted(set(columns or ()) - set(self.schema.names)):
            raise InputError(f"the table has no column {unknown[0]!r}; `imgattr attributes` lists them")

        def read(part: Part) -> pa.Table:
            key = self.commit.key_of(part)
            try:
                table = read_part(
                    self.objects, key, columns, checksum=part.checksum, page_checksums=part.page_checksums
                )
                check_shape(table, part.rows, self._schema_of(columns), f"{self.path}/{part.file}")
            except FileNotFoundError:
                problem = f"{self.path}/{part.file} is missing. If `gc` has just removed this snapshot, run again"
                raise DamagedPart(f"{problem}. {self.remedy}") from None
            except DamagedPart as error:
                raise DamagedPart(f"{error}. {self.remedy}") from None
            return table

        chosen = self.commit.parts if parts is None else parts
        return overlapped(read, [part for part in chosen if part.rows], ahead)

    def names(self) -> Iterator[tuple[Part, list[str]]]:
        """Each part's images."""
        parts = [part for part in self.commit.parts if part.rows]
        for part, table in zip(parts, self.scan(["image"], parts, ahead=16), strict=True):
            yield part, table["image"].to_numpy().tolist()

    def rows_of(self, images: Set[str], columns: Sequence[str]) -> Iterator[pa.Table]:
        """`image` and other columns of some images. Of a part that has none of them, only the names are read."""
        parts = [part for part, names in self.names() if not images.isdisjoint(names)]
        for table in self.scan(list(dict.fromkeys(["image", *columns])), parts):
            yield table.filter([image in images for image in table["image"].to_pylist()])

    def read(self, columns: Sequence[str] | None = None, parts: Iterable[Part] | None = None) -> pa.Table:
        """All that `scan` gives, in memory at once."""
        return pa.concat_tables([self._schema_of(columns).empty_table(), *self.scan(columns, parts)])

    def _schema_of(self, columns: Sequence[str] | None) -> pa.Schema:
        return self.schema if columns is None else pa.schema([self.schema.field(n) for n in dict.fromkeys(columns)])
