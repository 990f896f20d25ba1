"""Listing a large prefix with many requests at once, whatever its keys look like.

A listing is one chain of pages. To break it up, a scout asks for the page after a guessed key, and a new stretch
starts at the first key that it finds. A stretch ends when it meets the first key of another. So the guesses decide
only the speed: no key is missed, even on a server that sorts keys in its own way.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import NamedTuple

from imgattr_dist.storage.objects import Entry, StorageError
from imgattr_dist.storage.s3_pages import Page

_MOST_AT_ONCE = 48
# Many scouts find nothing new, so they ask for little, and a short listing sends few.
_SCOUTED_KEYS = 100
_PAGES_A_SCOUT = 2
_LAST_CHARACTER = "\U0010ffff"


@dataclass
class _Stretch:
    """It has come as far as `last`, and another starts at `end`. Its keys agree in their first `depth` characters."""

    first: str | None = None
    last: str = ""
    end: str = _LAST_CHARACTER
    depth: int = 0
    is_scouted: bool = False
    is_done: bool = False


class _Scout(NamedTuple):
    """Looks for the first key that differs from `stretch.last` within `depth` characters."""

    stretch: _Stretch
    depth: int


def list_side_by_side(page_of: Callable[..., Page], prefix: str = "") -> Iterator[Entry]:
    """A prefix's entries, in no order and perhaps twice. `page_of` takes ListObjectsV2's arguments."""
    running: dict[Future[Page], _Stretch | _Scout] = {}
    firsts: set[str] = set()
    pages = scouts = 0
    with ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
        running[pool.submit(page_of)] = _Stretch(depth=len(prefix))
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                entries, token = future.result()
                owner = running.pop(future)
                stretch = _found_by(owner, entries, firsts) if isinstance(owner, _Scout) else owner
                if stretch is None:
                    continue
                own = _until_another(stretch, entries, firsts)
                stretch.is_done = token is None or len(own) < len(entries)
                pages += 1
                if not stretch.is_done:
                    running[pool.submit(page_of, ContinuationToken=token)] = stretch
                    if own:
                        stretch.last = own[-1].key
                    has_room = len(running) < _MOST_AT_ONCE and scouts < 1 + pages / _PAGES_A_SCOUT
                    # A scout's own short page would suggest too near a cut.
                    may_scout = stretch is owner and not stretch.is_scouted
                    if own and has_room and may_scout and (scout := _scout_for(stretch, own)):
                        after = stretch.last[: scout.depth] + _LAST_CHARACTER
                        running[pool.submit(_scouted, page_of, after)] = scout
                        stretch.is_scouted = True
                        scouts += 1
                yield from own


def _scouted(page_of: Callable[..., Page], after: str) -> Page:
    try:
        return page_of(StartAfter=after, MaxKeys=_SCOUTED_KEYS)
    except StorageError:  # A server may dislike a made-up key. If it is down, the stretches will say so.
        return Page([], None)


def _scout_for(stretch: _Stretch, entries: list[Entry]) -> _Scout | None:
    """Aim between what all of the stretch has in common, and what this page has. None if too little is left."""
    shallowest = max(stretch.depth, _in_common(stretch.last, stretch.end)) + 1
    deepest = _in_common(entries[0].key, stretch.last)
    return _Scout(stretch, (shallowest + deepest) // 2) if shallowest <= deepest else None


def _in_common(one: str, other: str) -> int:
    """How many leading characters they share."""
    return [*map(str.__eq__, one, other), False].index(False)


def _found_by(scout: _Scout, entries: list[Entry], firsts: set[str]) -> _Stretch | None:
    """The new stretch, unless the scout has landed where another is or has been."""
    parent = scout.stretch
    parent.is_scouted = False
    if parent.is_done or not entries or entries[0].key >= parent.end:
        parent.depth = scout.depth
        return None
    if entries[0].key <= parent.last or entries[0].key in firsts:
        return None
    found = _Stretch(entries[0].key, entries[0].key, parent.end, parent.depth)
    parent.end, parent.depth = entries[0].key, scout.depth
    firsts.add(entries[0].key)
    return found


def _until_another(stretch: _Stretch, entries: list[Entry], firsts: set[str]) -> list[Entry]:
    for place, entry in enumerate(entries):
        if entry.key in firsts and entry.key != stretch.first:
            return entries[:place]
    return entries
