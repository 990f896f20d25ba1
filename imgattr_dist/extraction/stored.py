"""What a run can use of the snapshot that it starts from."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.extraction.listing import categories_of
from imgattr_dist.extraction.plan import is_among
from imgattr_dist.extraction.staging import read_index
from imgattr_dist.storage.commit import Commit, Part
from imgattr_dist.storage.health import Effort, Health, check_parts
from imgattr_dist.storage.objects import StorageError
from imgattr_dist.storage.parts import DamagedPart
from imgattr_dist.storage.store import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stored:
    """The run looks at these `categories`, or at all if there are none; their whole parts are `in_scope`.

    `index` has the index columns of those parts, and in `file` a position in `in_scope`. The rows of `damaged` parts
    are not in it, so their images count as new.
    """

    commit: Commit | None
    categories: Sequence[str]
    in_scope: list[Part]
    out_of_scope: list[Part]
    damaged: list[Part]
    index: pa.Table
    misread: frozenset[str] = frozenset()

    @classmethod
    def read(cls, store: Store, commit: Commit | None, categories: Sequence[str], effort: Effort) -> "Stored":
        health = check_parts(store.objects, commit, effort) if commit else Health([], {})
        if commit and health.damaged and not store.is_next(commit.number + 1):
            raise FileNotFoundError(f"snapshot {commit.number}")
        for part, problem in health.damaged.items():
            log.warning("%s; its %d rows will be measured again", problem, part.rows)
        if categories:  # No snapshot can be made without mending every part.
            categories = list(dict.fromkeys([*categories, *(part.category for part in health.damaged)]))
        in_scope = [part for part in health.whole if not categories or part.category in categories]
        out_of_scope = [part for part in health.whole if categories and part.category not in categories]
        try:
            index = read_index(store.objects, [commit.key_of(part) for part in in_scope] if commit else [])
        except StorageError as error:
            if effort is Effort.ALL:
                raise
            raise DamagedPart(str(error)) from None  # Only a full check can tell one bad part from an outage.
        return cls(commit, categories, in_scope, out_of_scope, list(health.damaged), index)

    def key(self, part: Part) -> str:
        assert self.commit
        return self.commit.key_of(part)

    def surely_gone(self, unknown: pa.ChunkedArray) -> int:
        """How many rows of the damaged parts cannot be among the listed objects that no whole part has."""
        if not (self.commit and self.damaged):
            return 0
        lost = Counter[str]()
        for part in self.damaged:
            lost[part.category] += part.rows
        return (lost - Counter(categories_of(unknown, self.commit.category_depth).to_pylist())).total()

    def with_misread(self, images: Collection[str]) -> "Stored":
        """Without their tokens, these images count as changed."""
        tokens = pc.if_else(is_among(self.index["image"], images), None, self.index["token"])
        index = self.index.set_column(self.index.schema.get_field_index("token"), "token", tokens)
        return replace(self, index=index, misread=frozenset(images))
