"""What a run can use of the snapshot that it starts from."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from imgattr_dist.extraction.goal import Goal
from imgattr_dist.extraction.scratch import Scratch
from imgattr_dist.extraction.tasks import INDEX_COLUMNS
from imgattr_dist.storage.commit import Commit, Part
from imgattr_dist.storage.health import Effort, Health, check_parts
from imgattr_dist.storage.objects import StorageError
from imgattr_dist.storage.parts import MODIFIED, DamagedPart, is_kept, read_part
from imgattr_dist.storage.store import Store, overlapped

log = logging.getLogger(__name__)

# The `part` of a row that the run must leave alone.
ELSEWHERE = -1

# `held` has the bits of the wanted families that a row has values for, and `part` is a position in `in_scope`.
_CREATE = """
CREATE TABLE stored (
    image TEXT, token TEXT, bytes BIGINT, modified BIGINT, status TEXT, was_kept BOOL, held BIGINT, part INT
);
CREATE TABLE parts (part INT, category TEXT)
"""


@dataclass(frozen=True)
class Stored:
    """The run looks at these `categories`, or at all if there are none; their whole parts are `in_scope`.

    The rows of `damaged` parts are not read, so their images count as new.
    """

    store: Store
    commit: Commit | None
    categories: Sequence[str]
    in_scope: list[Part]
    out_of_scope: list[Part]
    damaged: list[Part]
    effort: Effort

    @classmethod
    def check(cls, store: Store, commit: Commit | None, categories: Sequence[str], effort: Effort) -> "Stored":
        """Find the damaged parts. Raises `FileNotFoundError` if a newer snapshot may explain them, through `gc`."""
        health = check_parts(store.objects, commit, effort) if commit else Health([], {})
        if commit and health.damaged and not store.is_next(commit.number + 1):
            raise FileNotFoundError(f"snapshot {commit.number}")
        for part, problem in health.damaged.items():
            log.warning("%s; its %d rows will be measured again", problem, part.rows)
        if categories:  # No snapshot can be made without mending every part.
            categories = list(dict.fromkeys([*categories, *(part.category for part in health.damaged)]))
        in_scope = [part for part in health.whole if not categories or part.category in categories]
        out_of_scope = [part for part in health.whole if categories and part.category not in categories]
        return cls(store, commit, categories, in_scope, out_of_scope, list(health.damaged), effort)

    def key(self, part: Part) -> str:
        assert self.commit
        return self.commit.key_of(part)

    def load(self, scratch: Scratch, goal: Goal, *, also_elsewhere: bool) -> None:
        """Fill `stored` and `parts`."""

        def read(numbered: tuple[int, Part]) -> pa.Table:
            number, part = numbered
            rows = read_part(self.store.objects, self.key(part), [*INDEX_COLUMNS, "bytes"], footer=True)
            columns = {name: rows[name] for name in ("image", "token", "bytes", "status")}
            columns |= {"modified": rows[MODIFIED], "was_kept": is_kept(rows), "held": goal.held_by(rows)}
            return pa.table(columns | {"part": pa.repeat(number, len(rows))})

        elsewhere = [(ELSEWHERE, part) for part in self.out_of_scope if also_elsewhere]
        categories = pa.array([part.category for part in self.in_scope], pa.string())
        scratch.run(_CREATE)
        scratch.add("parts", [pa.table({"part": pa.array(range(len(categories)), pa.int32()), "category": categories})])
        try:
            scratch.add("stored", overlapped(read, [*enumerate(self.in_scope), *elsewhere]))
        except StorageError as error:
            if self.effort is Effort.ALL:
                raise
            raise DamagedPart(str(error)) from None  # Only a full check can tell one bad part from an outage.
