"""Measured rows that wait for a commit. They outlive a killed run, and the next one takes them up."""

import logging
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count, islice

import pyarrow as pa

from imgattr_dist.extraction.compute import Compute
from imgattr_dist.extraction.goal import Goal
from imgattr_dist.extraction.pieces import index_pieces, remove_pieces
from imgattr_dist.extraction.scratch import Scratch
from imgattr_dist.storage.store import STAGING, Store

log = logging.getLogger(__name__)

_PIECES_A_TASK = 256

# `fresh` rows are this attempt's own. Among those, and among the others, a newer row has a higher `rank`.
_CREATE = """
CREATE TABLE staged (image TEXT, token TEXT, status TEXT, error TEXT, held BIGINT, piece TEXT, fresh BOOL, rank DOUBLE)
"""


class Staging:
    """The pieces of one source and set of family versions. The table `staged` has the newest row of each image."""

    def __init__(self, store: Store, name: str, goal: Goal, scratch: Scratch, compute: Compute) -> None:
        self._store, self._goal, self._scratch, self._compute = store, goal, scratch, compute
        self._folder = f"{STAGING}/{name}"
        self._ranks = count()
        self.url = f"{store.url}/{self._folder}"
        self.damaged: list[str] = []
        scratch.run(_CREATE)
        self._insert(self._left_by_earlier_runs())

    def add(self, pieces: Iterable[tuple[str, pa.Table]]) -> None:
        """The names and index columns of pieces that have just been written."""
        self._insert(self._rows(piece, next(self._ranks), rows, fresh=True) for piece, rows in pieces)

    def remove(self, rows: str) -> None:
        """Delete the pieces of some rows: a table, perhaps with a WHERE."""
        lots = self._scratch.stream(f"SELECT DISTINCT piece FROM {rows}").in_lots(_PIECES_A_TASK)
        keys = ([self.key(piece) for piece in lot["piece"].to_pylist()] for lot in lots)
        list(self._compute.spread(partial(remove_pieces, self._store.url, some) for some in keys))

    def key(self, piece: str) -> str:
        """Where a piece lies in the store."""
        return f"{self._folder}/{piece}"

    def _insert(self, pieces: Iterable[pa.Table]) -> None:
        self._scratch.add("staged", pieces)
        self._scratch.keep_one_row_an_image("staged", "fresh DESC, rank DESC")

    def _left_by_earlier_runs(self) -> Iterator[pa.Table]:
        entries = self._store.objects.list(self._folder)
        pieces = ((entry.key, entry.modified) for entry in entries if entry.key.endswith(".parquet"))
        lots = iter(lambda: list(islice(pieces, _PIECES_A_TASK)), [])
        for found in self._compute.spread(partial(index_pieces, self._store.url, lot) for lot in lots):
            for key, written, rows in found:
                if isinstance(rows, str):
                    log.warning("%s; its images will be measured again", rows)
                    self.damaged.append(key)
                else:
                    yield self._rows(key.removeprefix(f"{self._folder}/"), written, rows, fresh=False)

    def _rows(self, piece: str, rank: float, rows: pa.Table, *, fresh: bool) -> pa.Table:
        columns = {name: rows[name] for name in ("image", "token", "status", "error")}
        same = {"piece": piece, "fresh": fresh, "rank": rank}
        columns |= {name: pa.repeat(value, len(rows)) for name, value in same.items()}
        return pa.table(columns | {"held": self._goal.held_by(rows)})
